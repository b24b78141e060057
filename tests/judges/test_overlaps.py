"""Which pairs of boxes surely overlap, which may, and where strictness can be judged."""

from itertools import product
from random import Random

import numpy as np
import pytest

from detspec import spec
from detspec.reference.boxes import iou
from detspec.reference.numbers import exact
from detspec.spec.core.bounded import Bounded
from detspec.spec.core.dtypes import DTYPES, FLOAT32
from detspec.spec.core.verdicts import Trial
from detspec.spec.suppression import clear_cut, nms, overlaps
from tests.judges.hearings import usual_conventions

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

USUAL = usual_conventions(spec.operation("batched_nms")) | {"tie": "unspecified"}
WHOLE, HALF, DOT, FAR_DOT = (0, 0, 8, 4), (0, 0, 8, 2), (1, 1, 1, 1), (30, 30, 30, 30)
AT_LEAST = {"iou_cmp": ">="}


def relation(a, b, threshold, dtype="float32", inexact=None, **conventions):
    boxes = Bounded.rows(np.array([a, b], float), DTYPES[dtype])
    inexact = inexact and np.array(inexact)
    found = overlaps.find_overlaps(
        boxes, np.array([0]), np.zeros(2), threshold, USUAL | conventions, inexact
    )
    named = "no" if len(found.sure) == 0 else "yes" if found.sure[0] else "either"
    return named + "?" * found.undecided


def scaled(box, factor, shift=0):
    return [value * factor + shift for value in box]


@pytest.mark.parametrize(
    ("pair", "settings", "overlap"),
    [
        ((WHOLE, HALF, 0.5), {}, "no"),
        ((WHOLE, HALF, 0.5), AT_LEAST, "yes"),
        ((WHOLE, HALF, 0.5), AT_LEAST | {"eps": 1e-9}, "either"),
        ((scaled(WHOLE, 256), scaled(HALF, 256), 0.5), AT_LEAST | {"eps": 1e-9}, "either"),
        (((0, 0, 2048, 2048), (0, 0, 2048, 1024), 0.5), AT_LEAST | {"eps": 1e-9}, "yes"),
        ((WHOLE, HALF, 0.5), {"inexact": [False, True]}, "either?"),
        ((WHOLE, HALF, 0.5), {"inexact": [False, False]}, "no"),
        (((0, 0, 7, 3), (0, 0, 7, 1), 0.5), {"pixel_offset": 1}, "no"),
        ((scaled(WHOLE, 3), scaled(HALF, 3), 0.5), {}, "either?"),
        ((WHOLE, WHOLE, 1), {}, "no"),
        ((WHOLE, (8, 0, 11, 4), 0), {}, "no"),
        ((WHOLE, (8, 0, 11, 4), 0), AT_LEAST, "either"),
        ((WHOLE, (20, 0, 24, 4), 0), AT_LEAST, "either"),
        ((WHOLE, (20, 0, 24, 4), 0), {}, "no"),
        ((WHOLE, (8.1, 0, 11, 4), 0), {"pixel_offset": 1}, "yes"),
        (((0, 0, 0.3, 0.3), (0.3 + 1e-8, 0, 0.7, 0.3), 0), {}, "either?"),
        (((0.3 + 1e-8, 0, 0.7, 0.3), (0, 0, 0.3, 0.3), 0), {}, "either?"),
        (((0, 0, 0.3, 9), (0.3 + 1e-8, 0, 0.7, 9), 0), {}, "either?"),
        ((WHOLE, HALF, 0.5 - 1e-8), {}, "either?"),
        (((0, 0, 0.3, 0.3), (0, 0.3 + 1e-8, 0.3, 0.7), 0), {}, "either?"),
        ((DOT, DOT, 0.5), {}, "no"),
        ((DOT, FAR_DOT, 0.5), {"empty_pair": 1}, "yes"),
        ((DOT, FAR_DOT, 1), {"empty_pair": 1}, "either"),
        ((DOT, FAR_DOT, 0.5), {"empty_pair": "unspecified"}, "either"),
        ((DOT, (20, 20, 22, 22), 0.5), {"empty_pair": 1}, "no"),
        ((DOT, FAR_DOT, 0.5), {"empty_pair": 1, "pixel_offset": 1}, "no"),
        ((DOT, (1024, 0, 1024 + 2**-12, 9), 0.5), {"empty_pair": 1}, "either?"),
        ((DOT, (1024, 0, 1024 + 2**-10, 9), 0.5), {"empty_pair": 1}, "no"),
        ((DOT, DOT, 0.5), {"inexact": [True, True]}, "either?"),
        (((0, 0, 0, 0), (0, 0, 0, 0), 0.5), {"inexact": [True, True]}, "no"),
    ],
)
def test_what_is_sure_what_is_open_and_what_is_undecided(pair, settings, overlap):
    assert relation(*pair, **settings) == overlap


@pytest.mark.parametrize(
    ("corner", "union", "dtype", "offset", "fits"),
    [
        (2**-2, 32, "float32", 0, True),
        (2**-3, 32, "float32", 0, False),
        (2**-1, 64, "float32", 0, True),
        (2**-2, 64, "float32", 0, False),
        (1, 24, "float32", 0, False),
        (2**20, 32, "float32", 0, True),
        (-(2**20) - 1, 32, "float32", 0, False),
        (4, 2**14, "float32", 0, False),
        (1, 2**14, "float32", 1, True),
        (1, 2**22, "float32", 1, True),
        (1, 2**23, "float32", 1, False),
        (2**-1, 2**14, "float32", 1, False),
        (2**-2, 32, "float32", 1, True),
        (1, 32, "bfloat16", 0, True),
        (2**-1, 32, "bfloat16", 0, False),
        (0, 2**-16, "float16", 0, True),
        (0, 2**-17, "float16", 0, False),
    ],
)
def test_strictness_is_judged_on_a_coarse_grid_only(corner, union, dtype, offset, fits):
    corners = np.array([corner, *[0] * 7])
    assert overlaps.fits_exactly(corners, union, False, DTYPES[dtype], offset) == fits


@pytest.mark.parametrize(
    ("threshold", "conventions"),
    [(0.5, {}), (0.25, {"pixel_offset": 1}), (0.5, {"empty_pair": 1}), (0, {})],
)
@pytest.mark.parametrize(("shift", "scale"), [(0, 1), (2**19, 1), (0, 1 / 64)])
def test_a_crowd_has_the_pairs_that_each_box_has_alone(
    threshold, conventions, shift, scale, monkeypatch
):
    random = np.random.default_rng(0)
    starts = random.integers(0, 30, (200, 2)) + shift
    corners = np.hstack([starts, starts + random.integers(0, 12, (200, 2))]) * scale
    scene = Bounded.rows(corners, FLOAT32), np.arange(180), random.integers(0, 3, 200)

    def pairs():
        found = overlaps.find_overlaps(*scene, threshold, USUAL | conventions)
        return [*zip(found.first, found.second, found.sure, strict=True)], found.undecided

    quick = pairs()
    monkeypatch.setattr(overlaps, "_ROWS_AT_ONCE", np.inf)
    monkeypatch.setattr(overlaps, "_MANY_PAIRS", np.inf)
    assert quick == pairs()


def test_a_pair_is_set_aside_if_its_iou_is_a_tenth_below_the_threshold(seed):
    random = np.random.default_rng(seed)
    low, sides = random.uniform(0, 2, (30, 2)), random.uniform(0.2, 1.5, (30, 2))
    pairs = np.indices((30, 30)).reshape(2, -1)
    boxes = np.hstack([low, low + sides]).tolist()
    expected = [iou(boxes[a], boxes[b]) < 0.9 * 0.25 for a, b in pairs.T]
    assert overlaps._far_below(low, low + sides, sides, *pairs, 0.25).tolist() == expected
    # Sides that may be lost in rounding leave no union, and nothing is below a threshold of 0.
    assert not overlaps._far_below(low, low + sides, -sides, *pairs, 0.25).any()
    assert not overlaps._far_below(low, low + sides, sides, *pairs, 0).any()


@pytest.mark.parametrize(("boxes", "undecided"), [(99, True), (100, False)])
def test_a_close_call_in_fifty_boxes_leaves_a_scene_decided(boxes, undecided):
    apart = [scaled(WHOLE, 1, 40 + 10 * index) for index in range(boxes - 2)]
    corners = Bounded.rows(np.array([scaled(WHOLE, 3), scaled(HALF, 3), *apart]), FLOAT32)
    found = overlaps.find_overlaps(corners, np.arange(boxes), np.zeros(boxes), 0.5, USUAL)
    assert found.undecided == undecided


def shortcut_and_full(boxes, threshold, kept, conventions):
    count = len(boxes)
    scores, labels = [1 - index / 8 for index in range(count)], [0] * count
    built = {"boxes": boxes, "scores": scores, "labels": labels, "iou_threshold": threshold}
    case = spec.operation("batched_nms").settle(built, FLOAT32)
    scene = case["boxes"].tolist(), scores, labels, threshold
    full = nms.judge(Trial(case, kept, FLOAT32), conventions, shortcut=False)
    return clear_cut.accept(*scene, kept, FLOAT32, conventions), full


@pytest.mark.parametrize("offset", [0, 1])
def test_the_shortcut_takes_every_clear_pair_and_passes_none_that_the_judge_doubts(offset, seed):
    choose, conventions = Random(seed), USUAL | {"pixel_offset": offset}
    for _ in range(150):
        corners = [choose.choices(range(8), k=2) for _ in range(2)]
        pair = [(x, y, x + choose.randint(1, 9), y + choose.randint(1, 9)) for x, y in corners]
        shift = choose.choice([0, 0, -20, -(2**12), 2**12, 2**18, -(2**18)])
        axes = choose.choice([[1, 0, 1, 0], [0, 1, 0, 1]])
        boxes = np.array(pair) + shift * np.array(axes)
        value = float(iou(*exact(boxes), offset))
        gap = choose.choice([-0.05, 0.05, -1e-7, 1e-7])
        threshold = min(max(value + gap, 0.01), 0.99)
        right = [0] if value > threshold else [0, 1]
        for kept in ([0], [0, 1]):
            quick, full = shortcut_and_full(boxes, threshold, kept, conventions)
            assert quick in (None, full), (boxes, threshold, kept)
            if kept == right and abs(gap) > 0.01 and abs(shift) <= 20:
                assert quick, (boxes, threshold)


SLIVER = (1024, 0, 1024 + 2**-12, 9)


@pytest.mark.parametrize(
    ("pair", "threshold"),
    [
        ((DOT, FAR_DOT), 0.5),
        ((DOT, SLIVER), 0.5),
        (((0, 0, 1, 0.5), (0, 0, 1, 0.5)), 0.5),
        ((scaled(WHOLE, 3), scaled(HALF, 3)), 0.5),
        ((WHOLE, (8, 0, 16, 4)), 0),
        (((-(2**22), 0, 1, 4), (1.5, 0, 9, 4)), 0),
        (((0, 0, 8, 4), (8 + 2**-20, 0, 16, 4)), 1e-8),
    ],
)
@pytest.mark.parametrize("empty_pair", [0, 1])
def test_the_shortcut_never_differs_from_the_judge_on_a_hard_pair(pair, threshold, empty_pair):
    for step, axes, kept in product((1, -1), ([0, 1, 2, 3], [1, 0, 3, 2]), ([0], [0, 1])):
        boxes = np.array(pair)[::step, axes]
        quick, full = shortcut_and_full(boxes, threshold, kept, USUAL | {"empty_pair": empty_pair})
        assert quick in (None, full), (boxes, kept)


def test_the_shortcut_takes_two_points_whose_iou_counts_as_0():
    assert shortcut_and_full([DOT, FAR_DOT], 0.5, [0, 1], USUAL)[0]


def pairs_of_the_first(corners, errors, threshold, inexact=None, **conventions):
    """The boxes that may overlap box 0, each with whether it surely does."""
    boxes = Bounded(corners, np.broadcast_to(errors, np.shape(corners)), FLOAT32)
    scene = boxes, np.array([0]), np.zeros(len(corners))
    found = overlaps.find_overlaps(*scene, threshold, USUAL | conventions, inexact)
    return dict(zip(found.second.tolist(), found.sure.tolist(), strict=True))


def test_each_coordinate_has_its_own_error():
    in_x2 = [0, 0, 0.25, 0]
    assert pairs_of_the_first([WHOLE, (8.5, 0, 16, 4)], in_x2, 0, np.ones(2, bool)) == {1: False}
    assert pairs_of_the_first([(0, 0, 1, 4), (20, 0, 21, 4)], in_x2, 0.5, empty_pair=1) == {
        1: False
    }
    # Whatever their width, these surely have no height.
    assert pairs_of_the_first([DOT, DOT], in_x2, 0.5, np.array([True, True])) == {}


def test_two_points_overlap_by_convention_whatever_else_touches_them():
    assert pairs_of_the_first([DOT, FAR_DOT, WHOLE], 0, 0.5, empty_pair=1) == {1: True}


def test_no_box_of_a_crowd_need_be_asked_about():
    crowd = Bounded.rows(np.array([WHOLE] * 70), FLOAT32)
    assert overlaps.find_overlaps(crowd, np.zeros(0, int), np.zeros(70), 0.5, USUAL).first.size == 0


@pytest.mark.parametrize(
    ("dtype", "shift", "pairs", "left"),
    [("float32", 2**22, 200, 200), ("float32", 2**22, 201, 0), ("bfloat16", 64, 201, 201)],
)
def test_over_200_pairs_are_first_held_to_a_cheap_bound_unless_in_16_bits(
    dtype, shift, pairs, left
):
    """So far from 0, only that bound knows these boxes to be well below the threshold."""
    corners = np.array([(1, 1, 5, 5), *[(6, 7, 10, 11)] * pairs], float) + shift
    scene = Bounded.rows(corners, DTYPES[dtype]), np.array([0]), np.zeros(len(corners))
    assert len(overlaps.find_overlaps(*scene, 0.5, USUAL).first) == left

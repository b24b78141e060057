from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from detspec import reference
from detspec.reference.anchors import BACKGROUND, IGNORED, centre_and_size
from detspec.strategies import arguments
from tests.support import smallest

TENTHS = st.integers(0, 10).map(lambda tenths: Fraction(tenths, 10))
RPN = Fraction(7, 10), Fraction(3, 10)


def as_floats(values):
    """The reference's logs and roots have 200 bits, so right results agree in all 53 of these."""
    return np.array(values, np.float64)


def round_trip(boxes, anchors, **options):
    decoded = reference.decode_boxes(reference.encode_boxes(boxes, anchors), anchors, **options)
    # The shift keeps a coordinate of 0 from showing what is left in the 200th bit.
    return (as_floats(np.add(decoded, 64)) == as_floats(boxes) + 64).all() if decoded else True


@pytest.mark.claim("ANC-1")
@given(arguments("encode_boxes"))
def test_offsets_give_the_box_back(call):
    assert round_trip(call["boxes"], call["anchors"], max_log_ratio=None)


@pytest.mark.claim("ANC-1")
def test_the_clamp_breaks_the_round_trip():
    def is_lost(width):
        return not round_trip([(0, 0, width, 1)], [(0, 0, 1, 1)])

    assert smallest(st.integers(1, 1000), is_lost) == 63
    assert not is_lost(62.5)


@pytest.mark.claim("ANC-2")
@given(arguments("encode_boxes"), st.tuples(*[st.integers(1, 50)] * 4))
def test_offsets_ignore_place_and_scale(call, numbers):
    scale, shift = numbers[:2] * 2, numbers[2:] * 2
    moved = [
        [
            [Fraction(x) * a / 7 + b for x, a, b in zip(box, scale, shift, strict=True)]
            for box in rows
        ]
        for rows in (call["boxes"].tolist(), call["anchors"].tolist())
    ]
    assert reference.encode_boxes(*moved) == reference.encode_boxes(**call)


@pytest.mark.claim("ANC-2")
def test_a_tenth_to_the_right_and_a_fifth_longer():
    ((t_x, t_y, t_w, t_h),) = reference.encode_boxes([(0, 0, 12, 10)], [(0, 0, 10, 10)])
    assert (t_x, t_y, round(float(t_w), 6), t_h) == (Fraction(1, 10), 0, 0.182322, 0)


@pytest.mark.claim("ANC-3")
@given(st.integers(1, 4), st.integers(1, 4), st.sampled_from([0, 0.5]))
def test_nine_anchors_share_the_centre_of_each_cell(rows, columns, offset):
    image = 16 * rows, 16 * columns
    anchors = reference.anchor_grid(image, 16, (128, 256, 512), (0.5, 1, 2), centre_offset=offset)
    boxes = [centre_and_size(anchor) for anchor in anchors]
    cells = product(range(rows), range(columns), range(9))
    assert [box[:2] for box in boxes] == [
        (16 * (x + offset), 16 * (y + offset)) for y, x, _ in cells
    ]
    assert len({box[2:] for box in boxes}) == 9


@pytest.mark.claim("ANC-4")
def test_some_anchors_are_neither_positive_nor_background():
    def label(iou):
        return reference.match_anchors([[1, iou]], *RPN)[1]

    assert smallest(TENTHS, lambda iou: label(iou) not in (0, BACKGROUND)) == Fraction(3, 10)
    labels = [label(Fraction(tenths, 10)) for tenths in range(11)]
    assert labels == [BACKGROUND] * 3 + [IGNORED] * 4 + [0] * 4


@pytest.mark.claim("ANC-5")
@given(arguments("match_anchors", domain={"stray_objects": False, "min_anchors": 1}))
def test_the_best_anchor_of_each_object_is_positive(call):
    matches = reference.match_anchors(**call)
    assert all(matches[row.argmax()] >= 0 for row in call["ious"])


@pytest.mark.claim("ANC-5")
def test_an_object_can_be_left_without_an_anchor():
    def is_left_out(ious):
        apart = len({row.index(max(row)) for row in ious}) == 2  # they do not want the same one
        return (
            apart and all(map(any, ious)) and len({0, 1} - {*reference.match_anchors(ious, *RPN)})
        )

    ious = smallest(st.tuples(*[st.tuples(TENTHS, TENTHS)] * 2), is_left_out)
    assert len(set(reference.match_anchors(ious, *RPN))) == 1
    assert reference.match_anchors([[0.9, 0.8], [0.2, 0.1]], *RPN) == [0, 0]


def detections(scores, score_threshold):
    anchors = reference.anchor_grid((8, 8 * len(scores)), 8, [16], [1])
    boxes = reference.decode_boxes([(0, 0, 0, 0)] * len(anchors), anchors)
    table = [[score] for score in scores]
    # At the threshold 1, NMS drops nothing.
    (found,) = reference.postprocess([boxes], [table], score_threshold, 1, len(anchors))
    return sorted(map(tuple, found.boxes)), anchors


@pytest.mark.claim("ANC-6")
@given(st.lists(TENTHS.filter(bool), min_size=1, max_size=8))
def test_without_a_score_filter_every_anchor_is_a_candidate(scores):
    boxes, anchors = detections(scores, score_threshold=0)
    assert boxes == anchors


@pytest.mark.claim("ANC-6")
def test_a_score_filter_drops_candidates_first():
    def loses_one(scores):
        boxes, anchors = detections(scores, score_threshold=Fraction(1, 4))
        return boxes != anchors

    assert smallest(st.lists(TENTHS.filter(bool), min_size=1, max_size=4), loses_one) == [
        Fraction(1, 10)
    ]


@pytest.mark.claim("STAGE-1")
def test_the_number_of_anchors_in_an_800_pixel_square():
    assert sum(3 * h * w for h, w in reference.pyramid_sizes((800, 800))) == 159_882


@pytest.mark.claim("STAGE-1")
def test_one_to_three_is_only_a_cap():
    def counts(positives):
        return [*map(len, reference.sample_anchors([1] * positives + [0] * 1000, 512, 0.25))]

    assert counts(128) == counts(400) == [128, 384]
    fewest = smallest(st.integers(1, 400), lambda n: 3 * counts(n)[0] != counts(n)[1])
    assert counts(fewest) == [1, 511]

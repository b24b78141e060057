"""Where scores are known only roughly, either order is legal. Where they are not, only one is."""

import numpy as np
import pytest

from detspec import spec
from detspec.spec.core.bounded import Bounded, Interval
from detspec.spec.core.dtypes import DTYPES, FLOAT32
from detspec.spec.heads.judge import Decoded, judge_images
from detspec.spec.suppression import selection
from detspec.spec.suppression.nms import ByIndex
from detspec.spec.suppression.selection import Candidates, Stages
from tests.judges.hearings import in_a_word, usual_conventions

USUAL = usual_conventions(spec.operation("postprocess"))
LOWER, HIGHER = (0.5, 0.7), (0.6, 0.8)
APART, CHAIN = (0, 20, 40), (0, 2, 4)
"""Where boxes start. In a chain, only neighbours overlap by more than half."""


def ranges(entries):
    """Each is a number, or its lowest and highest value."""
    return Interval(*np.array([np.broadcast_to(entry, 2) for entry in entries], float).T)


def boxes_at(starts, dtype=FLOAT32, width=8):
    return Bounded.rows(np.array([(x, 0, x + width, 4) for x in starts], float), dtype)


def candidates(scores, boxes, labels=None):
    count = len(scores)
    labels = np.array(labels or [0] * count)
    return Candidates(boxes[:count], ranges(scores), labels, np.arange(count), np.ones(count, bool))


def selected(scene, kept, variant="greedy", **stages):
    conventions, words = USUAL | {"variant": variant}, ByIndex(kept)
    return selection.judge_selection(
        scene, np.array(kept, int), Stages(**stages), conventions, words
    )


NMS, FAST = {"iou_threshold": 0.5}, {"iou_threshold": 0.5, "variant": "fast"}


@pytest.mark.parametrize(
    ("scores", "starts", "stages", "legal", "illegal"),
    [
        ([LOWER, HIGHER], APART, {"cap": 1}, [[0], [1]], [[], [0, 1]]),
        ([LOWER, HIGHER], APART, {"top_k": 1}, [[0], [1]], [[], [0, 1]]),
        ([LOWER, HIGHER], CHAIN, NMS, [[0], [1]], [[], [0, 1]]),
        ([1, 0.75, 0.5], APART, {"cap": 2}, [[0, 1]], [[0, 2]]),
        ([1, 1, 1], APART, {"top_k": 2}, [[0, 1], [1, 2]], [[0], [0, 1, 2]]),
        ([1, 0.5, 0.5], APART, {"top_k": 2}, [[0, 1], [0, 2]], [[1, 2]]),
        ([1, (0.62, 0.7), (0.6, 0.65)], CHAIN, FAST, [[0], [0, 2]], [[0, 1]]),
        ([1, 0.7, (0.6, 0.65)], CHAIN, FAST, [[0]], [[0, 2]]),
        # Box 1 is below the cap, or it suppresses box 2, but not both.
        ([0.5, (0.4, 0.8), 0.75], (20, 0, 2), NMS | {"cap": 1, "nms_per": "image"}, [[2]], [[0]]),
    ],
)
def test_what_may_be_kept(scores, starts, stages, legal, illegal):
    scene = candidates(scores, boxes_at(starts))
    assert [
        kept for kept in legal + illegal if not selected(scene, kept, **stages).failure
    ] == legal


@pytest.mark.parametrize(("starts", "kept"), [((20, 0, 2), [0]), (CHAIN, [0, 2])])
def test_a_box_past_the_cap_of_its_class_has_suppressed_others_unless_it_was_itself(starts, kept):
    scene = candidates([1, 0.75, 0.5], boxes_at(starts), labels=[0, 0, 1])
    assert not selected(scene, kept, **NMS, nms_per="image", cap=1, cap_per_class=True).failure


@pytest.mark.parametrize(
    ("stages", "words"),
    [(NMS, "Box 2 is dropped, but no kept box suppresses it."), ({}, "Box 2 is missing.")],
)
def test_the_box_that_is_blamed_is_the_surest_of_those_that_are_missing(stages, words):
    scene = candidates([1, (0.5, 0.9), (0.6, 0.7)], boxes_at(APART))
    assert selected(scene, [0], **stages).failure.message.startswith(words)


@pytest.mark.parametrize(
    ("width", "least", "dropped_and_kept"),
    [(1, 2, ["yes", "no"]), (2, 2, ["yes?", "yes?"]), (3, 2, ["no", "yes"]), (0, 0, ["yes", "no"])],
)
def test_a_side_of_exactly_the_least_size_is_open_unless_that_is_0(width, least, dropped_and_kept):
    scene = candidates([1], boxes_at([0], DTYPES["float16"], width))
    assert [in_a_word(selected(scene, k, min_size=least)) for k in ([], [0])] == dropped_and_kept


def test_a_score_that_may_equal_the_threshold_is_not_known_to():
    found = selection.passing(
        ranges([(0.4, 0.5), (0.5, 0.6), 0.5]), 0.5, FLOAT32, {"score_cmp": ">"}
    )
    assert np.array(found, int).tolist() == [[0, 0, 0], [1, 1, 0], [0, 0, 1]]


@pytest.mark.parametrize(
    ("order", "scores", "labels", "places", "is_legal"),
    [
        ("score", [LOWER, HIGHER], None, [0, 1], True),
        ("input", [1, 1], None, [(2, 3), (1, 2)], True),
        ("input", [1, 1], None, [3, (1, 2)], False),
        ("class", [0.25, 0.75, 0.5], [0, 1, 1], [0, 1, 2], True),
        ("class", [1, 0.5, 0.75], [0, 1, 1], [0, 1, 2], False),
        ("class", [1, 1, 1], [0, 2, 1], [0, 1, 2], False),
    ],
)
def test_neighbours_are_refused_only_if_surely_out_of_order(
    order, scores, labels, places, is_legal
):
    scene, kept = candidates(scores, boxes_at(APART), labels), np.arange(len(scores))
    conventions = {"output_order": order}
    objection = selection.judge_order(scene, kept, ranges(places), conventions, ByIndex([]))
    assert (objection is None) == is_legal


def head(starts, scores, output, stages=None, error=0, conventions=None, **more):
    """The verdict on an `output` of (anchor, label) pairs."""
    boxes, scores = boxes_at(starts), np.array(scores, float)
    more = {name: np.array(value) for name, value in more.items()}
    decoded = Decoded(boxes, Bounded(scores, np.full(scores.shape, error), FLOAT32), **more)
    table = np.reshape([(*boxes.value[a], scores[a, c], c) for a, c in output], (-1, 6))
    return judge_images([decoded], [table], 0.1, stages or Stages(), USUAL | (conventions or {}))


@pytest.mark.parametrize(
    ("scores", "error", "wanted", "class_filter", "legal"),
    [
        ([0.8, 0.81], 0.01, [True, True], "after_best", [[0], [1]]),
        ([0.8, 0.8], 0, [True, True], "after_best", [[0], [1]]),
        ([0.8, 0.8], 0, [True, False], "after_best", [[], [0]]),
        ([0.9, 0.8], 0, [False, True], "after_best", [[]]),
        ([0.9, 0.8], 0, [False, True], "before_best", [[1]]),
    ],
)
def test_an_anchor_has_one_best_class(scores, error, wanted, class_filter, legal):
    conventions = {"multi_label": False, "class_filter": class_filter}

    def accepts(labels):
        output = [(0, label) for label in labels]
        return not head([0], [scores], output, None, error, conventions, wanted=wanted).failure

    assert [*filter(accepts, ([], [0], [1], [0, 1]))] == legal


@pytest.mark.parametrize(("inexact", "verdict"), [(False, "no"), (True, "yes?")])
def test_boxes_from_a_decoder_that_rounds_are_never_exactly_on_the_threshold(inexact, verdict):
    stages = Stages(iou_threshold=1)
    assert in_a_word(head([0, 0], [[1], [0.5]], [(0, 0)], stages, inexact=[inexact] * 2)) == verdict


def test_a_detection_is_traced_to_whichever_of_two_equal_anchors_makes_it_legal():
    scene = [0, 0, 20], [[0.5], [0.5], [1]]
    stages = Stages(top_k=1, top_k_per="level")
    assert in_a_word(head(*scene, [(2, 0), (1, 0)], stages, levels=[0, 1, 0])) == "yes"


def test_an_anchor_is_blamed_for_being_used_twice_only_if_no_tracing_avoids_that():
    verdict = head([0, 0], [[0.5], [0.5]], [(0, 0), (1, 0)], Stages(cap=1), levels=[0, 1])
    assert verdict.failure.rule == selection.WITHIN_CAP


def test_a_wrong_selection_is_reported_before_a_wrong_order():
    verdict = head([0, 20], [[0.5], [1]], [(0, 0), (1, 0)], Stages(cap=1))
    assert verdict.failure.rule == selection.WITHIN_CAP


@pytest.mark.parametrize(("twins", "verdict"), [((4, 8), "no"), ((3, 11), "yes?")])
def test_a_wrong_answer_with_over_32_tracings_is_undecided(twins, verdict):
    starts, levels = np.repeat([0, 20], twins), range(sum(twins))
    output = [(0, 0), (twins[0], 0)]
    assert in_a_word(head(starts, np.ones((len(starts), 1)), output, levels=levels)) == verdict

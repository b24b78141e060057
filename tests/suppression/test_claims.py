import itertools
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from detspec import reference
from detspec.reference.suppression import gaussian_decay
from detspec.strategies import arguments
from tests.support import smallest

HALF = Fraction(1, 2)
LEFT, RIGHT, FAR = (0, 0, 10, 10), (2, 0, 12, 10), (50, 0, 60, 10)
overlaps = st.fractions(0, 1, max_denominator=100)


def falling(boxes):
    return [Fraction(1, rank + 1) for rank in range(len(boxes))]


@pytest.mark.claim("NMS-1")
@given(arguments("batched_nms"))
def test_what_greedy_suppression_leaves(call):
    boxes, scores, labels, threshold = call.values()
    kept, iou = reference.batched_nms(*call.values()), reference.box_iou(boxes, boxes)

    def rivals(a, b):
        return labels[a] == labels[b] and iou[a][b] > threshold

    assert not any(rivals(a, b) for a, b in itertools.combinations(kept, 2))
    for dropped in set(range(len(boxes))) - set(kept):
        assert any(rivals(a, dropped) and scores[a] >= scores[dropped] for a in kept)
    again = reference.batched_nms(boxes[kept], scores[kept], labels[kept], threshold)
    assert again == list(range(len(kept)))


@pytest.mark.claim("NMS-2")
@given(arguments("nms"))
def test_at_most_every_pair_is_compared(call):
    compared = []

    class Counted(reference.Overlap):
        def holds(self, *pair):
            compared.append(pair)
            return super().holds(*pair)

    kept, count = reference.nms(*call.values(), overlap=Counted()), len(call["boxes"])
    assert len(compared) <= count * (count - 1) // 2
    assert len(kept) < count or len(compared) == count * (count - 1) // 2


def average_precision(detections, objects):
    found = {"boxes": detections, "scores": falling(detections), "labels": [0] * len(detections)}
    truth = {"boxes": objects, "labels": [0] * len(objects)}
    return reference.average_precision([found], [truth], HALF)


@pytest.mark.claim("NMS-3")
def test_a_duplicate_costs_only_above_a_later_hit_and_may_even_score():
    doubled = [LEFT, LEFT, FAR]
    kept = reference.nms(doubled, falling(doubled), HALF)
    assert average_precision(doubled, [LEFT, FAR]) == Fraction(5, 6)
    assert average_precision([doubled[index] for index in kept], [LEFT, FAR]) == 1
    assert average_precision([LEFT, FAR, LEFT], [LEFT, FAR]) == 1
    assert average_precision([LEFT, LEFT], [LEFT, RIGHT]) == 1


@pytest.mark.claim("NMS-4")
def test_a_neighbour_is_deleted():
    assert reference.box_iou([LEFT], [RIGHT]) == [[Fraction(2, 3)]]
    assert reference.nms([LEFT, RIGHT], [0.9, 0.8], HALF) == [0]


def kept_at(threshold, boxes):
    return len(reference.nms(boxes, falling(boxes), threshold))


@pytest.mark.claim("NMS-5")
def test_a_higher_threshold_can_keep_fewer():
    spans = st.sampled_from([(0, 4), (0, 2), (2, 4)])
    heights = st.sampled_from([5, 2])
    box = st.builds(lambda span, height: (span[0], 0, span[1], height), spans, heights)
    boxes = smallest(
        st.lists(box, max_size=8), lambda boxes: kept_at(0.45, boxes) < kept_at(0.3, boxes)
    )
    assert (len(boxes), kept_at(0.3, boxes), kept_at(0.45, boxes)) == (4, 3, 2)


@pytest.mark.claim("SOFT-1")
@given(overlaps, overlaps, st.fractions(Fraction(1, 20), 4, max_denominator=100))
def test_more_overlap_decays_more(first, second, sigma):
    less, more = sorted((first, second))
    assert 0 < gaussian_decay(more, sigma) <= gaussian_decay(less, sigma) <= 1
    assert less == more or gaussian_decay(more, sigma) < gaussian_decay(less, sigma)


@pytest.mark.claim("SOFT-1")
def test_the_worked_example_and_the_limits_of_softness():
    scene = [LEFT, (0, 0, 10, 5)], [Fraction(9, 10), Fraction(4, 5)]
    assert float(reference.soft_nms(*scene, HALF, 0)[1][1]) == pytest.approx(0.485225, abs=5e-7)
    assert reference.linear_soft_nms(*scene, 0.3, 0)[1][1] == Fraction(2, 5)
    assert reference.linear_soft_nms(*scene, HALF, 0)[1][1] == Fraction(4, 5)
    assert reference.soft_nms(*scene, HALF, score_threshold=HALF)[0] == [0]

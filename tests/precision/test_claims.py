import itertools
from fractions import Fraction
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from detspec import implementations, reference
from detspec.strategies import arguments
from tests.precision import support
from tests.support import smallest, tensors

INTEGRATIONS = ("all_points", "11_points", "101_points")
VOC = reference.Matching("best_then_check")

rankings = st.lists(st.booleans(), max_size=8)


def scene(hits, objects):
    return support.ranked(hits, objects) | {"iou_threshold": 0.5}


def as_hits(text):
    return [letter == "H" for letter in text]


def ap(text, objects=3, integration="all_points"):
    return reference.ranked_average_precision(as_hits(text), objects, integration)


def without_envelope(text, objects=3):
    precisions, _ = reference.precision_recall_curve(as_hits(text), objects)
    return sum(itertools.compress(precisions, as_hits(text))) / objects


@pytest.mark.claim("AP-1")
def test_an_iou_of_one_half_hits_unless_it_must_exceed():
    call = support.scene([(0, 0, 2, 1)], [(0, 0, 1, 1)])
    assert reference.average_precision(**call, iou_threshold=0.5) == 1
    strict = reference.Matching(iou_cmp=">")
    assert reference.average_precision(**call, iou_threshold=0.5, matching=strict) == 0


@pytest.mark.claim("AP-2")
def test_coco_takes_a_free_object_and_voc_checks_only_the_best():
    objects, boxes = [(0, 0, 10, 10), (0, 3, 10, 13)], [(0, 1, 10, 11), (0, 0, 10, 10)]
    call = boxes, [0.8, 0.9], [0, 0], objects, [0, 0], 0.5
    assert reference.match_detections(*call) == [True, True]
    assert reference.match_detections(*call, matching=VOC) == [False, True]


@pytest.mark.claim("AP-3")
def test_a_duplicate_misses_unless_a_neighbour_or_a_crowd_takes_it():
    box, neighbour = (0, 0, 10, 10), (2, 0, 12, 10)

    def outcomes(objects, kinds):
        ious = reference.box_iou([box] * 3, objects)
        return list(reference.Matching().outcomes(ious, kinds, Fraction(1, 2)))

    assert outcomes([box], ["counted"]) == [True, False, False]
    assert outcomes([box, neighbour], ["counted"] * 2) == [True, True, False]
    assert outcomes([box, neighbour], ["counted", "crowd"]) == [True, None, None]


@pytest.mark.claim("AP-4")
@pytest.mark.parametrize(
    ("integration", "expected"),
    [
        ("all_points", Fraction(11, 15)),
        ("11_points", Fraction(41, 55)),
        ("101_points", Fraction(371, 505)),
    ],
)
def test_the_worked_example(integration, expected, device):
    call = scene([True, False, False, True, True], 3)
    assert reference.average_precision(**call, integration=integration) == expected
    ours = implementations.average_precision(*tensors(call, device), integration=integration)
    assert ours.item() == pytest.approx(float(expected), rel=1e-15)


@pytest.mark.claim("AP-4")
def test_the_worked_example_step_by_step():
    precisions, _ = reference.precision_recall_curve([True, False, False, True, True], 3)
    envelope = reference.precision_envelope(precisions)
    assert [10 * precisions[rank] for rank in (0, 3, 4)] == [10, 5, 6]
    assert [10 * envelope[rank] for rank in (0, 3, 4)] == [10, 6, 6]


@pytest.mark.claim("AP-5")
@given(hits=rankings)
def test_the_envelope_is_the_best_precision_at_that_recall_or_higher(hits):
    precisions, recalls = reference.precision_recall_curve(hits, len(hits) + 1)
    envelope = reference.precision_envelope(precisions)
    for rank in itertools.compress(range(len(hits)), hits):
        later = (p for p, r in zip(precisions, recalls, strict=True) if r >= recalls[rank])
        assert envelope[rank] == max(later)
    assert envelope == sorted(envelope, reverse=True) == reference.precision_envelope(envelope)
    assert all(high >= raw for high, raw in zip(envelope, precisions, strict=True))


@pytest.mark.claim("AP-6")
@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("HMMHH", "11/15 41/55 371/505"),
        ("MHMHH", "3/5 3/5 3/5"),
        ("HMHMH", "34/45 42/55 382/505"),
        ("H", "1/3 4/11 34/101"),
    ],
)
def test_the_three_integrations_differ(text, values):
    assert [ap(text, 3, one) for one in INTEGRATIONS] == [*map(Fraction, values.split())]


@pytest.mark.claim("AP-6")
def test_a_float_grid_moves_voc_2007_by_a_whole_point():
    on_grid = partial(reference.ranked_average_precision, [True] * 3, 10, "11_points")
    assert (on_grid("exact"), on_grid("float64")) == (Fraction(4, 11), Fraction(3, 11))


@pytest.mark.claim("AP-7")
@given(hits=rankings, missed=st.integers(1, 3))
def test_the_divisor_is_the_number_of_objects(hits, missed):
    found, objects = sum(hits), sum(hits) + missed
    value = reference.ranked_average_precision(hits, objects)
    assert value <= Fraction(found, objects)
    assert value * objects == reference.ranked_average_precision(hits, found or 1) * found


@pytest.mark.claim("AP-7")
def test_one_sure_box_has_low_ap_though_a_sampled_one_exceeds_its_recall():
    assert ap("H") == Fraction(1, 3) < ap("H", 3, "101_points") < ap("H", 3, "11_points")
    with pytest.raises(ValueError, match="at least one object"):
        reference.average_precision(**scene([False], 0))


@pytest.mark.claim("AP-8")
def test_swapping_the_first_two_boxes():
    precisions, _ = reference.precision_recall_curve(as_hits("MHMHH"), 3)
    assert precisions[1] == Fraction(1, 2)
    assert reference.precision_envelope(precisions)[1] == ap("MHMHH") == Fraction(3, 5)


@pytest.mark.claim("AP-9")
def test_the_envelope_hides_damps_or_amplifies_a_swap():
    def moves(before, after, objects):
        return tuple(one(before, objects) - one(after, objects) for one in (ap, without_envelope))

    assert moves("MHMHH", "MMHHH", 3) == (0, Fraction(1, 18))
    assert moves("HMMHH", "MHMHH", 3) == (Fraction(2, 15), Fraction(1, 6))
    assert moves("MHHM", "MHMH", 2) == (Fraction(1, 6), Fraction(1, 12))


@pytest.mark.claim("AP-10")
@given(hits=rankings, more=rankings, integration=st.sampled_from(INTEGRATIONS))
def test_boxes_with_lower_scores_never_lower_ap(hits, more, integration):
    def value(ranking):
        return reference.ranked_average_precision(ranking, sum(hits + more) + 1, integration)

    assert value(hits + more) >= value(hits) == value(hits + [False] * 5)


@pytest.mark.claim("AP-10")
def test_only_errors_above_a_later_hit_cost_anything():
    assert ap("HH" + "M" * 998, 2) == 1
    assert ap("H" + "M" * 998 + "H", 2) == Fraction(501, 1000)


@pytest.mark.claim("AP-11")
def test_coco_averages_ten_thresholds_and_the_classes_that_have_an_object():
    """Class 0 is found with IoU 5/8, class 1 exactly, and class 2 has no object."""
    box = (0, 0, 8, 1)
    found = support.image([(0, 0, 5, 1), box, box], labels=[0, 1, 2], scores=[0.5, 0.5, 0.5])
    figures = reference.coco_eval([found], [support.image([box, box], labels=[0, 1])])
    assert (figures["AP50"], figures["AP75"]) == (1, Fraction(1, 2))
    assert figures["AP"] == (Fraction(3, 10) + 1) / 2
    assert figures["APl"] == -1


@pytest.mark.claim("AP-12")
@given(call=arguments("average_precision", dtype="int32"), step=st.sampled_from([0.125, 0.25]))
def test_a_higher_threshold_does_not_raise_ap_under_vocs_rule(call, step):
    low, high = (
        reference.average_precision(**call | {"iou_threshold": threshold}, matching=VOC)
        for threshold in (0.5, 0.5 + step)
    )
    assert high <= low


@pytest.mark.claim("AP-12")
def test_with_a_crowd_a_higher_threshold_can_raise_ap():
    objects = [(0, 0, 10, 10), (50, 0, 60, 10)]
    call = support.scene(
        [*objects, (0, 0, 10, 4.5)], [(0, 0, 10, 5.5), *objects], iscrowd=[0, 0, 1]
    )
    figures = reference.coco_eval(**call)
    assert (figures["AP50"], figures["AP75"]) == (Fraction(253, 303), 1)


@pytest.mark.claim("AP-13")
def test_two_detectors_swap_rank_between_thresholds():
    objects = [(0, 0, 5, 1), (10, 0, 15, 1)]

    def at_both(boxes):
        call = support.scene(objects, boxes)
        return [reference.average_precision(**call, iou_threshold=t) for t in (0.5, 0.75)]

    assert at_both([(0, 0, 3, 1), (10, 0, 13, 1)]) == [1, 0]
    assert at_both(objects[:1]) == [Fraction(1, 2)] * 2


@pytest.mark.claim("AP-14")
def test_how_many_swaps_leave_ap_unchanged():
    texts = ("".join(one) for n in range(2, 10) for one in itertools.product("HM", repeat=n))
    losses = [
        ap(text, 9) - ap(text[:i] + "MH" + text[i + 2 :], 9)
        for text in texts
        for i in range(len(text))
        if text[i : i + 2] == "HM"
    ]
    assert (len(losses), losses.count(0), min(losses)) == (1793, 404, 0)


@pytest.mark.claim("IOU-5")
@given(hits=st.lists(st.booleans(), max_size=6), spare=st.integers(1, 3))
def test_a_missed_object_lowers_ap_and_class_iou_unless_they_are_0(hits, spare):
    objects = sum(hits) + spare
    fewer, more = (scene(hits, count) for count in (objects, objects + 1))

    def pair_ious(call):
        ious = reference.box_iou(call["predictions"][0]["boxes"], call["targets"][0]["boxes"])
        return [max(row) for row, hit in zip(ious, hits, strict=True) if hit]

    def class_iou(call):
        first, second = (
            [[[x in call[side][0]["boxes"][:, 0] for x in range(-2, 2 * objects + 1)]]]
            for side in ("predictions", "targets")
        )
        return reference.mask_iou(first, second)[0][0]

    assert pair_ious(more) == pair_ious(fewer)
    for score in (class_iou, lambda call: reference.average_precision(**call)):
        assert score(more) < score(fewer) or score(more) == score(fewer) == 0


@pytest.mark.claim("IOU-5")
def test_a_sampled_ap_may_not_notice_a_missed_object():
    def unmoved(objects):
        before, after = (
            reference.average_precision(**scene([True], count), integration="11_points")
            for count in (objects, objects + 1)
        )
        return before == after > 0

    assert smallest(st.integers(1, 12), unmoved) == 4

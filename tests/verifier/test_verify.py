"""`detspec.verify`: budgets, domains, and subjects that misbehave."""

import sys
import time
from dataclasses import replace

import numpy as np
import pytest

import detspec
from detspec.results import document
from tests.planted.boxes import iou
from tests.planted.heads import plain, yolo
from tests.planted.suppression import nms, with_iou, with_offset

SMALL = {"max_boxes": 40}


def verify(operation, function, domain=(), **settings):
    return detspec.verify(operation, function, examples=60, domain=SMALL | dict(domain), **settings)


def test_a_seed_gives_one_result():
    def run(seed):
        result = verify("nms", with_iou(clamp=False), seed=seed)
        return document([replace(result, seconds=0)], 0)

    assert run(1) == run(1) != run(2)


def test_seconds_replace_the_number_of_examples():
    result = detspec.verify("box_iou", iou, examples=1, seconds=1, domain=SMALL)
    assert result.status == "pass"
    assert result.seconds >= 1


def test_a_pass_says_what_was_reached_and_what_was_not():
    (run,) = verify("nms", nms, {"tied_scores": False}).runs
    assert run.largest == {"boxes": 40}
    assert run.not_reached == ["tied scores"]


def test_the_restriction_that_a_finding_names_avoids_it():
    function = with_offset(lambda boxes: boxes.max() + 1)
    (finding,) = detspec.verify("batched_nms", function, examples=300, domain=SMALL).findings
    assert finding.avoided_by["min_coordinate"] == 0
    narrowed = SMALL | {"min_coordinate": 0}
    assert detspec.verify("batched_nms", function, examples=300, domain=narrowed).status == "pass"


def test_a_flood_of_one_cause_does_not_hide_another_under_the_same_rule():
    def two_faults(boxes, scores, threshold):
        usable = np.flatnonzero(
            (boxes[:, 2:] > boxes[:, :2]).all(axis=1) & (boxes >= 0).all(axis=1)
        )
        return usable[nms(boxes[usable], scores[usable], threshold)]

    findings = verify("nms", two_faults).findings
    assert sorted("zero_area" in finding.avoided_by for finding in findings) == [False, True]
    assert any("min_coordinate" in finding.avoided_by for finding in findings)


@pytest.mark.power
@pytest.mark.parametrize(
    "domain",
    [
        {"min_boxes": 9, "max_boxes": 9, "min_classes": 4, "max_classes": 4, "max_images": 1},
        {"min_coordinate": 0, "max_coordinate": 1},
        {"min_coordinate": 100, "max_coordinate": 640, "min_side": 3},
        {"min_iou_threshold": 0.45, "max_iou_threshold": 0.45, "max_detections": 2},
    ],
)
def test_searching_and_shrinking_stay_inside_the_domain(domain):
    record = detspec.spec.operation("yolo_postprocess")
    space, strays = record.space(domain=domain), []

    def watched(head):
        def function(*call):
            strays.append(not space.admits(record.case_from(call, space.dtype)))
            return head(*call)

        return verify("yolo_postprocess", function, domain).status

    assert watched(yolo(plain)) == "pass"
    assert watched(yolo(plain, corner=True)) == "fail"
    assert not any(strays)


def test_a_refused_dtype_is_reported_and_is_an_error_if_it_is_the_only_one():
    def no_halves(a, b):
        if a.dtype == np.float16:
            raise NotImplementedError("not for Half")
        return iou(a, b)

    both = verify("box_iou", no_halves, dtypes=["float16", "float32"])
    assert both.status == "pass"
    assert "not for Half" in both.runs[0].unsupported
    assert verify("box_iou", no_halves, dtypes=["float16"]).status == "error"


def test_a_run_that_is_mostly_undecided_is_no_pass():
    # Boxes one step of float16 wide: their IoU could be anything.
    boxes = np.array([[1001, 1001, 1001.5, 1001.5]] * 2)
    cases = [(boxes, boxes)] * 10
    result = verify(
        "box_iou", lambda a, b: iou(a, b, dtype=np.float32), dtypes=["float16"], cases=cases
    )
    assert result.status == "error"
    assert "undecided" in result.error


def test_a_users_own_case_is_judged_and_shrunk():
    boxes = np.random.default_rng(0).random((200, 2)) * 500
    boxes = np.hstack([boxes, boxes + 20])
    boxes[77] = 9000, 9000, 9010, 9010

    def loses_far_boxes(boxes, scores, threshold):
        return [index for index in nms(boxes, scores, threshold) if boxes[index, 0] < 8500]

    (finding,) = verify(
        "nms", loses_far_boxes, cases=[(boxes, np.linspace(1, 0.1, 200), 0.5)]
    ).findings
    assert len(finding.input["boxes"]) == 1
    assert "does not fit" in verify("nms", nms, cases=[(boxes[:, :3], boxes[:, 0], 0.5)]).error


def test_an_exit_is_a_crash():
    (finding,) = verify("box_iou", lambda a, b: iou(a, b) if len(a) else sys.exit(3)).findings
    assert (finding.kind, finding.actual.split(" (")[0]) == ("crash", "SystemExit: 3")


def test_a_hang_is_a_finding():
    def endless(a, b):
        while len(a) == 0:
            time.sleep(0.01)
        return iou(a, b)

    (finding,) = verify("box_iou", endless, timeout=1).findings
    assert finding.kind == "hang"
    assert len(finding.input["boxes1"]) == 0


def test_working_in_place_can_be_declared():
    def overwriting(a, b):
        result, a[:] = iou(a, b), 0
        return result

    assert [finding.kind for finding in verify("box_iou", overwriting).findings] == ["mutation"]
    assert verify("box_iou", overwriting, in_place=True).status == "pass"


def test_a_declared_convention_overrides_like():
    at_least = with_iou(np.greater_equal)
    (finding,) = verify("nms", at_least, like="torchvision").findings
    assert "IoU is 1/2 = 0.5 and the threshold is 0.5" in finding.message
    assert "iou_cmp=> is what torchvision follows" in finding.message
    assert "--convention 'iou_cmp=>='" in finding.fix
    result = verify("nms", at_least, like="torchvision", conventions={"iou_cmp": ">="})
    assert result.status == "pass"


@pytest.mark.parametrize(
    "settings", [{"array": "torch"}, {"arrays": "jax"}, {"dtypes": "float32"}, {"timeout": 0}]
)
def test_misuse_raises(settings):
    with pytest.raises(detspec.UsageError):
        detspec.verify("nms", nms, **settings)


def test_a_right_value_is_not_blamed_for_a_wrong_gradient():
    import torch

    def detached_weight(logits, targets, alpha, gamma):
        entropy = torch.nn.functional.binary_cross_entropy_with_logits(
            logits, targets, reduction="none"
        )
        miss = torch.sigmoid(logits * (1 - 2 * targets))
        loss = entropy * miss.detach() ** gamma
        return loss * (alpha * targets + (1 - alpha) * (1 - targets)) if alpha >= 0 else loss

    result = detspec.verify("focal_loss", detached_weight, arrays="torch", examples=200)
    assert result.findings
    assert all("gradient" in finding.rule for finding in result.findings), str(result)


def test_a_large_counterexample_is_blamed_on_its_count_alone():
    def first_hundred(boxes, scores, threshold):
        return nms(boxes[:100], scores[:100], threshold)

    (finding,) = verify("nms", first_hundred, {"max_boxes": 130}).findings
    assert finding.avoided_by == {"max_boxes": 64}


def test_anchors_that_differ_by_a_rounding_are_not_said_to_be_one():
    boxes = np.array([[[0, 0, 1, 1]] * 2], np.float32)
    scores = np.array([[[0.5 + 2**-23], [0.5 + 2**-24]]], np.float32)
    call = boxes, scores, 0.25, 0.5, 100
    with pytest.raises(AssertionError, match=r"anchor 0 .* and anchor 1 .* are both kept"):
        detspec.assert_correct("postprocess", call, [(boxes[0], scores[0, :, 0], np.zeros(2))])


@pytest.mark.parametrize(
    ("label", "words"), [(0.5, "whole"), (1e30, "whole"), (float("nan"), "real"), (1j, "real")]
)
def test_a_given_label_that_is_no_integer_is_refused(label, words):
    case = [[0, 0, 1, 1]], [0.5], [label], 0.5
    with pytest.raises(detspec.UsageError, match=f"labels must be {words}"):
        detspec.assert_correct("batched_nms", case, [0])


def test_a_huge_size_with_an_unreadable_answer_is_reported_without_the_reference():
    def at_most_ten(input, size):
        return detspec.reference.upsample_nearest(input, [min(side, 10) for side in size])

    case = [[[[1.0]]]], (10**9, 10**9)
    result = detspec.verify("upsample_nearest", at_most_ten, cases=[case], isolate=False)
    assert result.findings[0].rule.endswith("output-is-well-formed")


def test_a_masked_logit_is_judged_although_the_reference_cannot_hold_its_exponential():
    def wrong_at_masks(logits, labels):
        wrong = np.abs(logits).max(initial=0) > 1e6
        return np.array(detspec.reference.cross_entropy(logits.clip(-200), labels), float) + wrong

    case = [[0, -1e9]], [0]
    (finding,) = detspec.verify("cross_entropy", wrong_at_masks, cases=[case]).findings
    assert finding.rule == "cross_entropy.is-cross-entropy"

"""`identify` and `compare`, and a user's own data as the cases."""

import json

import numpy as np
import pytest

import detspec
from benchmarks.workloads import detections
from tests.verifier import mine
from tests.verifier.commands import MINE, SMALL, run, run_json

DOMAIN = {"max_boxes": 20}


def test_each_convention_comes_with_an_input_that_rules_out_the_others():
    function = mine.having("at least", "plus one")
    found = detspec.identify("nms", function, domain=DOMAIN)
    assert found.conventions.items() >= {"iou_cmp": ">=", "pixel_offset": 1}.items()
    shown = {trait.axis: trait for trait in found.traits if trait.input}
    assert shown.keys() >= {"iou_cmp", "pixel_offset", "variant", "output_order", "tie"}
    for trait in shown.values():
        assert len(trait.input["boxes"]) <= 3
        assert function(*trait.input.values()) == trait.output
        for other in trait.rules_out:
            declared = found.conventions | {trait.axis: other}
            with pytest.raises(AssertionError):
                detspec.assert_correct("nms", trait.input, trait.output, conventions=declared)
    assert found.libraries["torchvision"] == {"iou_cmp": ">", "pixel_offset": 0}


def test_identify_names_the_libraries_that_behave_alike():
    status, found = run_json("identify", "nms", f"{MINE}:right", *SMALL)
    assert status == 0
    assert "torchvision" in found["alike"]
    assert "opencv" not in found["alike"]


def test_identify_does_not_explain_a_fault_away():
    found = detspec.identify("nms", mine.having("no clamp"), domain=DOMAIN)
    assert found.status == "fail"
    assert "fit no convention" in str(found)


@pytest.mark.parametrize(
    ("faults", "topics"),
    [
        ([], []),
        (["at least"], ["iou_cmp"]),
        (["plus one", "last of a tie"], ["pixel_offset", "tie"]),
        (["threshold too low"], ["nms.dropped-boxes-have-a-reason"]),
    ],
)
def test_compare_gives_each_difference_with_two_boxes(faults, topics):
    functions = mine.right, mine.having(*faults)
    found = detspec.compare("nms", *functions, examples=50, domain=DOMAIN)
    assert [one.topic for one in found.differences if one.topic != "empty_pair"] == topics
    for difference in found.differences:
        assert len(difference.input["boxes"]) == 2
        answers = tuple(function(*difference.input.values()) for function in functions)
        assert difference.outputs == answers
        assert answers[0] != answers[1]


def test_a_difference_that_rounding_allows_counts_only_in_ones_own_cases():
    def a_hair_higher(boxes, scores, threshold):
        return mine.right(boxes, scores, threshold + 1e-9)

    boxes = np.float32([[0, 0, 10, 1], [0, 0, 3, 1], [20, 20, 30, 30]])
    case = [boxes, np.float32([0.9, 0.8, 0.7]), 0.3 - 1e-10]
    (difference,) = detspec.compare("nms", mine.right, a_hair_higher, cases=[case]).differences
    assert (difference.kind, len(difference.input["boxes"])) == ("unspecified", 2)


@pytest.mark.power
def test_a_real_scene_shrinks_to_the_boxes_at_fault(tmp_path, monkeypatch):
    monkeypatch.setattr(mine, "FAULTS", {"threshold too low"})
    boxes, scores, _ = detections(30_000, 1)
    np.savez(file := tmp_path / "frame.npz", boxes=boxes, scores=scores, iou_threshold=0.5)
    status, document = run_json("verify", "nms", f"{MINE}:nms", "--no-isolate", "--cases", file)
    assert status == 1
    assert document["results"][0]["findings"][0]["input"]["boxes"]["shape"] == [2, 4]
    ran = run("verify", "nms", f"{MINE}:right", "--no-isolate", "--cases", file)
    assert ran.exit_code == 0, ran.output


@pytest.fixture
def coco(tmp_path):
    """Thirty images. In one, a detection of class 8 lies on one of class 1."""
    objects = [
        {"id": n + 1, "image_id": n // 3, "category_id": 1, "bbox": [40 * (n % 3), 0, 20, 20]}
        for n in range(90)
    ]
    results = [one | {"score": 0.99 - one["id"] / 100} for one in objects]
    results.append(results[50] | {"category_id": 8, "score": 0.995})
    images, categories = [{"id": n} for n in range(30)], [{"id": 1}, {"id": 8}]
    truth = {"images": images, "annotations": objects, "categories": categories}
    for name, content in (("truth", truth), ("results", results)):
        (tmp_path / f"{name}.json").write_text(json.dumps(content))
    return tmp_path / "truth.json", tmp_path / "results.json"


def test_coco_results_are_cases_image_by_image(coco, monkeypatch):
    monkeypatch.setattr(mine, "FAULTS", {"one class"})
    words = "verify", "batched_nms", f"{MINE}:batched_nms", "--no-isolate", "--cases", coco[1]
    status, document = run_json(*words)
    assert (status, document["results"][0]["runs"][0]["cases"]) == (1, 30)


def test_coco_results_with_their_truth_are_cases_of_a_metric(coco):
    words = "compare", "average_precision", "detspec", f"{MINE}:ap_of_one_class", "--no-isolate"
    assert "--truth" in run(*words, "--cases", coco[1]).stderr
    status, found = run_json(*words, "--cases", coco[1], "--truth", coco[0])
    assert status == 1
    for difference in found["differences"]:
        images = difference["input"]["predictions"] + difference["input"]["targets"]
        assert sum(image["boxes"]["shape"][0] for image in images) <= 3

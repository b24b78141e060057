from collections import Counter

import numpy as np
import pytest
from hypothesis import given

from detspec import reference
from detspec.strategies import arguments


@pytest.mark.claim("GRID-1")
@given(arguments("yolov1_cells", domain={"max_grid_side": 2}))
def test_a_cell_with_two_boxes_serves_two_objects(call):
    guesses = np.broadcast_to([(0, 0, 1, 1), (0, 0, 64, 64)], (*call["grid_size"], 2, 4))
    taken = reference.yolov1_responsibility(call["boxes"], guesses, call["image_size"])
    seen = Counter()
    for cell, predictor in zip(reference.yolov1_cells(**call), taken, strict=True):
        seen[cell] += 1
        assert predictor is None if seen[cell] > 2 else predictor[:2] == cell
    served = [predictor for predictor in taken if predictor]
    assert len(set(served)) == len(served)


@pytest.mark.claim("GRID-1")
def test_the_third_object_gets_none_and_the_first_the_better_box():
    objects = [(8, 8, 56, 56), (30, 30, 34, 34), (20, 20, 44, 44)]
    guesses = [[[(28, 28, 36, 36), (0, 0, 64, 64)]]]
    taken = reference.yolov1_responsibility(objects, guesses, (64, 64))
    assert taken == [(0, 0, 1), (0, 0, 0), None]


@pytest.mark.claim("YOLO-2")
def test_an_nms_free_head_still_filters_and_cuts():
    boxes, scores = [[(0, 0, 1, 1)] * 4], [[[0.5], [0.125], [0.875], [0.75]]]
    assert reference.nms_free_postprocess(boxes, scores, 0.25, 300)[0].scores == [0.875, 0.75, 0.5]
    assert reference.nms_free_postprocess(boxes, scores, 0.25, 1)[0].scores == [0.875]


@pytest.mark.libraries
@pytest.mark.claim("YOLO-2")
@pytest.mark.parametrize(("options", "thresholds"), [({}, [0.7]), ({"nms": False}, [])])
def test_yolo26_runs_nms_unless_told_not_to(monkeypatch, options, thresholds):
    import torchvision
    from ultralytics import YOLO
    from ultralytics.utils.nms import TorchNMS

    seen, nms = [], torchvision.ops.nms

    def watched(boxes, scores, iou_threshold):
        seen.append(iou_threshold)
        return nms(boxes, scores, iou_threshold)

    monkeypatch.setattr(torchvision.ops, "nms", watched)
    monkeypatch.setattr(TorchNMS, "nms", watched)
    model, image = YOLO("yolo26n.yaml"), np.zeros((64, 64, 3), np.uint8)
    # The weights are random, so only a threshold of 0 lets anything through.
    settings = {"imgsz": 64, "conf": 0.0, "max_det": 7, "device": "cpu", "verbose": False}
    (result,) = model.predict(image, **settings, **options)
    assert seen == thresholds
    assert len(result.boxes) == 7

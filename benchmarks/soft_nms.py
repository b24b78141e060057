"""Soft-NMS beside OpenCV's, on boxes rounded to the whole numbers that it needs."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks.timing import Entry, Race, installed, on
from benchmarks.workloads import detections, disjoint, identical, one_huge
from detspec.implementations import linear_soft_nms, soft_nms

_SIGMA, _IOU_THRESHOLD, _SCORE_THRESHOLD = 0.5, 0.3, 0.001


def _opencv(gaussian: bool, boxes: Any, scores: Any) -> Callable[[], Any]:
    import cv2

    sized = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]]).astype(np.int32)
    kind = "GAUSSIAN" if gaussian else "LINEAR"
    method = getattr(cv2.dnn, f"SOFT_NMSMETHOD_SOFTNMS_{kind}")
    threshold = 0 if gaussian else _IOU_THRESHOLD
    settings = _SCORE_THRESHOLD, threshold, 0, _SIGMA, method
    return partial(cv2.dnn.softNMSBoxes, sized, scores, *settings)


def _literal(gaussian: bool, boxes: Any, scores: Any) -> Any:
    """The picks, by the textbook loop."""
    import torchvision

    overlaps = torchvision.ops.box_iou(*on("cpu", boxes, boxes)).numpy()
    left, picks = scores.copy(), []
    while left.max() > _SCORE_THRESHOLD:
        picks.append(left.argmax())
        iou, left[picks[-1]] = overlaps[picks[-1]], 0
        left *= np.exp(iou * iou / -_SIGMA) if gaussian else 1 - iou * (iou > _IOU_THRESHOLD)
    return picks


def _same_picks(first: Any, second: Any) -> bool:
    """Scores that are an ulp apart may swap places, as exponentials differ in their last bit."""
    return np.array_equal(np.sort(first), np.sort(second)) and np.mean(first == second) > 0.99


def _race(
    scene: Callable[..., Any], count: int, gaussian: bool, must_reach: float | None, device: str
) -> Race:
    scenes = (scene(count, seed=seed) for seed in range(max(4000 // count, 1)))
    inputs = [(boxes.round(), scores) for boxes, scores, _ in scenes]
    function, parameter = (soft_nms, _SIGMA) if gaussian else (linear_soft_nms, _IOU_THRESHOLD)

    def ours(*arrays: Any) -> Callable[[], Any]:
        return partial(function, *on(device, *arrays), parameter, _SCORE_THRESHOLD)

    entries = [Entry("detspec, tensors", ours, lambda output: output[0])]
    if device == "cpu" and installed("cv2"):
        entries.append(Entry("OpenCV", partial(_opencv, gaussian), lambda output: output[1]))
    return Race(inputs, entries, partial(_literal, gaussian), _same_picks, must_reach)


RACES = {
    "100": partial(_race, detections, 100, True, None),
    **{f"{n}": partial(_race, detections, n, True, 5) for n in (1000, 5000)},
    **{f"{n}-linear": partial(_race, detections, n, False, 5) for n in (1000, 5000)},
    **{
        f"2000-{scene.__name__.replace('_', '-')}": partial(_race, scene, 2000, True, None)
        for scene in (identical, disjoint, one_huge)
    },
}

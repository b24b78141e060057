"""Mask NMS beside supervision's, and beside a greedy loop over the IoU of run-length encoders."""

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks.timing import Entry, Race, installed, on
from benchmarks.workloads import mask_pair
from detspec.implementations import mask_nms

_THRESHOLD = 0.5


def _by_runs(library: str, masks: Any, scores: Any) -> Any:
    """Transposed masks have the same IoU, and are in Fortran order with no copy."""
    tools = importlib.import_module(f"{library}.mask")
    encoded = tools.encode(masks.view(np.uint8).T)
    overlaps = np.asarray(tools.iou(encoded, encoded, [0] * len(masks))) > _THRESHOLD
    kept: list[int] = []
    for index in np.argsort(-scores).tolist():
        if not overlaps[index, kept].any():
            kept.append(index)
    return kept


def _supervision(masks: Any, scores: Any) -> Callable[[], Any]:
    from supervision import Detections, mask_to_xyxy

    found = Detections(mask_to_xyxy(masks), masks, scores, tracker_id=np.arange(len(masks)))
    return lambda: found.with_nms(_THRESHOLD, class_agnostic=True).tracker_id


def _race(count: int, device: str) -> Race:
    """Each object is found twice."""
    masks = np.concatenate(mask_pair(count // 2))
    scores = np.random.default_rng(0).permutation(len(masks)).astype(np.float32) / len(masks)

    def ours(*arrays: Any) -> Callable[[], Any]:
        return partial(mask_nms, *on(device, *arrays), _THRESHOLD)

    peers = {
        "supervision": _supervision,
        **{
            name: partial(partial, _by_runs, name)
            for name in ("pycocotools", "hotcoco", "ultrafast_pycocotools")
        },
    }
    entries = [Entry("detspec, tensors", ours)]
    if device == "cpu":
        entries += [Entry(name, prepare) for name, prepare in peers.items() if installed(name)]

    def same_masks(first: Any, second: Any) -> bool:
        return np.array_equal(np.sort(first), np.sort(second))

    return Race([(masks, scores)], entries, partial(_by_runs, "pycocotools"), same_masks)


RACES = {str(count): partial(_race, count) for count in (20, 200)}

"""Pairwise IoU beside every installed peer. The expected matrix is torchvision's on the CPU.

The peers other than torchvision return float64, so they race in the float64 workloads alone.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
import torchvision

from benchmarks import timing
from benchmarks.timing import Entry, Race, installed, on
from benchmarks.workloads import anchors_and_targets, detections
from detspec.implementations import box_iou


def _double_peers() -> Iterator[Entry]:
    if installed("powerboxes"):
        from powerboxes import iou_distance

        yield Entry("powerboxes", lambda a, b: partial(iou_distance, a, b), lambda gap: 1 - gap)
    if installed("pycocotools"):
        from pycocotools.mask import iou

        def sized(boxes: Any) -> Any:
            return np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])

        yield Entry("pycocotools", lambda a, b: partial(iou, sized(a), sized(b), [0] * len(b)))


def _race(pairs: Callable[[], list[Any]], dtype: str, device: str) -> Race:
    def tensors(name: str, function: Callable[..., Any]) -> Entry:
        return Entry(name, lambda *arrays: partial(function, *on(device, *arrays)))

    def expected(*arrays: Any) -> Any:
        return torchvision.ops.box_iou(*on("cpu", *arrays))

    inputs = [[boxes.astype(dtype) for boxes in pair] for pair in pairs()]
    entries = [
        tensors("detspec, tensors", box_iou),
        tensors("torchvision", torchvision.ops.box_iou),
    ]
    if device == "cpu":
        entries.insert(0, Entry("detspec, NumPy", lambda a, b: partial(box_iou, a, b)))
    else:
        entries.append(tensors("torchvision, compiled", torch.compile(torchvision.ops.box_iou)))
    if device != "cpu" or dtype == "float32":
        return Race(inputs, entries, expected, must_reach=2)
    # powerboxes returns 1 - IoU, so both sides are put through that rounding.
    return Race(
        inputs, [*entries, *_double_peers()], expected, lambda a, b: np.array_equal(1 - a, 1 - b)
    )


def _clustered(count: int, inputs: int) -> list[Any]:
    return [np.split(detections(2 * count, seed=seed)[0], 2) for seed in range(inputs)]


_PAIRS = {
    "100x100": partial(_clustered, 100, 50),
    "2000x2000": partial(_clustered, 2000, 2),
    "201600x50": lambda: [anchors_and_targets()],
    "50x201600": lambda: [anchors_and_targets()[::-1]],
}
RACES = {
    f"{name}-{dtype}": partial(_race, pairs, dtype)
    for dtype in ("float32", "float64")
    for name, pairs in _PAIRS.items()
}

if __name__ == "__main__":
    timing.main(__doc__, RACES)

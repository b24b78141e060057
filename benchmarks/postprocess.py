"""`postprocess` of 8400 anchors in 80 classes, beside the usual loop round torchvision's NMS."""

from functools import partial
from typing import Any

import torch
import torchvision

from benchmarks import timing
from benchmarks.timing import Entry, Race, on
from benchmarks.workloads import head_output
from detspec.implementations import postprocess

_SCORE_THRESHOLD, _IOU_THRESHOLD, _CAP = _SETTINGS = 0.05, 0.5, 100


def _image_by_image(boxes: torch.Tensor, scores: torch.Tensor) -> list[Any]:
    results = []
    for own_boxes, own_scores in zip(boxes, scores, strict=True):
        (anchors,) = torch.where(own_scores.amax(1) > _SCORE_THRESHOLD)
        found = own_boxes[anchors], *own_scores[anchors].max(1)
        kept = torchvision.ops.batched_nms(*found, _IOU_THRESHOLD)[:_CAP]
        results.append([column[kept] for column in found])
    return results


def _rows(images: list[Any]) -> torch.Tensor:
    return torch.cat([torch.column_stack(tuple(image)) for image in images])


def _race(images: int, device: str) -> Race:
    def entry(name: str, function: Any, *settings: float) -> Entry:
        return Entry(
            name, lambda *arrays: partial(function, *on(device, *arrays), *settings), _rows
        )

    return Race(
        [head_output(images, seed) for seed in range(3)],
        [entry("detspec", postprocess, *_SETTINGS), entry("torchvision, loop", _image_by_image)],
        lambda *arrays: _rows(_image_by_image(*on("cpu", *arrays))),
    )


RACES = {f"batch-{images}": partial(_race, images) for images in (1, 8, 32)}

if __name__ == "__main__":
    timing.main(__doc__, RACES)

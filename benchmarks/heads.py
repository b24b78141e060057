"""The heads and decoders that torchvision lacks. They have no peer, so only times are reported.

The expected result is their own in float64.
"""

from functools import partial
from typing import Any

import numpy as np
import torch

from benchmarks.timing import Entry, Race, on
from detspec import implementations


def _numbers(output: Any) -> Any:
    """All of a nested result, sorted: scores that round to one number may swap places."""
    if torch.is_tensor(output):
        return output.flatten().double().cpu()
    return torch.cat([_numbers(part) for part in output]).sort().values


def _race(name: str, shapes: list[tuple[int, ...]], rest: tuple[Any, ...], device: str) -> Race:
    rng, function = np.random.default_rng(0), getattr(implementations, name)
    return Race(
        [[rng.random(shape, np.float32) for shape in shapes]],
        [Entry("detspec", lambda *own: partial(function, *on(device, *own), *rest), _numbers)],
        lambda *own: _numbers(function(*(tensor.double() for tensor in on("cpu", *own)), *rest)),
        partial(np.allclose, rtol=1e-5, atol=1e-3),
    )


def _calls(images: int, side: int) -> dict[str, tuple[list[tuple[int, ...]], tuple[Any, ...]]]:
    """The shapes of each function's arrays, and its other arguments."""
    cells, size = side * side, (640, 640)
    return {
        "detr_postprocess": ([(images, 4 * side, 92), (images, 4 * side, 4)], (0, [size] * images)),
        "nms_free_postprocess": ([(images, cells, 4), (images, cells, 80)], (0.25, 300)),
        "yolov1_cells": ([(images * cells, 4)], ((1, 1), (8, 8))),
        "yolov1_decode": ([(images, side, side, 30)], (2, size)),
        "yolov3_decode": ([(images, 255, side, side), (3, 2)], (8,)),
        "yolov8_decode": ([(images, 64, side, side), (images, 80, side, side)], (8,)),
    }


RACES = {
    f"{name}-{title}": partial(_race, name, *call)
    for title, size in (("small", (1, 2)), ("large", (8, 80)))
    for name, call in _calls(*size).items()
}

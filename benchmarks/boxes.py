"""The other functions of boxes beside torchvision's, on few boxes, on many, and on worst cases."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
import torchvision

from benchmarks.timing import Entry, Race, on
from benchmarks.workloads import detections, disjoint, identical, one_huge
from detspec import implementations

_VARIANTS = "generalized_box_iou", "distance_box_iou", "complete_box_iou"
_FORMATS = "xyxy", "xywh", "cxcywh"


def _as_it_is(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)


def _gradient(loss: Callable[..., Any], boxes1: Any, boxes2: Any) -> Any:
    boxes1 = boxes1.detach().requires_grad_()
    return torch.autograd.grad(loss(boxes1, boxes2).sum(), boxes1)[0]


def _race(
    name: str,
    counts: tuple[int, ...],
    device: str,
    scene: Callable[..., Any] = detections,
    rest: tuple[Any, ...] = (),
    call: Callable[..., Any] = _as_it_is,
) -> Race:
    """`counts` has the number of boxes of each array argument, and `rest` the other arguments."""

    def prepare(library: Any, *arrays: Any, device: str = device) -> Callable[[], Any]:
        return partial(call, getattr(library, name), *on(device, *arrays), *rest)

    return Race(
        [[scene(count, seed=seed)[0] for seed, count in enumerate(counts)]],
        [
            Entry("detspec", partial(prepare, implementations)),
            Entry("torchvision", partial(prepare, torchvision.ops)),
        ],
        lambda *arrays: prepare(torchvision.ops, *arrays, device="cpu")(),
        # The formulas round differently, and torchvision's add 1e-7 to their divisors.
        partial(np.allclose, rtol=1e-5, atol=1e-4),
    )


RACES = {
    **{
        f"{name}-{n}x{m}": partial(_race, name, (n, m))
        for name in ("box_iou", *_VARIANTS)
        for n, m in ((5, 5), (700, 700), (100_000, 1))
    },
    **{
        f"{name}-{scene.__name__.replace('_', '-')}": partial(_race, name, (500, 500), scene=scene)
        for name in ("box_iou", *_VARIANTS)
        for scene in (identical, disjoint, one_huge)
    },
    **{
        f"box_iou-gradient-{n}x{n}": partial(_race, "box_iou", (n, n), call=_gradient)
        for n in (5, 500)
    },
    **{
        f"{name}_loss-{title}{n}": partial(_race, f"{name}_loss", (n, n), call=call)
        for name in _VARIANTS
        for title, call in (("", _as_it_is), ("gradient-", _gradient))
        for n in (5, 50_000)
    },
    **{
        f"box_convert-{source}-{target}-{n}": partial(
            _race, "box_convert", (n,), rest=(source, target)
        )
        for source in _FORMATS
        for target in _FORMATS
        if source != target or source == "xyxy"
        for n in (5, 50_000)
    },
    **{
        f"clip_boxes_to_image-{n}": partial(_race, "clip_boxes_to_image", (n,), rest=((480, 640),))
        for n in (5, 50_000)
    },
}

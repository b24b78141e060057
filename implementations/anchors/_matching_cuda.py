"""Anchor matching on CUDA, in two launches that store no IoU and never wait for the device.

The first finds each object's best IoU. The second works the same bits out again, and labels.
"""

# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-calls, allow-untyped-decorators

import torch
import triton
import triton.language as tl
from torch import Tensor

from detspec.implementations.anchors._labels import BACKGROUND, IGNORED
from detspec.implementations.boxes._iou_cuda import LAUNCH, iou_tile

OBJECTS, ANCHORS = 4, 256
_BACKGROUND, _IGNORED = tl.constexpr(BACKGROUND), tl.constexpr(IGNORED)


def match_boxes(boxes: Tensor, anchors: Tensor, high: float, low: float, rescue: bool) -> Tensor:
    labels = anchors.new_empty(len(anchors), dtype=torch.int64)
    reach = boxes.new_zeros(len(boxes))
    grid = (triton.cdiv(len(anchors), ANCHORS),)
    scene = boxes, anchors, reach, len(boxes), len(anchors), OBJECTS, ANCHORS
    with torch.cuda.device_of(anchors):
        if rescue:
            _reach[grid](*scene, **LAUNCH)
        _label[grid](labels, high, low, *scene, **LAUNCH)
    return labels


@triton.jit
def _overlaps(boxes, rows, objects, anchors, columns, count):
    ious = iou_tile(boxes, rows, rows < objects, anchors, columns, columns < count)
    return tl.where(ious > 0, ious, 0.0)  # NaN is no overlap


@triton.jit(do_not_specialize=["objects", "count"])
def _reach(boxes, anchors, reach, objects, count, OBJECTS: tl.constexpr, ANCHORS: tl.constexpr):
    columns = tl.program_id(0).to(tl.int64) * ANCHORS + tl.arange(0, ANCHORS)
    first = tl.full((), 0, tl.int32)
    while first < objects:
        rows = first + tl.arange(0, OBJECTS)
        most = tl.max(_overlaps(boxes, rows, objects, anchors, columns, count), axis=1)
        tl.atomic_max(reach + rows, most, mask=most > 0, sem="relaxed")
        first += OBJECTS


@triton.jit(do_not_specialize=["objects", "count"])
def _label(
    labels,
    high: tl.float64,
    low: tl.float64,
    boxes,
    anchors,
    reach,
    objects,
    count,
    OBJECTS: tl.constexpr,
    ANCHORS: tl.constexpr,
):
    real: tl.constexpr = boxes.dtype.element_ty
    columns = tl.program_id(0).to(tl.int64) * ANCHORS + tl.arange(0, ANCHORS)
    # Each row of these follows every OBJECTS-th object, so that the loop needs no reduction.
    bests, owners = tl.zeros((OBJECTS, ANCHORS), real), tl.zeros((OBJECTS, ANCHORS), tl.int32)
    rescued = tl.zeros((OBJECTS, ANCHORS), tl.int32)
    first = tl.full((), 0, tl.int32)
    while first < objects:
        rows = first + tl.arange(0, OBJECTS)
        ious = _overlaps(boxes, rows, objects, anchors, columns, count)
        most = tl.load(reach + rows, mask=rows < objects, other=0)[:, None]
        rescued |= ((ious == most) & (ious > 0)).to(tl.int32)
        owners = tl.where(ious > bests, rows[:, None], owners)
        bests = tl.maximum(ious, bests)
        first += OBJECTS
    best = tl.max(bests, axis=0)
    owner = tl.min(tl.where(bests == best[None, :], owners, objects), axis=0)
    positive = (best >= tl.full((), high, tl.float64).to(real)) | (tl.max(rescued, axis=0) > 0)
    other = tl.where(best < tl.full((), low, tl.float64).to(real), _BACKGROUND, _IGNORED)
    tl.store(labels + columns, tl.where(positive, owner, other), mask=columns < count)

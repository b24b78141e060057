"""Pairwise IoU on CUDA, rounded step by step as on the CPU."""

# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-calls, allow-untyped-decorators

import torch
import triton
import triton.language as tl
from torch import Tensor

ROWS, COLUMNS = 32, 64
# A fused multiply-add rounds once where the CPU rounds twice.
LAUNCH = {"num_warps": 8, "enable_fp_fusion": False}


def pairwise_iou(boxes1: Tensor, boxes2: Tensor, dtype: str) -> Tensor:
    rows, columns = len(boxes1), len(boxes2)
    result = boxes1.new_empty((rows, columns), dtype=getattr(torch, dtype))
    if result.numel():
        # Only the first axis of a grid may exceed 65,535.
        grid = (triton.cdiv(rows, ROWS) * triton.cdiv(columns, COLUMNS),)
        with torch.cuda.device_of(result):
            _fill[grid](boxes1, boxes2, result, rows, columns, ROWS, COLUMNS, **LAUNCH)
    return result


@triton.jit
def load_boxes(boxes, indices, present):
    """Absent boxes are zeros, which overlap nothing."""
    first = boxes + 4 * indices
    x1 = tl.load(first, mask=present, other=0)
    y1 = tl.load(first + 1, mask=present, other=0)
    x2 = tl.load(first + 2, mask=present, other=0)
    y2 = tl.load(first + 3, mask=present, other=0)
    return x1, y1, x2, y2


@triton.jit
def iou_tile(boxes1, rows, rows_present, boxes2, columns, columns_present):
    ax1, ay1, ax2, ay2 = load_boxes(boxes1, rows[:, None], rows_present[:, None])
    bx1, by1, bx2, by2 = load_boxes(boxes2, columns[None, :], columns_present[None, :])
    width = tl.maximum(tl.minimum(ax2, bx2) - tl.maximum(ax1, bx1), 0.0)
    height = tl.maximum(tl.minimum(ay2, by2) - tl.maximum(ay1, by1), 0.0)
    shared = width * height
    joint = (ax2 - ax1) * (ay2 - ay1) + (bx2 - bx1) * (by2 - by1) - shared
    joint = tl.where(joint == 0, 1.0, joint)
    # In float32, / is an approximation.
    return tl.div_rn(shared, joint) if shared.dtype == tl.float32 else shared / joint


@triton.jit(do_not_specialize=["row_count", "column_count"])
def _fill(
    boxes1, boxes2, result, row_count, column_count, ROWS: tl.constexpr, COLUMNS: tl.constexpr
):
    program = tl.program_id(0).to(tl.int64)
    across = tl.cdiv(column_count.to(tl.int64), COLUMNS)
    rows = program // across * ROWS + tl.arange(0, ROWS)
    columns = program % across * COLUMNS + tl.arange(0, COLUMNS)
    rows_present, columns_present = rows < row_count, columns < column_count
    tl.store(
        result + rows[:, None] * column_count + columns[None, :],
        iou_tile(boxes1, rows, rows_present, boxes2, columns, columns_present),
        mask=rows_present[:, None] & columns_present[None, :],
    )

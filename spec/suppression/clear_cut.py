"""A shortcut to accepting a small NMS answer in which rounding has no say.

Arrays cost more than they save on a handful of boxes, so this is plain Python. It never objects:
whatever it cannot accept goes to the full judge, and a test holds the two equal.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from detspec.reference.boxes import Box
from detspec.spec.core.axes import Conventions
from detspec.spec.core.dtypes import Dtype
from detspec.spec.core.verdicts import Verdict, tags
from detspec.spec.suppression.overlaps import fits_exactly

MOST_BOXES = 24
# A side is off by at most 4 roundings of the largest coordinate. Along the four sides, the shared
# area and the union add up 3 such errors, their roundings 1, and `Bounded` accepts 4 times that.
_ROUNDINGS = 64


def accept(
    boxes: Sequence[Box],
    ranks: Sequence[float],
    labels: Sequence[int],
    threshold: float,
    kept: Sequence[int],
    dtype: Dtype,
    conventions: Conventions,
) -> Verdict | None:
    """A pass, if `kept` is clearly right and sorted by falling rank."""
    if dtype.is_coarse or (threshold == 0 and conventions["iou_cmp"] == ">="):
        return None
    if len(kept) > 1 and conventions["output_order"] != "score":
        return None
    if any(ranks[a] < ranks[b] for a, b in itertools.pairwise(kept)):
        return None
    if len(kept) < len(boxes) > 2 and conventions["variant"] != "greedy":
        return None

    accounted, chain, level = set(kept), False, False
    for place, a in enumerate(kept):
        for b, label in enumerate(labels):
            if label != labels[a] or b in kept[: place + 1]:
                continue
            side = _side(boxes[a], boxes[b], threshold, dtype, conventions)
            if side is None:
                return None
            level |= side == 0
            if side > 0 or (side == 0 and conventions["iou_cmp"] == ">="):
                if b in kept or (side == 0 and conventions["eps"]):
                    return None
                if ranks[a] >= ranks[b]:
                    accounted.add(b)
                else:
                    chain = True
    reached = tags(a_chain_of_overlaps=chain, IoU_on_the_threshold=level)
    return Verdict(reached=reached) if len(accounted) == len(boxes) else None


def _side(a: Box, b: Box, threshold: float, dtype: Dtype, conventions: Conventions) -> int | None:
    """The sign of IoU - threshold, where boxes that are apart count as below any.

    None where rounding, or a rule for boxes without area, may have a say.
    """
    offset = conventions["pixel_offset"]
    (ax1, ay1, ax2, ay2), (bx1, by1, bx2, by2) = a, b
    aw, ah, bw, bh = ax2 - ax1 + offset, ay2 - ay1 + offset, bx2 - bx1 + offset, by2 - by1 + offset
    largest = max(ax2, ay2, bx2, by2, -ax1, -ay1, -bx1, -by1) + offset
    slack = _ROUNDINGS * dtype.unit * largest
    union = aw * ah + bw * bh
    if union == 0 and conventions["empty_pair"] == 0:
        return -1
    if max(min(aw, ah), min(bw, bh)) <= slack or not 1e-20 < union < 1e20:
        return None
    width = (ax2 if ax2 < bx2 else bx2) - (ax1 if ax1 > bx1 else bx1) + offset
    height = (ay2 if ay2 < by2 else by2) - (ay1 if ay1 > by1 else by1) + offset
    if width < -slack or height < -slack:
        return -1
    shared = max(width, 0) * max(height, 0)
    union -= shared
    margin = (slack * (aw + ah + bw + bh + slack) + conventions["eps"]) / union
    value = shared / union
    if abs(value - threshold) > margin < 0.25:
        return 1 if value > threshold else -1
    if value == threshold > 0 and fits_exactly(
        np.array([*a, *b]), union, False, dtype.real, offset
    ):
        return 0
    return None

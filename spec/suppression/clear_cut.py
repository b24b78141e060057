"""A shortcut to accepting a small NMS answer in which no IoU is near the threshold.

Arrays cost more than they save on a handful of boxes, so this is plain Python. It never objects:
whatever it cannot accept goes to the full judge, and a test holds the two equal.
"""

import itertools
from collections.abc import Sequence

from detspec.reference.boxes import Box
from detspec.spec.core.axes import Conventions
from detspec.spec.core.dtypes import Dtype
from detspec.spec.core.verdicts import Verdict, tags

MOST_BOXES = 24
# A side is off by at most 4 roundings of the largest coordinate; shared area and union add up 8
# such errors along the sides; `Bounded` accepts 4 times that. This is twice the product.
_ROUNDINGS = 256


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
    if dtype.is_coarse or not 0 < threshold < 1:
        return None
    if len(kept) > 1 and conventions["output_order"] != "score":
        return None
    if any(ranks[a] < ranks[b] for a, b in itertools.pairwise(kept)):
        return None
    if len(kept) < len(boxes) > 2 and conventions["variant"] != "greedy":
        return None

    accounted, chain = set(kept), False
    for a in kept:
        for b, label in enumerate(labels):
            if b == a or label != labels[a]:
                continue
            overlaps = _overlaps(boxes[a], boxes[b], threshold, dtype, conventions)
            if overlaps is None or (overlaps and b in kept):
                return None
            if overlaps and ranks[a] >= ranks[b]:
                accounted.add(b)
            elif overlaps:
                chain = True
    return (
        Verdict(reached=tags(a_chain_of_overlaps=chain)) if len(accounted) == len(boxes) else None
    )


def _overlaps(
    a: Box, b: Box, threshold: float, dtype: Dtype, conventions: Conventions
) -> bool | None:
    """None where rounding, or a rule for boxes without area, may have a say."""
    offset = conventions["pixel_offset"]
    (ax1, ay1, ax2, ay2), (bx1, by1, bx2, by2) = a, b
    aw, ah, bw, bh = ax2 - ax1 + offset, ay2 - ay1 + offset, bx2 - bx1 + offset, by2 - by1 + offset
    largest = max(ax2, ay2, bx2, by2, -ax1, -ay1, -bx1, -by1) + offset
    slack = _ROUNDINGS * dtype.unit * largest
    union = aw * ah + bw * bh
    if union == 0 and conventions["empty_pair"] == 0:
        return False
    if max(min(aw, ah), min(bw, bh)) <= slack or not 1e-20 < union < 1e20:
        return None
    width = (ax2 if ax2 < bx2 else bx2) - (ax1 if ax1 > bx1 else bx1) + offset
    height = (ay2 if ay2 < by2 else by2) - (ay1 if ay1 > by1 else by1) + offset
    if width < -slack or height < -slack:
        return False
    shared = max(width, 0) * max(height, 0)
    union -= shared
    margin = (slack * (aw + ah + bw + bh + slack) + conventions["eps"]) / union
    value = shared / union
    return value > threshold if abs(value - threshold) > margin < 0.25 else None

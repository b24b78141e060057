"""The objects that each prediction may overlap enough to hit."""

from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from detspec.reference import boxes as reference
from detspec.spec.boxes.iou import legal_iou
from detspec.spec.core.axes import UNSPECIFIED, Conventions
from detspec.spec.core.bounded import Bounded
from detspec.spec.core.domain import Case
from detspec.spec.core.dtypes import Dtype
from detspec.spec.precision.table import groups
from detspec.spec.suppression.overlaps import every_formula_is_exact, find_overlaps


class Candidate(NamedTuple):
    row: int
    sure: bool
    low: float = 0
    high: float = 1
    """The range of the IoU. It is worked out only where a prediction has a choice."""
    exact: tuple[float, float] | None = None
    """The intersection and the union, if no sensible formula rounds them."""


class Candidates(NamedTuple):
    of: Mapping[int, list[Candidate]]
    """By the row of a prediction that has any."""
    on_threshold: bool


def find_candidates(case: Case, dtype: Dtype, conventions: Conventions) -> Candidates:
    table = np.column_stack([case["boxes"], groups(case), case["is_object"]]).tobytes()
    scene = table, dtype, case["iou_threshold"], conventions["pixel_offset"], conventions["eps"]
    found = _find(*scene, ">=")
    strictness_matters = found.on_threshold or case["iou_threshold"] == 0
    return _find(*scene, conventions["iou_cmp"]) if strictness_matters else found


# A scene is judged under many conventions that differ only in what comes after the overlaps.
@lru_cache(maxsize=32)
def _find(
    table: bytes, dtype: Dtype, threshold: float, offset: int, eps: float, iou_cmp: str
) -> Candidates:
    columns = np.frombuffer(table).reshape(-1, 6)
    boxes, group, is_object = Bounded.rows(columns[:, :4], dtype), columns[:, 4], columns[:, 5] == 1
    conventions = {
        "pixel_offset": offset,
        "eps": eps,
        "iou_cmp": iou_cmp,
        "empty_pair": UNSPECIFIED,
    }
    found = find_overlaps(boxes, np.flatnonzero(is_object), group, threshold, conventions)
    wanted = ~is_object[found.second]
    objects, predictions = found.first[wanted], found.second[wanted]
    candidates = [*map(Candidate, objects.tolist(), found.sure[wanted].tolist())]

    if len(rivals := np.flatnonzero(np.bincount(predictions)[predictions] > 1)):
        pair = boxes[predictions[rivals]].columns(), boxes[objects[rivals]].columns()
        highest, lowest = legal_iou(*pair, conventions)
        legal = highest.interval() | lowest.interval()
        shared = reference.intersection_area(*pair, offset).value
        union = reference.union_area(*pair, offset).value
        exact = every_formula_is_exact(*pair, union, offset) & (union > 0)
        for i, index in enumerate(rivals):
            areas = (shared[i], union[i]) if exact[i] else None
            candidates[index] = candidates[index]._replace(
                low=legal.low[i], high=legal.high[i], exact=areas
            )

    of = defaultdict(list)
    for row, candidate in zip(predictions.tolist(), candidates, strict=True):
        of[row].append(candidate)
    return Candidates(dict(of), found.on_threshold)

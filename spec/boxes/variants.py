"""GIoU, DIoU and CIoU of every box of one set with every box of another."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from detspec.reference import box_variants as reference
from detspec.reference.boxes import Box
from detspec.reference.numbers import Real
from detspec.spec.boxes import iou, scenes
from detspec.spec.boxes.limits import sides
from detspec.spec.boxes.motifs import Corners
from detspec.spec.core.axes import Conventions
from detspec.spec.core.bounded import SAFETY, Bounded
from detspec.spec.core.domain import Case, Space
from detspec.spec.core.dtypes import Array, Dtype
from detspec.spec.core.operation import Operation
from detspec.spec.core.verdicts import Rule, Trial, Verdict, judge_values, tags

EPS = replace(
    iou.EPS,
    values={
        eps: f"up to {eps:g} is added to each divisor" if eps else "nothing is added to a divisor"
        for eps in iou.EPS.values
    },
    number=(float, "up to this much is added to each divisor"),
)
HARD_CASES = ("identical boxes", "disjoint boxes", "partial overlap")


def up_to(eps: float, dtype: Dtype) -> Real:
    """Anything up to `eps`, chosen anew in each divisor: libraries differ in where they add it."""
    return Bounded(0, eps / SAFETY, dtype) if eps else 0


def coordinates(boxes: Array, dtype: Dtype, eps: float) -> list[Bounded]:
    """A side is a divisor too, in CIoU's w / h, and some libraries keep its eps for the area."""
    rounded = Bounded.rows(boxes, dtype)
    # In a 16-bit format, one rounding of the result outweighs that.
    return Bounded(boxes, rounded.error + (0 if dtype.is_coarse else eps / SAFETY), dtype).columns()


def within_one(alpha: Bounded) -> Bounded:
    """CIoU's alpha is 0/0 for identical boxes, but wherever it is a number it lies in [0, 1]."""
    return Bounded(alpha.value.clip(0, 1), np.fmin(alpha.error, 1), alpha.dtype)


def _both_without_area(a: Array, b: Array) -> Array:
    return np.asarray((sides(a) == 0).any(axis=-1) & (sides(b) == 0).any(axis=-1))


def _or_either_a_point(a: Array, b: Array) -> Array:
    points = (sides(a) == 0).all(axis=-1) | (sides(b) == 0).all(axis=-1)
    return np.asarray(_both_without_area(a, b) | points)


@dataclass(frozen=True)
class Variant:
    operation: str
    name: str
    formula: str
    exact: reference.Similarity
    bounded: Callable[[Box, Box, Real], Real]
    undefined: Callable[[Array, Array], Array] = _both_without_area
    """The pairs for which the formula has a 0/0. Any answer is legal for those."""

    def of(self, a: Array, b: Array, dtype: Dtype, eps: float) -> Bounded:
        first, second = (coordinates(boxes, dtype, eps) for boxes in (a, b))
        result = self.bounded(first, second, up_to(eps, dtype))
        return Bounded(result.value, np.where(self.undefined(a, b), np.inf, result.error), dtype)


GIOU = Variant(
    "generalized_box_iou",
    "GIoU",
    "IoU - (|C| - |A u B|) / |C|, where C is the smallest box around A and B",
    reference.giou,
    reference.giou,
)
DIOU = Variant(
    "distance_box_iou",
    "DIoU",
    "IoU - d^2 / c^2, where d is the distance between the centres "
    "and c the diagonal of the smallest box around both",
    reference.diou,
    reference.diou,
)
CIOU = Variant(
    "complete_box_iou",
    "CIoU",
    "DIoU - alpha v, where v = (4 / pi^2) (atan(w1 / h1) - atan(w2 / h2))^2 "
    "and alpha = v / (1 - IoU + v)",
    reference.ciou,
    lambda a, b, eps: reference.ciou(a, b, eps, treat=within_one),
    _or_either_a_point,
)


def arrangements(a: Array, b: Array) -> frozenset[str]:
    gaps = np.maximum(a[..., :2], b[..., :2]) - np.minimum(a[..., 2:], b[..., 2:])
    same = (a == b).all(axis=-1)
    return tags(
        identical_boxes=same.any(),
        disjoint_boxes=(gaps > 0).any(),
        partial_overlap=((gaps < 0).all(axis=-1) & ~same).any(),
    )


def probe_pairs(space: Space) -> Iterator[tuple[list[Corners], list[Corners]]]:
    """An ordinary scene, then the smallest boxes, on which an eps shows most."""
    unit, tiny = scenes.plain_placement(space), scenes.plain_placement(space, -12)
    first: list[Corners] = [(0, 0, 4, 2), (1, 1, 5, 6), (6, 0, 9, 3)]
    second: list[Corners] = [(1, 1, 3, 4), (2, 0, 9, 3), (0, 4, 2, 8)]
    yield [*map(unit.of, first)], [*map(unit.of, second)]
    first = [(0, 0, 1, 1), (0, 0, 1, 1), (0, 0, 2, 1), (0, 0, 16, 16), (0, 0, 12, 8)]
    second = [(0, 0, 1, 1), (1, 1, 2, 2), (0, 0, 1, 2), (0, 0, 16, 16), (4, 2, 16, 16)]
    yield [*map(tiny.of, first)], [*map(tiny.of, second)]


def _probes(space: Space) -> Iterator[Case]:
    for first, second in probe_pairs(space):
        yield iou.two_sets(first, [*second, first[0], first[1]], space)


def _operation(variant: Variant) -> Operation:
    rule = Rule("is-iou-less-the-penalty", f"Each entry is the {variant.name} of its two boxes.")

    def judge(trial: Trial, conventions: Conventions) -> Verdict:
        rows, columns = trial.case["boxes1"][:, None], trial.case["boxes2"][None]
        return judge_values(
            rule,
            trial.output,
            variant.of(rows, columns, trial.no_finer_than(trial.output), conventions["eps"]),
            lambda row, column: f"The {variant.name} of boxes1[{row}] and boxes2[{column}]",
            resolution=np.where(variant.undefined(rows, columns), np.inf, 0.5),  # of -1 to 1
            reached=arrangements(rows, columns),
        )

    return replace(
        iou.BOX_IOU,
        name=variant.operation,
        summary=f"The {variant.name} of every box of one set with every box of another.",
        formula=f"{variant.name} = {variant.formula}",
        axes=(EPS,),
        rules=(rule,),
        probes=_probes,
        judge=judge,
        answer=lambda case, _: reference.pairwise(variant.exact, case["boxes1"], case["boxes2"]),
        hard_cases=HARD_CASES,
    )


OPERATIONS = tuple(map(_operation, (GIOU, DIOU, CIOU)))

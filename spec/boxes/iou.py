"""Pairwise intersection over union."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from detspec.reference import boxes as reference
from detspec.spec.boxes import scenes
from detspec.spec.boxes.limits import box_count_limits, geometry_limits, sides
from detspec.spec.boxes.motifs import Corners
from detspec.spec.core.axes import UNSPECIFIED, Axis, Conventions
from detspec.spec.core.bounded import Bounded, Interval
from detspec.spec.core.domain import Case, Space
from detspec.spec.core.dtypes import Array
from detspec.spec.core.fields import Field
from detspec.spec.core.operation import Operation
from detspec.spec.core.outputs import array_of
from detspec.spec.core.source import RandomSource, Source
from detspec.spec.core.verdicts import Failure, Rule, Trial, Verdict, judge_values, tags


def _effect_of_eps(eps: float, space: Space) -> str:
    side = scenes.smallest_side(space)
    value = side**2 / (side**2 + eps)
    return f"a box of side {side:g} may have IoU {value:.7g} with itself" if eps else ""


PIXEL_OFFSET = Axis("pixel_offset", {0: "width = x2 - x1", 1: "width = x2 - x1 + 1"})
EPS = Axis(
    "eps",
    {
        0: "nothing is added to the union",
        1e-9: "up to 1e-9 is added to the union",
        1e-7: "up to 1e-7 is added to the union",
        1e-6: "up to 1e-6 is added to the union",
    },
    upper_bound=True,
    number=(float, "up to this much is added to the union"),
    effect=_effect_of_eps,
)
EMPTY_PAIR = Axis(
    "empty_pair",
    {
        0: "two boxes without area have IoU 0",
        "nan": "two boxes without area have IoU NaN",
        1: "two boxes without area have IoU 1",
        UNSPECIFIED: "two boxes without area have no one IoU",
    },
)

IS_RATIO = Rule("is-intersection-over-union", "Each entry is the shared area over the joint area.")
EMPTY_IS_CONSISTENT = Rule("empty-pairs-follow-the-convention", "0/0 gives the declared value.")


def legal_iou(a: reference.Box, b: reference.Box, conventions: Conventions) -> tuple[Any, Any]:
    """The IoU without eps, and with the largest that is allowed: any value between is legal."""
    plain = reference.iou(a, b, conventions["pixel_offset"])
    eps = conventions["eps"]
    return plain, reference.iou(a, b, conventions["pixel_offset"], eps) if eps else plain


def is_empty(corners: Array, conventions: Conventions) -> Array:
    return np.asarray((sides(corners) + conventions["pixel_offset"] == 0).any(axis=-1))


def judge(trial: Trial, conventions: Conventions) -> Verdict:
    boxes1, boxes2, actual = trial.case["boxes1"], trial.case["boxes2"], trial.output
    dtype = trial.no_finer_than(actual)
    rows = Bounded.rows(boxes1[:, None], dtype).columns()
    columns = Bounded.rows(boxes2[None], dtype).columns()
    expected, lowest = legal_iou(rows, columns, conventions)
    legal: Interval = expected.interval() | lowest.interval()
    empty = is_empty(boxes1, conventions)[:, None] & is_empty(boxes2, conventions)
    if empty.any() and (value := conventions["empty_pair"]) != UNSPECIFIED:
        right = np.isnan(actual) if value == "nan" else abs(actual - value) <= 4 * dtype.unit
        for row, column in np.argwhere(empty & ~right)[:1]:
            entry = f"actual[{row}, {column}]"
            message = f"boxes1[{row}] and boxes2[{column}] have no area, so their IoU is {value} "
            message += f"by convention, but the function returned {actual[row, column]}."
            check = f"np.isnan({entry})" if value == "nan" else f"np.isclose({entry}, {value})"
            return Verdict(Failure(EMPTY_IS_CONSISTENT, message, check))
    reached = tags(
        identical_boxes=(expected.value == 1).any(),
        partial_overlap=((expected.value > 0) & (expected.value < 1)).any(),
        two_boxes_without_area=empty.any(),
    )
    return judge_values(
        IS_RATIO,
        actual,
        expected,
        lambda row, column: f"The IoU of boxes1[{row}] and boxes2[{column}]",
        legal=legal,
        resolution=np.where(empty, np.inf, 0.25),  # 0/0 is unspecified, not undecided
        reached=reached,
    )


def two_sets(boxes1: list[Corners], boxes2: list[Corners], space: Space) -> Case:
    return {
        "boxes1": scenes.filled(scenes.as_corners(boxes1), space),
        "boxes2": scenes.filled(scenes.as_corners(boxes2), space),
    }


def probes(space: Space) -> Iterator[Case]:
    unit, tiny = scenes.plain_placement(space), scenes.plain_placement(space, -12)
    ordinary: list[Corners] = [(0, 0, 4, 2), (1, 1, 5, 6), (2, 0, 9, 3)]
    for place, first, second in (
        (unit, ordinary[:2], ordinary),
        (tiny, [(0, 0, 1, 1), (0, 0, 16, 16)], [(0, 0, 1, 1), (0, 0, 16, 16)]),
        (unit, [(0, 0, 0, 0), (1, 1, 1, 3)], [(0, 0, 0, 0), (2, 2, 4, 2)]),
    ):
        yield two_sets([*map(place.of, first)], [*map(place.of, second)], space)


def build(source: Source, space: Space) -> Case:
    shared = scenes.placement(source, space)

    def dealt(source: Source) -> list[tuple[Corners, int]]:
        """Deal a motif's boxes to the two sets in turn; some go to both."""
        boxes = scenes.placed_motif(source, space, 0.5, shared)
        start = source.below(2)
        return [(box, 2 if source.chance(0.2) else i % 2) for i, box in enumerate(boxes, start)]

    motifs = source.several(dealt, 0 if source.chance(0.05) else 1, 4, more=0.45)
    items = [item for motif in motifs for item in motif]
    return two_sets(
        [box for box, side in items if side != 1], [box for box, side in items if side], space
    )


def build_large(source: RandomSource, space: Space) -> Iterator[Case]:
    for count in space.large_counts("boxes"):
        boxes = source.choice(scenes.CROWDS)(source, space, count, 0.5)
        few = boxes[-space.count("boxes", 100_000 // max(count, 1)) :]
        yield {"boxes1": boxes, "boxes2": few}
        yield {"boxes1": few, "boxes2": boxes}


def answer(case: Case, conventions: Conventions) -> Any:
    empty = conventions["empty_pair"]
    return reference.box_iou(
        case["boxes1"],
        case["boxes2"],
        pixel_offset=conventions["pixel_offset"],
        empty_pair={"nan": np.nan, UNSPECIFIED: 0}.get(empty, empty),
    )


BOX_IOU = Operation(
    name="box_iou",
    summary="The IoU of every box of one set with every box of another.",
    formula="IoU(A, B) = |A n B| / (|A| + |B| - |A n B|)",
    fields=(Field("boxes1", ("rows", 4), "corners"), Field("boxes2", ("columns", 4), "corners")),
    returns=array_of("an (N, M) matrix", lambda case: (len(case["boxes1"]), len(case["boxes2"]))),
    axes=(PIXEL_OFFSET, EPS, EMPTY_PAIR),
    rules=(IS_RATIO, EMPTY_IS_CONSISTENT),
    limits=(
        *box_count_limits("boxes1", "boxes2"),
        *geometry_limits(lambda case: np.concatenate([case["boxes1"], case["boxes2"]])),
    ),
    probes=probes,
    build=build,
    build_large=build_large,
    judge=judge,
    answer=answer,
    hard_cases=("identical boxes", "partial overlap", "two boxes without area"),
)

OPERATIONS = (BOX_IOU,)

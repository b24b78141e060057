"""YOLOv2's choice of anchors: k-means on the objects' sizes, with 1 - IoU as the distance.

Where the rounds end depends on the start and on ties, and they need not end at all. So one round
is judged, and its means by the function's own clusters.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from detspec.reference import anchors as reference
from detspec.spec.boxes.iou import EPS
from detspec.spec.core.axes import Conventions
from detspec.spec.core.bounded import Bounded
from detspec.spec.core.domain import Case, Space, count_limits
from detspec.spec.core.dtypes import Array
from detspec.spec.core.fields import Field
from detspec.spec.core.operation import Operation
from detspec.spec.core.outputs import Returns, read_array
from detspec.spec.core.source import RandomSource, Source
from detspec.spec.core.verdicts import Failure, Rule, Trial, Verdict, judge_values, tags

JOINS_THE_NEAREST = Rule(
    "sizes-join-the-anchor-they-overlap-most",
    "Each size goes to an anchor with which, laid on one corner, it has the highest IoU.",
)
MOVES_TO_THE_MEAN = Rule(
    "anchors-move-to-their-mean", "An anchor that has any sizes becomes their mean."
)

# An eps in the union shows only where it breaks a near tie, so any legal one is always allowed.
_LARGEST_EPS = max(map(float, EPS.values))


def read_clusters(output: Any, sizes: int, anchors: int) -> tuple[Array, Array]:
    nearest, means = output
    return read_array(nearest, (sizes,)), read_array(means, (anchors, 2))


def judge(trial: Trial, conventions: Conventions) -> Verdict:
    (nearest, means), case = trial.output, trial.case
    dtype = trial.no_finer_than(means)
    sizes = Bounded.rounded(case["sizes"][:, None], dtype).columns()
    anchors = Bounded.rounded(case["anchors"], dtype).columns()
    ious = reference.shape_iou(sizes, anchors)
    legal = ious.interval() | reference.shape_iou(sizes, anchors, _LARGEST_EPS).interval()
    possible = legal.high >= legal.low.max(axis=1, keepdims=True)
    members = nearest[:, None] == np.arange(len(means))
    for row in np.flatnonzero(~(members & possible).any(axis=1))[:1]:
        best = np.flatnonzero(possible[row]).tolist()
        message = f"Size {row} has the IoUs {ious.value[row].round(7).tolist()}, so its anchor is "
        message += f"{' or '.join(map(str, best))}, but the function returned {nearest[row]:g}."
        return Verdict(Failure(JOINS_THE_NEAREST, message, f"actual[0][{row}] in {best}"))

    # The mean of no sizes is 0/0, which leaves that anchor open.
    counts = members.sum(axis=0)[:, None]
    totals = Bounded.rounded(members.T[:, None] * case["sizes"].T, dtype).total()[..., 0]
    expected = totals / Bounded.rounded(counts, dtype)
    verdict = judge_values(
        MOVES_TO_THE_MEAN,
        means,
        expected,
        lambda row, column: f"The mean {('width', 'height')[column]} of cluster {row}",
        legal=expected.interval(floor=0),
        source="actual[1]",
        resolution=np.where(counts == 0, np.inf, expected.value / 2),
        reached=tags(
            an_anchor_without_sizes=(counts == 0).any(),
            a_size_between_two_anchors=(possible.sum(axis=1) > 1).any(),
        ),
    )
    if verdict.failure:
        check = f"actual[0].tolist() != {nearest.tolist()} or {verdict.failure.check}"
        return Verdict(replace(verdict.failure, check=check))
    return verdict


def _case(sizes: Any, anchors: Any, space: Space) -> Case:
    def fitted(rows: Any, name: str) -> Array:
        rows = rows if space.dtype.is_float else np.ceil(rows)
        return np.resize(rows, (space.count(name, len(rows)), 2))

    return {"sizes": fitted(sizes, "sizes"), "anchors": fitted(anchors, "anchors")}


def probes(space: Space) -> Iterator[Case]:
    sizes = [(2, 3), (10, 10), (1, 2), (20, 12), (4, 1)]
    yield _case(sizes, [(3, 3), (20, 20), (8, 1)], space)


def build(source: Source, space: Space) -> Case:
    unit = source.choice((1, 1, 8, 64, 2**-5 if space.dtype.is_float else 1))
    whole = source.chance(0.5)

    def size(source: Source) -> list[float]:
        return [unit * (source.integer(1, 8) if whole else 2 ** source.real(0, 4)) for _ in "wh"]

    sizes, anchors = source.several(size, 1, 12, more=0.8), source.several(size, 1, 5, more=0.65)
    return _case(sizes, anchors, space)


def build_large(source: RandomSource, space: Space) -> Iterator[Case]:
    for count in space.large_counts("sizes"):
        rng, most = source.bulk(), space["max_anchors"]
        sizes = np.exp(rng.uniform(2, 6, (count + most, 1)) + rng.normal(0, 0.3, (count + most, 2)))
        yield _case(sizes[:count], sizes[count:], space)


CLUSTER_ANCHORS = Operation(
    name="cluster_anchors",
    summary="One round of YOLOv2's k-means, on sizes and anchors given as (width, height).",
    formula="d = 1 - IoU; each size joins its nearest anchor, which moves to their mean",
    fields=(
        Field("sizes", ("sizes", 2), least=2**-10),
        Field("anchors", ("anchors", 2), type="real", least=2**-10),
    ),
    returns=Returns(
        "(each size's anchor, the moved anchors)",
        read_clusters,
        lambda case: {"sizes": len(case["sizes"]), "anchors": len(case["anchors"])},
    ),
    rules=(JOINS_THE_NEAREST, MOVES_TO_THE_MEAN),
    limits=(
        *count_limits("sizes", lambda case: [len(case["sizes"])], 1, 3000),
        *count_limits("anchors", lambda case: [len(case["anchors"])], 1, 9),
    ),
    probes=probes,
    build=build,
    build_large=build_large,
    judge=judge,
    answer=lambda case, conventions: reference.cluster_anchors(**case),
    hard_cases=("an anchor without sizes", "a size between two anchors"),
)

OPERATIONS = (CLUSTER_ANCHORS,)

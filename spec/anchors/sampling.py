"""Choosing the anchors that a loss is taken over. Any legal choice passes."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from detspec.reference import anchors as reference
from detspec.spec.core import fields
from detspec.spec.core.axes import Axis, Conventions
from detspec.spec.core.bounded import Bounded
from detspec.spec.core.domain import Case, Limit, Space, count_limits
from detspec.spec.core.dtypes import FLOAT32, FLOATS, Array
from detspec.spec.core.fields import Field
from detspec.spec.core.operation import Operation
from detspec.spec.core.outputs import Returns, as_array, read_indices
from detspec.spec.core.source import RandomSource, Source
from detspec.spec.core.verdicts import Failure, Rule, Trial, Verdict, tags

QUOTA = Axis(
    "quota",
    {
        "floor": "batch_size x positive_fraction is rounded down",
        "nearest": "batch_size x positive_fraction is rounded to the nearest number",
    },
)
MIN_POSITIVES = Axis(
    "min_positives",
    {0: "an image without positives gets no negatives", 1: "every image counts one positive"},
)

FROM_THEIR_GROUP = Rule(
    "anchors-come-from-their-group",
    "Positives have a label of 1 or more and negatives the label 0. None is taken twice.",
)
FILLS_THE_BATCH = Rule(
    "positives-are-capped-and-negatives-fill",
    "Positives take up to their share of the batch, and negatives whatever that leaves.",
)
KEEPS_THE_RATIO = Rule(
    "negatives-keep-their-ratio",
    "There are as many negatives as the ratio asks for, or all of them if there are fewer.",
)
HARDEST_FIRST = Rule("hardest-negatives-are-taken", "No negative left out has a higher loss.")


def read_selection(output: Any) -> list[int]:
    array = as_array(output)
    return read_indices(np.flatnonzero(array) if array.dtype == bool and array.ndim == 1 else array)


def read_sample(output: Any) -> tuple[list[int], list[int]]:
    positives, negatives = output
    return read_selection(positives), read_selection(negatives)


def _outsider(taken: list[int], members: Array, group: str, name: str) -> Failure | None:
    """`name` is the standalone test's expression for `taken`."""
    left = set(np.flatnonzero(members).tolist())
    for anchor in taken:
        if anchor not in left:
            twice = 0 <= anchor < len(members) and bool(members[anchor])
            wrong = "twice" if twice else "although it is not one"
            message = f"Anchor {anchor} is among the {group} {wrong}."
            return Failure(FROM_THEIR_GROUP, message, f"{name}.count({anchor}) <= {int(twice)}")
        left.remove(anchor)
    return None


def _quotas(case: Case, conventions: Conventions) -> set[int]:
    fraction, nearest = case["positive_fraction"], conventions["quota"] == "nearest"
    share = case["batch_size"] * fraction
    if not nearest and (64.0 * fraction).is_integer():  # the product is exact in every format
        return {math.floor(share)}
    near = Bounded.rounded(np.array(share), FLOAT32).interval(floor=0)
    return {math.floor(end + nearest / 2) for end in (near.low, near.high)}


def judge_sample(trial: Trial, conventions: Conventions) -> Verdict:
    (positives, negatives), labels = trial.output, trial.case["labels"]
    if failure := (
        _outsider(positives, labels > 0, "positives", "actual[0]")
        or _outsider(negatives, labels == 0, "negatives", "actual[1]")
    ):
        return Verdict(failure)
    batch, quotas = trial.case["batch_size"], _quotas(trial.case, conventions)
    offered, background = int((labels > 0).sum()), int((labels == 0).sum())
    counts = sorted({min(offered, quota) for quota in quotas})
    legal = [(count, min(background, batch - count)) for count in counts]
    if (len(positives), len(negatives)) not in legal:
        message = f"Of {offered} positives and {background} negatives, a batch of {batch} takes "
        message += ", or ".join(f"{some} and {others}" for some, others in legal)
        message += f", but the function took {len(positives)} and {len(negatives)}."
        return Verdict(Failure(FILLS_THE_BATCH, message, f"tuple(map(len, actual)) in {legal}"))
    reached = tags(
        too_many_positives=offered > max(quotas),
        too_few_positives=offered < min(quotas) and background >= batch,
        too_few_negatives=sum(legal[0]) < batch,
        ignored_anchors=(labels < 0).any(),
    )
    return Verdict(undecided=len(legal) > 1, reached=reached)


def _lacks_negatives(case: Case) -> bool:
    labels = case["labels"]
    return bool(case["negatives_per_positive"] * (labels > 0).sum() > (labels == 0).sum())


def judge_mining(trial: Trial, conventions: Conventions) -> Verdict:
    taken, losses, background = trial.output, trial.case["losses"], trial.case["labels"] == 0
    if failure := _outsider(taken, background, "negatives", "actual"):
        return Verdict(failure)
    positives, ratio = int((~background).sum()), trial.case["negatives_per_positive"]
    wanted = min(ratio * (positives or conventions["min_positives"]), int(background.sum()))
    if len(taken) != wanted:
        message = f"With {positives} positives, {background.sum()} negatives and a ratio of {ratio}"
        message += f", {wanted} are mined, but the function took {len(taken)}."
        return Verdict(Failure(KEEPS_THE_RATIO, message, f"len(actual) == {wanted}"))
    left = np.setdiff1d(np.flatnonzero(background), taken)
    margin = np.inf
    if taken and len(left):
        easy, hard = taken[losses[taken].argmin()], left[losses[left].argmax()]
        if (margin := losses[easy] - losses[hard]) < 0:
            message = f"Anchor {easy} is taken with loss {losses[easy]:.9g}, "
            message += f"but anchor {hard} is left out with loss {losses[hard]:.9g}."
            check = f"{hard} in actual or {easy} not in actual"
            return Verdict(Failure(HARDEST_FIRST, message, check))
    reached = tags(
        tied_losses_at_the_cut=margin == 0,
        no_positives=positives == 0,
        too_few_negatives=_lacks_negatives(trial.case),
    )
    return Verdict(reached=reached)


def _padded(values: Any, space: Space) -> Array:
    """Cut, or filled with zeros, to a count of anchors that the domain allows."""
    count = space.count("anchors", len(values))
    return np.pad(np.array(values, np.float64), (0, count))[:count]


def _sample_case(labels: Any, batch: int, fraction: float, space: Space) -> Case:
    return {"labels": _padded(labels, space), "batch_size": batch, "positive_fraction": fraction}


def sample_probes(space: Space) -> Iterator[Case]:
    yield _sample_case([0, 1, 0, 0, 2, 0, -1, 0, 1, 0, 0, 0], 8, 0.25, space)
    yield _sample_case([1, 1, 1, 0, 0, 0, 0, 0, 0], 7, 0.25, space)


def build_sample(source: Source, space: Space) -> Case:
    kinds = source.choice(((0, 0, 0, 1, -1), (0, 1, 2, 80), (0,) * 7 + (1,), (1, -1), (0, -1)))
    labels = [source.choice(kinds) for _ in range(source.integer(0, 20))]
    fraction = source.choice((0.25, 0.25, 0.5, 0.75, 0, 1, source.real(0, 1)))
    return _sample_case(labels, source.choice((4, 8, source.integer(1, 16), 256)), fraction, space)


def _crowded_labels(source: RandomSource, space: Space, lowest: int) -> Iterator[Array]:
    for count in space.large_counts("anchors"):
        rng, share = source.bulk(), source.choice((0.01, 0.05, 0.2))
        yield np.where(rng.random(count) < share, rng.integers(lowest, 81, count), 0)


def large_samples(source: RandomSource, space: Space) -> Iterator[Case]:
    for labels in _crowded_labels(source, space, lowest=-40):
        for batch, fraction in ((256, 0.5), (512, 0.25)):
            yield _sample_case(np.maximum(labels, -1), batch, fraction, space)
        # Negatives are as rare as positives, so a search through a part finds too few.
        ignored = source.bulk().random(len(labels)) < 0.97
        yield _sample_case(np.where(ignored, -1, np.maximum(labels, 0)), 16, 0.5, space)


def _mining_case(losses: Any, labels: Any, ratio: int, space: Space) -> Case:
    labels = _padded(labels, space)
    if not space["scarce_negatives"]:
        labels[np.flatnonzero(labels)[len(labels) // (ratio + 1) :]] = 0
    return {"losses": _padded(losses, space), "labels": labels, "negatives_per_positive": ratio}


def mining_probes(space: Space) -> Iterator[Case]:
    yield _mining_case([0.5, 4, 2, 0.25, 3, 1, 1.5], [0, 1, 0, 0, 0, 0, 0], 3, space)
    yield _mining_case([0.5, 4, 2, 0.25, 3], [0] * 5, 3, space)


def build_mining(source: Source, space: Space) -> Case:
    kinds = source.choice(((0, 0, 0, 0, 0, 1), (0,) * 11 + (80,), (0, 0, 1, 2)))
    rough = source.chance(0.5)
    # What parts equal losses, so little that a narrower format would tie them again.
    step = source.choice((0, 0, 2.0 ** (4 - space.dtype.bits)))

    def anchor(source: Source) -> tuple[float, int]:
        loss = source.integer(0, 4) / 2 + step * source.below(4) if rough else source.real(0, 12)
        return loss, source.choice(kinds)

    anchors = [source.group(anchor) for _ in range(source.integer(0, 20))]
    losses, labels = ([one[part] for one in anchors] for part in (0, 1))
    return _mining_case(losses, labels, source.choice((3, 3, 1, 2, 5)), space)


def large_mining(source: RandomSource, space: Space) -> Iterator[Case]:
    for labels in _crowded_labels(source, space, lowest=1):
        yield _mining_case(source.bulk().exponential(1, len(labels)), labels, 3, space)


_COUNTS = count_limits("anchors", lambda case: [len(case["labels"])], 0, 20_000)

SAMPLE_ANCHORS = Operation(
    name="sample_anchors",
    summary="A batch of positives (label 1 or more) and negatives (0), and none ignored (-1).",
    formula="positives = min(all positives, floor(batch_size x positive_fraction)); "
    "negatives = min(all negatives, batch_size - positives)",
    fields=(
        Field("labels", ("anchors",), least=-1),
        fields.integer("batch_size", least=1),
        fields.threshold("positive_fraction"),
    ),
    returns=Returns(
        "(positives, negatives), each as indices or a bool mask", read_sample, lambda case: {}
    ),
    axes=(QUOTA,),
    rules=(FROM_THEIR_GROUP, FILLS_THE_BATCH),
    limits=_COUNTS,
    dtypes=("int64", "int32", "int16", "int8", "float32"),
    precondition=lambda case: not (case["labels"] % 1).any(),
    probes=sample_probes,
    build=build_sample,
    build_large=large_samples,
    judge=judge_sample,
    answer=lambda case, conventions: reference.sample_anchors(**case, **conventions),
    hard_cases=("too many positives", "too few positives", "too few negatives", "ignored anchors"),
)

HARD_NEGATIVES = Operation(
    name="hard_negatives",
    summary="SSD's mining: the background anchors (label 0) with the highest losses.",
    formula="The min(all negatives, negatives_per_positive x positives) highest losses",
    fields=(
        Field("losses", ("anchors",), "scores", least=0),
        Field("labels", ("anchors",), type="integer", least=0),
        fields.integer("negatives_per_positive", least=1),
    ),
    returns=Returns("the negatives, as indices or a bool mask", read_selection, lambda case: {}),
    axes=(MIN_POSITIVES,),
    rules=(FROM_THEIR_GROUP, KEEPS_THE_RATIO, HARDEST_FIRST),
    limits=(
        *_COUNTS,
        Limit(
            "scarce_negatives",
            True,
            "whether the ratio may ask for more negatives than there are",
            _lacks_negatives,
            narrower=(False,),
        ),
    ),
    dtypes=FLOATS,
    probes=mining_probes,
    build=build_mining,
    build_large=large_mining,
    judge=judge_mining,
    answer=lambda case, conventions: reference.hard_negatives(**case, **conventions),
    hard_cases=("tied losses at the cut", "no positives", "too few negatives"),
)

OPERATIONS = (SAMPLE_ANCHORS, HARD_NEGATIVES)

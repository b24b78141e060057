"""Matching anchors to objects: two thresholds, and the rule that gives an object its best anchor.

The judge works out every label that each anchor may have, so no order of ties is preferred.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from detspec.reference import anchors as reference
from detspec.reference.anchors import BACKGROUND, IGNORED
from detspec.spec.core import fields
from detspec.spec.core.axes import Axis, Conventions
from detspec.spec.core.domain import Case, Limit, Space, count_limits
from detspec.spec.core.dtypes import FLOATS, Array
from detspec.spec.core.fields import Field
from detspec.spec.core.operation import Operation
from detspec.spec.core.outputs import array_of
from detspec.spec.core.source import RandomSource, Source
from detspec.spec.core.switches import switch
from detspec.spec.core.verdicts import Failure, Rule, Trial, Verdict, tags

AXES = (
    Axis(
        "high_cmp",
        {
            ">=": "an IoU equal to the high threshold is positive",
            ">": "an IoU equal to the high threshold is not positive",
        },
    ),
    Axis(
        "low_cmp",
        {
            "<": "an IoU equal to the low threshold is not background",
            "<=": "an IoU equal to the low threshold is background",
        },
    ),
    Axis(
        "rescue",
        {
            "all_ties": "every anchor that is best for some object turns positive",
            "one": "one best anchor of each object turns positive",
            "none": "only the thresholds count",
        },
    ),
    Axis(
        "rescue_target",
        {
            "own_best": "a rescued anchor goes to the object that it overlaps most",
            "rescuer": "a rescued anchor goes to the object that rescued it",
        },
    ),
    Axis(
        "rescue_floor",
        {
            "one_anchor": "an object that overlaps no anchor still takes one",
            "overlap": "an object that overlaps no anchor takes none",
            "every_anchor": "an object that overlaps no anchor makes every anchor positive",
        },
        deviations=("every_anchor",),
    ),
)

BY_THRESHOLDS = Rule(
    "thresholds-decide-the-rest",
    "Unless it is rescued, an anchor goes to its best object from the high threshold up, "
    "is background (-1) below the low one, and is ignored (-2) between.",
)
RESCUES = Rule("best-anchors-are-positive", "An object's best anchor is positive at any IoU.")

_COMPARISONS = {">=": np.greater_equal, ">": np.greater, "<": np.less, "<=": np.less_equal}


def _outcomes(
    trial: Trial, conventions: Conventions, best: Array, end: str, usual: str
) -> tuple[Array, Array]:
    """Whether each anchor may pass the high or low threshold, and whether it may fail it."""
    threshold = trial.case[f"{end}_threshold"]
    # Libraries compare with the threshold itself, or with what their dtype makes of it.
    thresholds = np.array([[threshold], trial.dtype.round([threshold])])
    comparison = conventions[f"{end}_cmp"] if (best == thresholds).any() else usual
    passes = _COMPARISONS[comparison](best, thresholds)
    return passes.any(axis=0), ~passes.all(axis=0)


def _claims(ious: Array, conventions: Conventions) -> tuple[Array, Array]:
    """By object: the anchors that it rescues, and the anchors of which it rescues any one."""
    best = ious.max(axis=1, keepdims=True, initial=0)
    kinds = np.full(best.shape, conventions["rescue"], object)
    if conventions["rescue"] != "none" and (best == 0).any():
        kinds[best == 0] = conventions["rescue_floor"]
    takes_all = (kinds == "all_ties") | (kinds == "every_anchor")
    takes_one = (kinds == "one") | (kinds == "one_anchor")
    return (ious == best) & takes_all, (ious == best) & takes_one


def _wrong_label(trial: Trial, anchor: int, legal: Array, rescuers: Array) -> Failure:
    labels = (np.flatnonzero(legal) + IGNORED).tolist()
    best = trial.case["ious"][:, anchor].max(initial=0)
    role = f" and is the best for object {rescuers.argmax()}" if rescuers.any() else ""
    message = f"Anchor {anchor} has IoU {best:.9g} at most{role}, so its label is "
    message += f"{' or '.join(map(str, labels))}, "
    message += f"but the function returned {trial.output[anchor]:g}."
    return Failure(RESCUES if role else BY_THRESHOLDS, message, f"actual[{anchor}] in {labels}")


def _wrong_choice(
    actual: Array, choices: Array, rescued: Array, needs_rescue: Array, own_best: bool
) -> Failure | None:
    """Where each object rescues any one of its `choices`: none too few, and none too many."""
    for rescuer in np.flatnonzero(choices.any(axis=1) & ~(choices & rescued).any(axis=1))[:1]:
        best = np.flatnonzero(choices[rescuer]).tolist()
        message = f"Object {rescuer} rescues one of its best anchors, {best}, "
        message += f"but the function labelled them {actual[best].astype(int).tolist()}."
        return Failure(RESCUES, message, f"actual[{best}].tolist() != {actual[best].tolist()}")
    anchors = np.flatnonzero(needs_rescue).tolist()
    rescuers = choices[:, anchors].any(axis=1).sum() if own_best else len(set(actual[anchors]))
    if len(anchors) <= rescuers:
        return None
    message = f"The anchors {anchors} got the labels {actual[anchors].astype(int).tolist()}, which "
    message += f"only a rescue explains, but at most {rescuers} of them can be rescued."
    check = f"actual[{anchors}].tolist() != {actual[anchors].tolist()}"
    return Failure(BY_THRESHOLDS, message, check)


def judge(trial: Trial, conventions: Conventions) -> Verdict:
    ious, actual = trial.case["ious"], trial.output
    best = ious.max(axis=0, initial=-np.inf)
    own = ious == best
    high, not_high = _outcomes(trial, conventions, best, "high", ">=")
    low, not_low = _outcomes(trial, conventions, best, "low", "<")
    sure, choices = _claims(ious, conventions)
    claims = sure | choices
    own_best = not claims.any() or conventions["rescue_target"] == "own_best"

    # A row for each label, from IGNORED up, and a column for each anchor.
    by_thresholds = np.vstack([not_high & not_low, low, own & high]) & ~sure.any(axis=0)
    never = np.zeros((2, len(best)), bool)
    by_rescue = np.vstack([never, own & claims.any(axis=0) if own_best else claims])
    given = actual == np.arange(IGNORED, len(ious))[:, None]
    ordinary, rescued = (by_thresholds & given).any(axis=0), (by_rescue & given).any(axis=0)
    for anchor in np.flatnonzero(~(ordinary | rescued))[:1]:
        legal = (by_thresholds | by_rescue)[:, anchor]
        return Verdict(_wrong_label(trial, anchor, legal, sure[:, anchor]))
    needs_rescue = ~ordinary & ~sure.any(axis=0)
    reached = tags(
        an_IoU_on_a_threshold=np.isin(best, [trial.case[f.name] for f in _THRESHOLDS]).any(),
        tied_best_anchors=(claims.sum(axis=1) > 1).any(),
        a_best_anchor_that_prefers_another_object=(claims & ~own).any(),
        an_object_that_overlaps_no_anchor=_has_stray_object(trial.case),
        no_objects=len(ious) == 0,
    )
    return Verdict(_wrong_choice(actual, choices, rescued, needs_rescue, own_best), reached=reached)


def _has_stray_object(case: Case) -> bool:
    return bool(case["ious"].size and not case["ious"].any(axis=1).all())


def _case(ious: Any, space: Space, high: float = 0.75, low: float = 0.25) -> Case:
    """Padded to the counts that the domain needs. Without a band, `high` is both thresholds."""
    ious = np.array(ious, np.float64)
    objects, anchors = space.count("objects", len(ious)), space.count("anchors", ious.shape[1])
    padded = np.zeros((objects, anchors))
    padded[: len(ious), : ious.shape[1]] = ious[:objects, :anchors]
    if not space["stray_objects"]:
        padded[~padded.any(axis=1), :1] = 0.125
    low = low if space["ignored_band"] else high
    return {"ious": padded, "high_threshold": high, "low_threshold": low}


def probes(space: Space) -> Iterator[Case]:
    yield _case([[0.875, 0.5, 0.125], [0, 0.375, 0.9375]], space)
    for threshold in (0.75, 0.25):
        for step in (0, 2**-7, -(2**-7)):
            yield _case([[1, threshold + step]], space)
    yield _case([[0.125, 0.0625]], space)
    yield _case([[0.125, 0.125, 0.0625]], space)
    yield _case([[0.9375, 0.875], [0.0625, 0.125]], space)
    yield _case([[0, 0, 0]], space)
    yield _case([[0.125, 0.875, 0], [0, 0, 0]], space)


def _thresholds(source: Source) -> tuple[float, float]:
    usual = (0.75, 0.25), (0.5, 0.5), (0.7, 0.3), (0.5, 0.4), (0.5, 0.25), (1, 0)
    if source.chance(0.15):
        high = source.real(0.1, 1)
        return high, source.real(0, high)
    return source.choice(usual)


def build(source: Source, space: Space) -> Case:
    high, low = _thresholds(source)
    anchors = source.integer(0 if source.chance(0.05) else 1, 7)

    def iou(source: Source) -> float:
        kind = source.choice(("none", "none", "round", "any", "weak", "threshold"))
        if kind == "threshold":
            step = source.choice((0, 1, -1)) * 2.0 ** -source.integer(4, space.dtype.bits - 2)
            return min(max(source.choice((high, low)) + step, 0), 1)
        if kind == "round":
            return source.integer(0, 8) / 8
        return source.real(0, {"none": 0, "any": 1, "weak": 2**-10}[kind])

    def row(source: Source) -> list[float]:
        # A small object lies inside many anchors of one shape, with one IoU.
        most = source.choice((1, 1, 1, 1, 0.125, 0.375, 0))
        return [min(iou(source), most) for _ in range(anchors)]

    rows = source.several(row, 0 if source.chance(0.1) else 1, 5, more=0.55)
    return _case(np.reshape(rows, (len(rows), anchors)), space, high, low)


def build_large(source: RandomSource, space: Space) -> Iterator[Case]:
    most_objects, most_anchors = space["max_objects"], space["max_anchors"]
    shapes = [(most_objects, 600), (8, most_anchors), (33, 1025), (129, 65)]
    for shape in shapes:
        rng = source.bulk()
        reach = rng.uniform(0.1, 1, (shape[0], 1))
        # Each object has one best anchor, which is lost if the anchors are taken in parts.
        ious = np.floor(256 * reach * rng.random(shape)) / 256 * (rng.random(shape) < 2 / shape[0])
        ious[np.arange(shape[0]), rng.integers(shape[1], size=shape[0])] = reach[:, 0]
        yield _case(ious, space, *_thresholds(source))


_THRESHOLDS = fields.threshold("high_threshold"), fields.threshold("low_threshold")

MATCH_ANCHORS = Operation(
    name="match_anchors",
    summary="Each anchor's object, from the IoU of every object (row) with every anchor (column).",
    formula="The best object if its IoU >= high, background if < low, otherwise ignored; "
    "then each object's best anchor turns positive.",
    fields=(Field("ious", ("objects", "anchors"), "scores", least=0, most=1), *_THRESHOLDS),
    returns=array_of(
        f"per anchor, an object's index, {BACKGROUND} for background or {IGNORED} for ignored",
        lambda case: case["ious"].shape[1:],
    ),
    axes=AXES,
    rules=(BY_THRESHOLDS, RESCUES),
    limits=(
        *count_limits("objects", lambda case: case["ious"].shape[:1], 0, 300),
        *count_limits("anchors", lambda case: case["ious"].shape[1:], 0, 20_000),
        Limit(
            "ignored_band",
            True,
            "whether the two thresholds may differ",
            lambda case: case["low_threshold"] < case["high_threshold"],
            narrower=(False,),
        ),
        Limit(
            "stray_objects",
            True,
            "whether an object may overlap no anchor",
            _has_stray_object,
            narrower=(False,),
        ),
    ),
    dtypes=FLOATS,
    precondition=lambda case: case["low_threshold"] <= case["high_threshold"],
    probes=probes,
    build=build,
    build_large=build_large,
    judge=judge,
    answer=lambda case, conventions: reference.match_anchors(**case, **conventions),
    hard_cases=(
        "an IoU on a threshold",
        "tied best anchors",
        "a best anchor that prefers another object",
        "an object that overlaps no anchor",
        "no objects",
    ),
    options=(
        switch(
            "allow_low_quality_matches",
            "Whether each object's best anchor is rescued.",
            usual=True,
            rescue="none",
        ),
    ),
)

OPERATIONS = (MATCH_ANCHORS,)

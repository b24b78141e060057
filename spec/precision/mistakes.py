"""Recognised ways to get the mean over a data set wrong: each loses some rows of the scene."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from detspec.spec.core.axes import Conventions
from detspec.spec.core.domain import Case
from detspec.spec.core.dtypes import Array
from detspec.spec.core.operation import Mistake
from detspec.spec.core.verdicts import Failure, Trial, Verdict
from detspec.spec.precision.curves import FOLLOWS_THE_CURVE
from detspec.spec.precision.table import is_scene

type Judge = Callable[[Trial, Conventions], Verdict]


def _on_rows(kept: Callable[[Case], Array], judge: Judge) -> Judge:
    def mistaken(trial: Trial, conventions: Conventions) -> Verdict:
        rows, case = kept(trial.case), trial.case
        case = case | {name: one[rows] for name, one in case.items() if isinstance(one, np.ndarray)}
        if is_scene(case):
            return judge(replace(trial, case=case), conventions)
        # With no object left, a function answers 0, -1 or NaN.
        figures = trial.output.values() if isinstance(trial.output, dict) else [trial.output]
        earned = any(figure > 0 for figure in figures)
        return Verdict(Failure(FOLLOWS_THE_CURVE, "No object is left.") if earned else None)

    return mistaken


def _in_images_with(side: int) -> Callable[[Case], Array]:
    return lambda case: np.isin(case["image"], case["image"][case["is_object"] == side])


def _in_the_last_batch(case: Case) -> Array:
    size = case.get("batch_size", case["images"])
    return np.asarray(case["image"] // size == (case["images"] - 1) // size)


_LOSSES = (
    (
        "Images without objects are skipped.",
        "Count their predictions as misses.",
        _in_images_with(1),
    ),
    (
        "Images without predictions are skipped.",
        "Count their objects as not found.",
        _in_images_with(0),
    ),
    (
        "Label 0 is taken for the background.",
        "Treat it as a class, or declare the domain min_label=1.",
        lambda case: case["labels"] > 0,
    ),
    (
        "Only the last batch counts.",
        "Let update add to what the earlier calls have stored.",
        _in_the_last_batch,
    ),
)


def mistakes_of(judge: Judge) -> tuple[Mistake, ...]:
    return tuple(Mistake(words, fix, judge=_on_rows(kept, judge)) for words, fix, kept in _LOSSES)

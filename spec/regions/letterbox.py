"""Boxes into a letterboxed input, back out of it, and the round trip."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np

from detspec.reference.boxes import clip_box
from detspec.reference.numbers import exact
from detspec.reference.regions import letterboxing as reference
from detspec.reference.regions.letterboxing import Fit
from detspec.spec.core.axes import Axis, Conventions
from detspec.spec.core.bounded import SAFETY, Bounded
from detspec.spec.core.domain import Case
from detspec.spec.core.dtypes import FLOAT32, Array
from detspec.spec.core.operation import Operation
from detspec.spec.core.options import axis_keyword
from detspec.spec.core.outputs import array_of
from detspec.spec.core.switches import switch
from detspec.spec.core.verdicts import Rule, Trial, Verdict, judge_values, tags
from detspec.spec.regions import frames

SIZE_ROUNDING = Axis(
    "size_rounding",
    {
        "nearest": "the resized sides are rounded to the nearest pixel",
        "floor": "the resized sides are rounded down",
        "none": "the resized sides are not rounded",
    },
)
PAD_SPLIT = Axis(
    "pad_split",
    {
        "floor": "half the spare length, p, is rounded down; on whole sides that is round(p - 0.1)",
        "exact": "half the spare length is not rounded",
        "half_even": "half the spare length is rounded to the nearest pixel, a half to even",
        "half_up": "half the spare length is rounded to the nearest pixel, a half up",
        "from_ratio": "the padding is round(p - 0.1), where p is half of what the unrounded side "
        "leaves spare",
    },
)
GAIN = Axis(
    "gain",
    {
        "per_axis": "each direction scales by its own resized side over its original side",
        "ratio": "both directions scale by the one unrounded ratio",
    },
)
INVERSE_GAIN = replace(GAIN, name="inverse_gain")
SCALE_UP = Axis(
    "scale_up", {True: "a small image is enlarged", False: "a small image is only padded"}
)
CLIP = Axis(
    "clip",
    {"size": "coordinates run from 0 to the size", "size-1": "coordinates stop at the size less 1"},
)

FOLLOWS_THE_IMAGE = Rule(
    "follows-the-image", "Each coordinate is multiplied by the gain, then moved by the padding."
)
UNDOES = Rule(
    "undoes-the-letterbox",
    "Each coordinate loses the padding, is divided by the gain, and is clipped to the image.",
)
RETURNS = Rule(
    "round-trip-returns-the-boxes",
    "Boxes that went through the forward step come back as they were, clipped to the image.",
)

_COORDINATES = ("x1", "y1", "x2", "y2")


def _per_coordinate(size: Sequence[Any]) -> Array:
    height, width = size
    return np.array([width, height, width, height], np.float64)


def _drifts(input_side: int, ratio: float, size_rounding: str) -> tuple[float, ...]:
    """How far a resized side can stray before it is rounded: sizes may be worked out in float32."""
    scales_exactly = math.log2(ratio).is_integer()
    if scales_exactly and size_rounding != "nearest":  # there, a half may still go either way
        return (0,)
    slack = SAFETY * FLOAT32.unit * input_side
    return 0, -slack, slack


def _legal_fits(case: Case, conventions: Conventions, gain: Axis) -> Iterator[tuple[Fit, ...]]:
    """Along y and x. There are several where a resized side may round to either neighbour."""
    sizes = case["input_size"], case["image_size"]
    scale_up = reference.resize_ratio(*sizes) <= 1 or conventions["scale_up"]
    ratio = reference.resize_ratio(*sizes, scale_up)
    size, pad, gains = (conventions[axis.name] for axis in (SIZE_ROUNDING, PAD_SPLIT, gain))
    directions = [
        dict.fromkeys(
            reference.fit(input_side, image_side, ratio, size, pad, gains, drift)
            for drift in _drifts(input_side, ratio, size)
        )
        for input_side, image_side in zip(*sizes, strict=True)
    ]
    return itertools.product(*directions)


def _reached(case: Case) -> frozenset[str]:
    ratio = reference.resize_ratio(case["input_size"], case["image_size"])
    resized = [side * ratio for side in case["image_size"]]
    spare = [room - round(side) for room, side in zip(case["input_size"], resized, strict=True)]
    return tags(
        odd_padding=any(length % 2 for length in spare),
        resized_side_on_a_half=any(side % 1 == 0.5 for side in resized),
        enlarged_image=ratio > 1,
        thin_image=max(resized) > 5 * min(resized),
    )


@dataclass(frozen=True)
class _Hashable:
    trial: Trial = field(compare=False)
    content: tuple[object, ...]


@lru_cache(maxsize=128)  # most combinations of conventions agree on any one case
def _judge_fit(rule: Rule, held: _Hashable, fits: tuple[Fit, ...], clip: str | None) -> Verdict:
    case, actual = held.trial.case, held.trial.output
    dtype, (gains, pads) = held.trial.no_finer_than(actual), zip(*fits, strict=True)
    # The padding may be worked out from the input's side, so it carries a rounding of that.
    pad = Bounded(_per_coordinate(pads), dtype.unit * _per_coordinate(case["input_size"]), dtype)
    fit = Fit(Bounded.rounded(_per_coordinate(gains), dtype), pad)
    expected, frame = Bounded.rows(case["boxes"], dtype), "input"
    if rule != UNDOES:
        expected = reference.to_input(expected, fit)
    if clip:
        limits = reference.clip_limit(_per_coordinate(case["image_size"]), clip)
        expected, frame = reference.to_image(expected, fit, Bounded.rounded(limits, dtype)), "image"
    return judge_values(
        rule,
        actual,
        expected,
        lambda box, column: f"In the {frame}, {_COORDINATES[column]} of boxes[{box}]",
        resolution=_per_coordinate(case[f"{frame}_size"]) / 4,
        reached=_reached(case),
    )


def _judge(
    rule: Rule, trial: Trial, legal: Iterable[tuple[Fit, ...]], clip: str | None = None
) -> Verdict:
    """All the boxes must follow one and the same of the legal fits."""
    arrays = (np.asarray(value).tobytes() for value in (*trial.case.values(), trial.output))
    held, failures = _Hashable(trial, (trial.dtype, *arrays)), []
    for fits in legal:
        verdict = _judge_fit(rule, held, fits, clip)
        if verdict.failure is None:
            return verdict
        failures.append(verdict.failure)
    check = " or ".join(dict.fromkeys(failure.check for failure in failures))
    return Verdict(replace(failures[0], check=check))


def judge_letterbox(trial: Trial, conventions: Conventions) -> Verdict:
    return _judge(FOLLOWS_THE_IMAGE, trial, _legal_fits(trial.case, conventions, GAIN))


def judge_unletterbox(trial: Trial, conventions: Conventions) -> Verdict:
    legal = _legal_fits(trial.case, conventions, INVERSE_GAIN)
    return _judge(UNDOES, trial, legal, conventions["clip"])


def judge_round_trip(trial: Trial, conventions: Conventions) -> Verdict:
    """The forward step is unknown, so the bound is that of the letterbox that loses most bits."""
    input_size = trial.case["input_size"]
    ratio = reference.resize_ratio(input_size, trial.case["image_size"], scale_up=False)
    worst = tuple(Fit(ratio, side / 2) for side in input_size)
    return _judge(RETURNS, trial, [worst], conventions["clip"])


def there_and_back(
    function: Callable[..., Any],
    forward: Callable[..., Any],
    boxes: Any,
    input_size: tuple[int, ...],
    image_size: tuple[int, ...],
    **keywords: Any,
) -> Any:
    """`forward` returns the boxes, or (boxes, input size) if it picks a size of its own."""
    moved = forward(boxes, input_size, image_size, **keywords)
    if isinstance(moved, tuple | list) and len(moved) == 2 and len(moved[1]) == 2:
        moved, input_size = moved[0], tuple(int(side) for side in moved[1])
    return function(moved, input_size, image_size, **keywords)


def _clipped(case: Case, conventions: Conventions) -> Any:
    limits = [reference.clip_limit(side, conventions["clip"]) for side in case["image_size"]]
    return [clip_box(box, *limits) for box in exact(case["boxes"])]


_IN_IMAGE, _IN_INPUT = frames.Frames(in_input=False), frames.Frames(in_input=True)

LETTERBOX = Operation(
    name="letterbox",
    summary="Boxes of an image, moved to where they lie once it is resized and centred by padding.",
    formula="x' = x g + p; g = round(w r) / w, p = (W - round(w r)) // 2, r = min(H / h, W / w)",
    fields=frames.FIELDS,
    returns=array_of("(N, 4) boxes", lambda case: case["boxes"].shape, "corners"),
    axes=(SIZE_ROUNDING, PAD_SPLIT, GAIN, SCALE_UP),
    rules=(FOLLOWS_THE_IMAGE,),
    limits=frames.LIMITS,
    probes=_IN_IMAGE.probes,
    build=_IN_IMAGE.build,
    build_large=_IN_IMAGE.build_large,
    judge=judge_letterbox,
    answer=lambda case, conventions: reference.letterbox(**case, **conventions),
    hard_cases=("odd padding", "resized side on a half", "enlarged image", "thin image"),
    options=(
        axis_keyword(
            "scale_up", "Whether a small image is enlarged.", "scale_up", {True: True, False: False}
        ),
        switch(
            "centred",
            "Whether the padding is split. If not, the image lies in the top left corner.",
            usual=True,
            pad_split="none",
        ),
    ),
)
ROUND_TRIP = replace(
    LETTERBOX,
    name="unletterbox",
    summary="Boxes of an image, through the subject's own letterbox and back.",
    formula="unletterbox(forward(boxes)) = boxes, clipped to the image",
    axes=(CLIP,),
    rules=(RETURNS,),
    judge=judge_round_trip,
    answer=_clipped,
    driver=there_and_back,
)
UNLETTERBOX = replace(
    LETTERBOX,
    name="unletterbox",
    summary="Boxes of a letterboxed input, moved back into the original image.",
    formula="x = clip((x' - p) / g, 0, w), with the gain g and the padding p of the letterbox",
    axes=(SIZE_ROUNDING, PAD_SPLIT, INVERSE_GAIN, SCALE_UP, CLIP),
    rules=(UNDOES,),
    probes=_IN_INPUT.probes,
    build=_IN_INPUT.build,
    build_large=_IN_INPUT.build_large,
    judge=judge_unletterbox,
    answer=lambda case, conventions: reference.unletterbox(**case, **conventions),
    round_trip=ROUND_TRIP,
)

OPERATIONS = (LETTERBOX, UNLETTERBOX)

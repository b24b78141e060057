"""RoIAlign, and the gradient that it sends back to the features."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from detspec.reference.numbers import clamp
from detspec.reference.regions import pooling as reference
from detspec.spec.core.axes import Axis, Conventions
from detspec.spec.core.bounded import SAFETY, Bounded
from detspec.spec.core.domain import Case, Space
from detspec.spec.core.dtypes import FLOATS, Array, Dtype
from detspec.spec.core.errors import UsageError
from detspec.spec.core.fields import Field
from detspec.spec.core.operation import Operation
from detspec.spec.core.options import axis_keyword, keyword
from detspec.spec.core.outputs import array_of
from detspec.spec.core.source import Source
from detspec.spec.core.verdicts import Rule, Trial, Verdict, judge_values, tags
from detspec.spec.regions import rois
from detspec.spec.regions.weights import (
    has_bits_to_spare,
    is_power_of_two,
    or_else,
    resampled,
    stacked,
    tents,
)

ALIGNED = Axis(
    "aligned",
    {
        False: "cell i is centred on i, and an RoI is at least one cell a side",
        True: "cell i is centred on i + 1/2, and an RoI keeps its size",
    },
)
ALIGNED_KEYWORD = axis_keyword(
    "aligned", "Whether cell i is centred on i + 1/2.", ALIGNED.name, {False: False, True: True}
)


def _some_mode(source: Source, space: Space, case: Case) -> str:
    return source.choice(("avg", "max")) if case["sampling_ratio"] > 0 else "avg"


MODE = keyword(
    Field("mode", type="choice", plain=True, simplest=("avg", "max")),
    'Whether a bin is the "avg" or the "max" of its samples. A max has a fixed sampling_ratio.',
    _some_mode,
)

IS_MEAN = Rule(
    "bin-is-the-mean-of-its-samples",
    "Each bin is the mean of its bilinear samples. One below -1 or past the map counts as 0.",
)
IS_MAXIMUM = Rule(
    "bin-is-the-largest-of-its-samples",
    "In max mode each bin is the largest of its bilinear samples, each interpolated in full.",
)
IS_TRANSPOSE = Rule(
    "gradient-follows-the-weights",
    "Each cell gets the gradient of every bin, times the weight that it has in that bin.",
)

_ROIS_AT_ONCE = 64
_MOST_SAMPLES = 2**14


@dataclass(frozen=True)
class _Direction:
    """The rows or the columns of several RoIs."""

    start: Bounded
    length: Bounded
    exact: Array
    """Which RoIs have a start and a length that every sensible formula gets exactly."""
    bins: int
    cells: int

    def weights(self, sampling_ratio: int) -> tuple[Bounded, Array]:
        """By RoI, bin and cell; and the most samples that a bin of each RoI may have."""
        if sampling_ratio > 0:
            samples = np.full(len(self.exact), sampling_ratio)
            return self._mean(samples), samples
        per_bin = self.length / self.bins
        sure = (self.exact | (self.length.error == 0)) & is_power_of_two(self.bins)
        slack = np.where(sure, 0, SAFETY * per_bin.error)
        samples, fewest, most = (
            np.ceil(np.maximum(per_bin.value + sign * slack, 0)).astype(int) for sign in (0, -1, 1)
        )
        weights = self._mean(samples)
        if (fewest < most).any():
            other = self._mean(np.where(fewest < samples, fewest, most))
            weights = or_else(weights, other)
            weights.error[most - fewest > 1] = np.inf
        return weights, most

    def _mean(self, samples: Array) -> Bounded:
        if samples.max() > _MOST_SAMPLES:
            raise UsageError(f"A bin can be judged with up to {_MOST_SAMPLES} samples a side.")
        dtype, count = self.start.dtype, np.maximum(samples, 1)[:, None, None]
        sample = np.arange(count.max())
        share = reference.sample_share(np.arange(self.bins)[:, None], self.bins, sample, count)
        start, length = self.start[:, None, None], self.length[:, None, None]
        position = start + Bounded.rows(share[..., None], dtype)[..., 0] * length
        each = tents(clamp(position, 0, self.cells - 1), self.cells)

        # Whether a sample is on the map is open near the cut-off, unless its position is exact.
        used = sample < samples[:, None, None]
        sure = self.exact[:, None, None] & is_power_of_two(self.bins * count)
        involved = np.broadcast_arrays(
            position.value, start.value, length.value / count / self.bins
        )
        sure = sure & has_bits_to_spare(np.stack(involved, axis=-1), dtype)
        slack = np.where(sure, 0, SAFETY * (position.error + dtype.unit * self.cells))
        counted, before, after = (
            used & reference.on_the_map(position.value + sign * slack, self.cells)
            for sign in (0, -1, 1)
        )
        spans_the_map = used & (slack > self.cells / 2)
        possible = counted | before | after | spans_the_map
        in_doubt = possible & ~(counted & before & after)
        error = np.where(possible[..., None], each.error, 0)
        error += in_doubt[..., None] * each.value / SAFETY
        value = counted[..., None] * each.value
        return Bounded(value.sum(axis=2) / count, error.sum(axis=2) / count, dtype)


def roi_weights(
    case: Case, dtype: Dtype, conventions: Conventions
) -> Iterator[tuple[Bounded, Bounded, int]]:
    """For each RoI: the weights of the rows and of the columns, and the samples in one bin."""
    scale = case["spatial_scale"]
    factor = Bounded(scale, 0 if is_power_of_two(scale) else dtype.unit * scale, dtype)
    for first in range(0, len(case["boxes"]), _ROIS_AT_ONCE):
        boxes, directions = case["boxes"][first : first + _ROIS_AT_ONCE], []
        for axis, sides in enumerate((boxes[:, 1::2], boxes[:, ::2])):
            low, high = Bounded.exactly(sides, dtype).columns()
            start, length = reference.roi_span(low, high, factor, conventions["aligned"])
            exact = has_bits_to_spare(sides * scale, dtype) & is_power_of_two(scale)
            bins, cells = case["output_size"][axis], case["features"].shape[2 + axis]
            direction = _Direction(start, length, exact, bins, cells)
            directions.append(direction.weights(case["sampling_ratio"]))
        (rows, down), (columns, across) = directions
        yield from ((rows[k], columns[k], int(down[k] * across[k])) for k in range(len(boxes)))


def expected_bins(case: Case, dtype: Dtype, conventions: Conventions) -> Bounded:
    each = zip(rois.images_of(case), roi_weights(case, dtype, conventions), strict=True)
    parts = [
        resampled(rows, case["features"][image], columns, terms=4 * samples)
        for image, (rows, columns, samples) in each
    ]
    return stacked(parts, rois.pooled_shape(case), dtype)


def _largest_samples(case: Case, dtype: Dtype, conventions: Conventions) -> Bounded:
    (rows, columns), ratio = case["output_size"], case["sampling_ratio"]
    one_each = case | {"output_size": (rows * ratio, columns * ratio), "sampling_ratio": 1}
    samples = expected_bins(one_each, dtype, conventions)
    places = itertools.product(range(ratio), repeat=2)
    return functools.reduce(Bounded.maximum, (samples[..., y::ratio, x::ratio] for y, x in places))


def _reached(case: Case) -> frozenset[str]:
    sides = (case["boxes"][:, 2:] - case["boxes"][:, :2]) * case["spatial_scale"]
    adaptive = case["sampling_ratio"] < 1
    return tags(
        an_RoI_off_the_map=rois.reaches_off_the_map(case),
        an_RoI_under_one_cell=(sides < 1).any(),
        several_adaptive_samples=adaptive and (sides > case["output_size"][::-1]).any(),
    )


def _takes_max(case: Case) -> bool:
    return case.get(MODE.name) == "max"


def judge(trial: Trial, conventions: Conventions) -> Verdict:
    case = trial.case
    rule, bins = (IS_MAXIMUM, _largest_samples) if _takes_max(case) else (IS_MEAN, expected_bins)
    return judge_values(
        rule,
        trial.output,
        bins(case, trial.no_finer_than(trial.output), conventions),
        rois.name_bin,
        resolution=rois.resolution(case["features"]),
        reached=_reached(case),
    )


def gradient_of_bins(shape: tuple[int, ...]) -> Array:
    """Odd numbers from -13 to 11 that start with 1, and differ from one bin to the next."""
    return (2 * ((5 * np.arange(math.prod(shape)) + 7) % 13) - 13.0).reshape(shape)


def gradient_of_features(
    function: Callable[..., Any], forward: None, features: Any, *rest: Any, **keywords: Any
) -> Any:
    """What autograd sends back to the features when `gradient_of_bins` reaches the output."""
    leaf = features.detach().requires_grad_()
    pooled = function(leaf, *rest, **keywords)
    if pooled.requires_grad:
        pooled.backward(pooled.new_tensor(gradient_of_bins(tuple(pooled.shape))))
    return leaf.new_zeros(leaf.shape) if leaf.grad is None else leaf.grad


def _transposed(weights: Bounded) -> Bounded:
    return Bounded(weights.value.T, weights.error.T, weights.dtype)


def judge_backward(trial: Trial, conventions: Conventions) -> Verdict:
    case, dtype = trial.case, trial.no_finer_than(trial.output)
    gradient, weights = (
        gradient_of_bins(rois.pooled_shape(case)),
        [*roi_weights(case, dtype, conventions)],
    )
    terms = 4 * math.prod(case["output_size"]) * sum(samples for *_, samples in weights)
    value, error = np.zeros((2, *case["features"].shape))
    for image, planes, (rows, columns, _) in zip(
        rois.images_of(case), gradient, weights, strict=True
    ):
        part = resampled(_transposed(rows), planes, _transposed(columns), terms)
        value[image] += part.value
        error[image] += part.error
    return judge_values(
        IS_TRANSPOSE,
        trial.output,
        Bounded(value, error, dtype),
        lambda *index: f"The gradient of features{list(index)}",
        resolution=max(rois.resolution(value), rois.resolution(gradient)),
        reached=_reached(case),
    )


def answer(case: Case, conventions: Conventions) -> Any:
    function = reference.roi_align_max if _takes_max(case) else reference.roi_align
    return function(*_LAYOUT.pack(case), **conventions)


def answer_backward(case: Case, conventions: Conventions) -> Any:
    features, table, _, *options = _LAYOUT.pack(case)
    gradient: Any = gradient_of_bins(rois.pooled_shape(case))
    return reference.roi_align_backward(gradient, features, table, *options, **conventions)


_LAYOUT = rois.layout("output_size", "spatial_scale", "sampling_ratio")

ROI_ALIGN = Operation(
    name="roi_align",
    summary="Each region of a feature map, sampled bilinearly into a grid of fixed size.",
    formula="bin (i, j) = mean of F(y1 + (i + (a + 1/2) / n) H / h, x1 + (j + (b + 1/2) / m) W / w)"
    " over a < n, b < m",
    fields=(rois.FEATURES, *rois.ROIS, rois.OUTPUT_SIZE, rois.SPATIAL_SCALE, rois.SAMPLING_RATIO),
    layout=_LAYOUT,
    returns=rois.POOLED,
    axes=(ALIGNED,),
    precondition=lambda case: case["sampling_ratio"] > 0 or not _takes_max(case),
    rules=(IS_MEAN, IS_MAXIMUM),
    limits=(*rois.LIMITS, rois.ADAPTIVE),
    probes=rois.probes,
    build=rois.build,
    build_large=rois.build_large,
    judge=judge,
    answer=answer,
    hard_cases=("an RoI off the map", "an RoI under one cell", "several adaptive samples"),
    dtypes=FLOATS,
    mistakes=rois.MISTAKES,
    options=(ALIGNED_KEYWORD, MODE),
)
ROI_ALIGN_BACKWARD = replace(
    ROI_ALIGN,
    name="roi_align_backward",
    summary="The gradient that a torch RoIAlign sends to its features, taken by autograd.",
    formula="dL/dF[y, x] = sum over bins of dL/dbin times the weight of F[y, x] in the bin",
    returns=array_of("pooled features, as a tensor", lambda case: case["features"].shape),
    rules=(IS_TRANSPOSE,),
    judge=judge_backward,
    answer=answer_backward,
    driver=gradient_of_features,
    options=(ALIGNED_KEYWORD,),
)

OPERATIONS = (ROI_ALIGN, ROI_ALIGN_BACKWARD)

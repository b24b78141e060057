"""RoIPool: the largest cell in each bin."""

from typing import Any

import numpy as np

from detspec.reference.numbers import exact
from detspec.reference.regions import pooling as reference
from detspec.spec.core.axes import Axis, Conventions
from detspec.spec.core.bounded import SAFETY, Bounded, Interval
from detspec.spec.core.domain import Case
from detspec.spec.core.dtypes import FLOATS, Array, Dtype
from detspec.spec.core.operation import Operation
from detspec.spec.core.verdicts import Rule, Trial, Verdict, judge_values, tags
from detspec.spec.regions import rois
from detspec.spec.regions.weights import has_bits_to_spare, is_power_of_two

CORNER_ROUNDING = Axis(
    "corner_rounding",
    {
        "half_away": "corners go to the nearest cell, a half away from 0; both cells belong",
        "half_even": "corners go to the nearest cell, a half to even; both cells belong",
        "none": "corners are not rounded, and the RoI ends at (x2 + 1) * spatial_scale",
    },
)

IS_MAXIMUM = Rule(
    "bin-is-the-largest-of-its-cells",
    "Each bin is the largest of the cells that it touches, and 0 if it touches none.",
)


def _windows(
    side: Array, scale: float, bins: int, cells: int, dtype: Dtype, rounding: str
) -> Array:
    """Which cells each bin holds: exactly, at the least, and at the most."""
    sure = is_power_of_two(scale) and has_bits_to_spare(np.append(side, 1) * scale, dtype)
    drift = 0 if sure else SAFETY * 2 * dtype.unit * (np.abs(side).max() + 1)
    corners = exact(side + drift * np.array([[0], [-1], [1]]))
    spans = np.array([reference.pool_span(a, b, exact(scale), rounding) for a, b in corners], float)
    start, end = Bounded.exactly(spans[:, None], dtype).columns()
    # Through the bin's length, as libraries go: seven sevenths of it may exceed the whole.
    index = np.arange(bins + 1)
    edges = reference.bin_edge(start, end, Bounded.exactly(index, dtype), bins)
    divides = is_power_of_two(bins) & has_bits_to_spare(edges.value, dtype)[:, None]
    slack = np.where(divides | (index == 0), 0, SAFETY * edges.error)
    middle, early, late = edges.value + np.array([[0], [-1], [1]]) * slack
    starts = np.floor([middle, late, early])[:, :-1, None]
    ends = np.ceil([middle, early, late])[:, 1:, None]
    return np.asarray((starts <= np.arange(cells)) & (np.arange(cells) < ends))


def _largest(planes: Array, rows: Array, columns: Array) -> Array:
    """By channel and bin. A bin without cells gives -inf."""
    by_row = np.where(rows[:, :, None], planes[:, None], -np.inf).max(axis=2)
    return np.asarray(np.where(columns, by_row[:, :, None], -np.inf).max(axis=-1))


def _pooled(planes: Array, rows: Array, columns: Array) -> tuple[Array, Array, Array]:
    """The exact bins, and the lowest and the highest that rounding allows."""
    value, least, most = (_largest(planes, *pair) for pair in zip(rows, columns, strict=True))
    if (may_be_empty := np.isinf(least)).any():
        smallest = -_largest(-planes, rows[2], columns[2])
        least = np.where(may_be_empty, np.minimum(smallest, 0), least)
        most = np.where(may_be_empty, np.maximum(most, 0), most)
    return np.where(np.isinf(value), 0, value), least, most


def judge(trial: Trial, conventions: Conventions) -> Verdict:
    case, dtype = trial.case, trial.no_finer_than(trial.output)
    features, scale = case["features"], case["spatial_scale"]
    value, least, most = pooled = np.zeros((3, *rois.pooled_shape(case)))
    empty = False
    for roi, (image, box) in enumerate(zip(rois.images_of(case), case["boxes"], strict=True)):
        directions = zip(
            (box[1::2], box[::2]), case["output_size"], features.shape[2:], strict=True
        )
        rows, columns = (
            _windows(side, scale, bins, cells, dtype, conventions["corner_rounding"])
            for side, bins, cells in directions
        )
        pooled[:, roi] = _pooled(features[image], rows, columns)
        empty |= not (rows[0].any(axis=1).all() and columns[0].any(axis=1).all())
    return judge_values(
        IS_MAXIMUM,
        trial.output,
        Bounded.exactly(value, dtype),
        rois.name_bin,
        # A maximum is one of the inputs, which at worst a narrower output has rounded.
        legal=Interval(dtype.round(least), dtype.round(most)),
        resolution=rois.resolution(features) / 2,
        reached=tags(
            an_empty_bin=empty,
            a_negative_maximum=(value < 0).any(),
            a_corner_on_a_half=(case["boxes"] * scale % 1 == 0.5).any(),
        ),
    )


def answer(case: Case, conventions: Conventions) -> Any:
    return reference.roi_pool(*_LAYOUT.pack(case), **conventions)


_LAYOUT = rois.layout("output_size", "spatial_scale")

ROI_POOL = Operation(
    name="roi_pool",
    summary="Each region of a feature map, max-pooled into a grid of fixed size.",
    formula="bin i = max of the cells from x1 + floor(i W / w) up to x1 + ceil((i + 1) W / w)",
    fields=(rois.FEATURES, *rois.ROIS, rois.OUTPUT_SIZE, rois.SPATIAL_SCALE),
    layout=_LAYOUT,
    returns=rois.POOLED,
    axes=(CORNER_ROUNDING,),
    rules=(IS_MAXIMUM,),
    limits=rois.LIMITS,
    probes=rois.probes,
    build=rois.build,
    build_large=rois.build_large,
    judge=judge,
    answer=answer,
    hard_cases=("an empty bin", "a negative maximum", "a corner on a half"),
    dtypes=FLOATS,
    mistakes=rois.MISTAKES,
)

OPERATIONS = (ROI_POOL,)

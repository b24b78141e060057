"""Mask R-CNN's paste: each small mask, stretched over its box in the image."""

import functools
import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from detspec.reference.regions import resampling as reference
from detspec.spec.boxes import scenes
from detspec.spec.boxes.limits import box_count_limits, geometry_limits, sides
from detspec.spec.boxes.motifs import Corners
from detspec.spec.core.axes import Axis, Conventions
from detspec.spec.core.bounded import Bounded, Interval
from detspec.spec.core.domain import Case, Limit, Space, count_limits
from detspec.spec.core.dtypes import FLOATS, Array, Dtype
from detspec.spec.core.fields import Field, size_field
from detspec.spec.core.operation import Operation
from detspec.spec.core.outputs import array_of
from detspec.spec.core.source import RandomSource, Source
from detspec.spec.core.verdicts import Rule, Trial, Verdict, judge_values, tags
from detspec.spec.regions import rois
from detspec.spec.regions.weights import or_else, resampled, stacked, tents

METHOD = Axis(
    "method",
    {
        "sample": "the mask is read bilinearly at each pixel's centre, with zeros around it",
        "resize": "the mask gets a border of zeros; the box grows to match, is truncated to whole "
        "pixels, both ends included, and the mask is resized to it",
    },
)
THRESHOLD = Axis(
    "threshold", {"none": "pixels are probabilities", 0.5: "a pixel is 1 from 0.5 up, else 0"}
)

FILLS_THE_BOX = Rule(
    "mask-is-stretched-over-its-box",
    "Each pixel is the mask, interpolated at the place that the pixel has in the box.",
)


def _sampled(pixels: Bounded, start: Bounded, end: Bounded, cells: int) -> Bounded:
    position = reference.mask_position(pixels, start, end, cells)
    weights, flat = tents(position, cells), start.value == end.value
    weights.value[flat[:, 0]] = 0
    # A side that may have no length leaves only a centre right on it open: that is 0/0.
    reach = np.where(flat, 0, 2 * (end - start).interval(floor=0).high)
    beyond = abs(pixels.value + 0.5 - start.value) > reach
    weights.error[beyond & ~np.isfinite(position.error)] = 0
    return weights


def _resized(pixels: Bounded, start: Bounded, end: Bounded, cells: int) -> Bounded:
    def weights(first: Array, last: Array) -> Bounded:
        low, high = (
            Bounded.exactly(edge, pixels.dtype) for edge in (first, np.maximum(first, last))
        )
        return tents(reference.resized_position(pixels, low, high, cells), cells)

    edges = reference.grown(start, end, cells)
    usual = weights(*(np.trunc(edge.value) for edge in edges))
    ends = [np.trunc([legal.low, legal.high]) for legal in map(Bounded.interval, edges)]
    spread = np.ptp(ends, axis=1).max(axis=0)[:, 0]
    if spread.any():
        usual = functools.reduce(
            or_else, itertools.starmap(weights, itertools.product(*ends)), usual
        )
        usual.error[~(spread <= 1)] = np.inf
    return usual


def _shape(case: Case) -> tuple[int, ...]:
    return len(case["boxes"]), *case["image_size"]


def _pasted(case: Case, dtype: Dtype, method: str) -> Bounded:
    masks, boxes = case["masks"], case["boxes"][:, None]
    weights = _sampled if method == "sample" else _resized
    x1, x2 = Bounded.rows(boxes[..., ::2], dtype).columns()
    y1, y2 = Bounded.rows(boxes[..., 1::2], dtype).columns()
    y, x = (Bounded.exactly(np.arange(pixels), dtype) for pixels in case["image_size"])
    rows, columns = weights(y, y1, y2, masks.shape[1]), weights(x, x1, x2, masks.shape[2])
    parts = [resampled(rows[k], mask, columns[k], terms=4) for k, mask in enumerate(masks)]
    return stacked(parts, _shape(case), dtype)


def _leaves_the_image(case: Case) -> bool:
    boxes = case["boxes"]
    return bool((boxes < 0).any() or (boxes[:, 2:] > case["image_size"][::-1]).any())


def judge(trial: Trial, conventions: Conventions) -> Verdict:
    case, actual = trial.case, trial.output
    expected = _pasted(case, trial.no_finer_than(actual), conventions["method"])
    legal = expected.interval()
    if (threshold := conventions["threshold"]) != "none":
        expected = Bounded.exactly(expected.value >= threshold, expected.dtype)
        low, high = 1.0 * (legal.low >= threshold), 1.0 * (legal.high >= threshold)
        # Where both 0 and 1 are legal, nothing between them is.
        nearest = np.where(actual >= threshold, high, low)
        legal = Interval(*(np.where(actual % 1 == 0, end, nearest) for end in (low, high)))
    return judge_values(
        FILLS_THE_BOX,
        actual,
        expected,
        lambda mask, *pixel: f"Pixel {pixel} of mask {mask}",
        legal=legal,
        resolution=0.5,
        reached=tags(
            a_box_over_the_border=_leaves_the_image(case),
            a_box_under_one_pixel=(sides(case["boxes"]) < 1).any(),
            an_enlarged_mask=(sides(case["boxes"]) > case["masks"].shape[-1]).any(),
        ),
    )


def _case(space: Space, corners: ArrayLike, size: Sequence[int], cells: int, step: int = 3) -> Case:
    image_size = [space.count("image_pixels", side) for side in size]
    boxes = np.reshape(corners, (-1, 4))
    boxes = boxes if space["outside_image"] else np.clip(boxes, 0, image_size[::-1] * 2)
    boxes = rois.placed(boxes, space)["boxes"]
    cells = space.count("mask_cells", cells)
    masks = np.minimum(rois.scrambled((len(boxes), cells, cells), step) / 16, 1)
    return {"masks": masks, "boxes": boxes, "image_size": image_size}


def probes(space: Space) -> Iterator[Case]:
    yield _case(space, [(1, 2, 8, 6), (2.5, 0.25, 10, 8.5)], (9, 11), 3)
    yield _case(space, [(2, 2, 12, 12)], (14, 14), 28)


def _side(source: Source, pixels: int, fine: bool) -> tuple[float, float]:
    start, length = source.integer(0, pixels - 1), source.integer(1, pixels)
    kind = source.choice(
        ("whole", "inside", "quarters", "tiny", "over", "any" if fine else "whole")
    )
    if kind == "inside":
        return start, min(start + length, pixels)
    if kind == "any":
        return start - source.real(0, 1), start + source.real(0, length)
    if kind == "over":
        start += source.choice((-1, 1)) * source.integer(1, pixels + 2)
    low = start + (0 if kind == "whole" else source.integer(0, 3) / 4)
    return low, low + (source.integer(0, 3) / 4 if kind == "tiny" else length)


def build(source: Source, space: Space) -> Case:
    fine = rois.off_lattice(source, space)
    size = [space.count("image_pixels", source.integer(1, 10 if fine else 6)) for _ in range(2)]

    def box(source: Source) -> Corners:
        (y1, y2), (x1, x2) = (_side(source, pixels, fine) for pixels in size)
        return x1, y1, x2, y2

    boxes = source.several(box, 0 if source.chance(0.05) else 1, 4, more=0.4)
    case = _case(space, boxes, size, source.choice((2, 1, 3, 4, 7)), source.integer(0, 22))
    return case if source.chance(0.8) else case | {"masks": np.ones_like(case["masks"])}


def build_large(source: RandomSource, space: Space) -> Iterator[Case]:
    longest = space["max_image_pixels"]
    for count, size, cells in (
        (space.count("boxes", 2), (longest * 3 // 4, longest), 28),
        (space.count("boxes", 2), (40, 30), space["max_mask_cells"]),
        (space["max_boxes"], (12, 16), 4),
    ):
        boxes = _case(space, rois.scattered(source, count, *size), size, 1)["boxes"]
        yield _case(space, scenes.repeated(boxes, count, space), size, cells)


PASTE_MASKS = Operation(
    name="paste_masks",
    summary="Each square mask of probabilities, stretched over its box in an image of zeros.",
    formula="out[y, x] = mask(M (y + 1/2 - y1) / h - 1/2, M (x + 1/2 - x1) / w - 1/2)",
    fields=(
        Field("masks", ("boxes", "rows", "columns"), least=0, most=1),
        Field("boxes", ("boxes", 4), "corners"),
        size_field("image_size"),
    ),
    precondition=lambda case: case["masks"].shape[1] == case["masks"].shape[2] > 0,
    returns=array_of("(N, H, W) masks", _shape),
    axes=(METHOD, THRESHOLD),
    rules=(FILLS_THE_BOX,),
    limits=(
        *box_count_limits("boxes", most=300),
        *geometry_limits(lambda case: case["boxes"]),
        *count_limits("mask_cells", lambda case: case["masks"].shape[1:], 1, 56),
        *count_limits("image_pixels", lambda case: case["image_size"], 1, 512),
        Limit(
            "outside_image",
            True,
            "whether a box may reach beyond the image",
            _leaves_the_image,
            narrower=(False,),
        ),
    ),
    probes=probes,
    build=build,
    build_large=build_large,
    judge=judge,
    answer=lambda case, conventions: reference.paste_masks(**case, **conventions),
    hard_cases=("a box over the border", "a box under one pixel", "an enlarged mask"),
    dtypes=FLOATS,
)

OPERATIONS = (PASTE_MASKS,)

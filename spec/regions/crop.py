"""R-CNN's crop of each proposal to one fixed size."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from detspec.reference.regions import resampling as reference
from detspec.spec.boxes.limits import box_count_limits, sides
from detspec.spec.core.axes import Axis, Conventions
from detspec.spec.core.bounded import Bounded
from detspec.spec.core.domain import Case, Limit, Space, count_limits
from detspec.spec.core.dtypes import FLOAT32, FLOATS, Array, Dtype
from detspec.spec.core.fields import Field
from detspec.spec.core.operation import Operation
from detspec.spec.core.options import axis_keyword
from detspec.spec.core.outputs import array_of
from detspec.spec.core.source import RandomSource, Source
from detspec.spec.core.verdicts import Rule, Trial, Verdict, judge_values, tags
from detspec.spec.regions import rois
from detspec.spec.regions.weights import resampled, stacked, tents

RESAMPLING = Axis(
    "resampling",
    {
        "half_pixel": "bilinear, with the outer edges of the crop and of the output lined up",
        "antialiased": "as half_pixel, but the filter widens as far as the crop shrinks",
        "align_corners": "bilinear, with the centres of the corner pixels lined up",
    },
)

IS_RESIZED = Rule(
    "is-the-resized-crop", "Each output is the pixels inside its box alone, resized bilinearly."
)

_DIMENSIONS = ("channels", "rows", "columns")
IMAGE = Field("image", _DIMENSIONS)


def _shape(case: Case) -> tuple[int, ...]:
    return len(case["boxes"]), len(case["image"]), *case["output_size"]


def _weights(side: int, cells: int, output_side: int, resampling: str, dtype: Dtype) -> Bounded:
    """Of the crop's cells and one more at each end, which only rounding can give a weight."""
    pixels = Bounded.exactly(np.arange(output_side), dtype)
    position = reference.crop_position(pixels, side, output_side, resampling)
    # A warp of the whole image rounds its positions at the image's size, in at least 32 bits.
    slip = min(dtype.real.unit, FLOAT32.unit) * cells
    position = Bounded(position.value + 1, position.error + slip, dtype)
    weights = tents(position, side + 2, reference.crop_reach(side, output_side, resampling))
    weights.value[:, [0, -1]] = 0
    total, doubt = (part.sum(axis=1, keepdims=True) for part in (weights.value, weights.error))
    shares = weights.value / total
    return Bounded(shares, (weights.error + shares * doubt) / total, dtype)


def judge(trial: Trial, conventions: Conventions) -> Verdict:
    case, dtype, parts = trial.case, trial.no_finer_than(trial.output), []
    framed = np.pad(case["image"], ((0, 0), (1, 1), (1, 1)))
    for x1, y1, x2, y2 in case["boxes"].tolist():
        crop = framed[:, y1 : y2 + 2, x1 : x2 + 2]
        sizes = zip((y2 - y1, x2 - x1), case["image"].shape[1:], case["output_size"], strict=True)
        rows, columns = (_weights(*one, conventions["resampling"], dtype) for one in sizes)
        terms = int((rows.value > 0).sum(axis=1).max() * (columns.value > 0).sum(axis=1).max())
        parts.append(resampled(rows, crop, columns, terms))
    growth = case["output_size"][::-1] / sides(case["boxes"])
    return judge_values(
        IS_RESIZED,
        trial.output,
        stacked(parts, _shape(case), dtype),
        lambda box, channel, *pixel: f"Pixel {pixel} of crop {box} in channel {channel}",
        resolution=rois.resolution(case["image"]),
        reached=tags(an_enlarged_crop=(growth > 1).any(), a_shrunken_crop=(growth < 0.5).any()),
    )


def _holds_pixels(case: Case) -> bool:
    boxes = case["boxes"]
    return bool((sides(boxes) > 0).all() and (boxes[:, 2:] <= case["image"].shape[:0:-1]).all())


def _image_shape(space: Space, *wanted: int) -> list[int]:
    sizes = np.maximum(wanted, (1, space["min_side"], space["min_side"]))
    return [space.count(name, size) for name, size in zip(_DIMENSIONS, sizes, strict=True)]


def _case(space: Space, image: Array, pixels: ArrayLike, size: Sequence[int]) -> Case:
    """`pixels` are two opposite corner pixels of each box. They wrap around the image."""
    count = space.count("boxes", np.size(pixels) // 4)
    extent = image.shape[:0:-1]
    corners = np.sort(np.resize(pixels, (count, 2, 2)) % extent, axis=1)
    shortest = np.minimum(space["min_side"], extent)
    low = np.minimum(corners[:, 0], extent - shortest)
    output_size = [space.count("output_pixels", side) for side in size]
    return {
        "image": image,
        "boxes": np.hstack([low, np.maximum(corners[:, 1] + 1, low + shortest)]),
        "output_size": output_size,
    }


def probes(space: Space) -> Iterator[Case]:
    image = rois.scrambled(_image_shape(space, 3, 8, 11))
    yield _case(space, image, [(0, 0, 10, 7), (2, 1, 4, 2)], (5, 6))
    yield _case(space, image, [(1, 0, 8, 6)], (2, 2))


def build(source: Source, space: Space) -> Case:
    longest = 9 if rois.off_lattice(source, space) else 3
    wanted = source.choice((1, 3, 2)), source.integer(1, longest), source.integer(1, longest)
    _, rows, columns = shape = _image_shape(space, *wanted)

    def box(source: Source) -> list[int]:
        x1, y1, x2, y2 = (source.below(side) for side in (columns, rows) * 2)
        return [x1, y1, x2, y2] if source.chance(0.8) else [0, 0, columns - 1, rows - 1]

    boxes = source.several(box, 0 if source.chance(0.05) else 1, 4, more=0.4)
    size = [source.integer(2, 5) for _ in range(2)]
    return _case(space, rois.feature_values(source, shape), boxes, size)


def build_large(source: RandomSource, space: Space) -> Iterator[Case]:
    channels, rows, columns = (space[f"max_{name}"] for name in _DIMENSIONS)
    for count, wanted, side in (
        (2, (1, rows, columns), space["max_output_pixels"]),
        (space["max_boxes"], (channels, 20, 30), 3),
    ):
        rng = source.bulk()
        image = rng.random(_image_shape(space, *wanted))
        yield _case(space, image, rng.integers(rows * columns, size=(count, 4)), (side, side))


CROP_AND_RESIZE = Operation(
    name="crop_and_resize",
    summary="The pixels inside each whole-numbered box, warped to one size as R-CNN does.",
    formula="out[i, j] = crop((i + 1/2) H / h - 1/2, (j + 1/2) W / w - 1/2), "
    "crop = image[y1:y2, x1:x2]",
    fields=(IMAGE, Field("boxes", ("boxes", 4), "corners", "integer", least=0), rois.OUTPUT_SIZE),
    precondition=_holds_pixels,
    returns=array_of("(K, C, h, w) crops", _shape),
    axes=(RESAMPLING,),
    rules=(IS_RESIZED,),
    limits=(
        *box_count_limits("boxes", most=300),
        Limit(
            "min_side",
            1,
            "the shortest side of a box, in pixels",
            lambda case: sides(case["boxes"]).astype(float).min(initial=np.inf),
            narrower=(2,),
            widest=1,
        ),
        *rois.dimension_limits(IMAGE, channels=4, rows=375, columns=500),
        *count_limits("output_pixels", lambda case: case["output_size"], 2, 227),
    ),
    probes=probes,
    build=build,
    build_large=build_large,
    judge=judge,
    answer=lambda case, conventions: reference.crop_and_resize(**case, **conventions),
    hard_cases=("an enlarged crop", "a shrunken crop"),
    dtypes=FLOATS,
    options=(
        axis_keyword(
            "antialias",
            "Whether the filter widens as far as the crop shrinks.",
            RESAMPLING.name,
            {False: "half_pixel", True: "antialiased"},
        ),
    ),
)

OPERATIONS = (CROP_AND_RESIZE,)

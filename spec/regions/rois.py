"""Cases of feature maps and regions on them."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from detspec.spec.boxes import scenes
from detspec.spec.boxes.limits import box_count_limits, coordinate_range, geometry_limits
from detspec.spec.boxes.motifs import Corners
from detspec.spec.core.domain import Case, Limit, Space, count_limits
from detspec.spec.core.dtypes import Array
from detspec.spec.core.fields import Field, Layout, size_field
from detspec.spec.core.operation import Mistake
from detspec.spec.core.outputs import array_of
from detspec.spec.core.source import RandomSource, Source

MAP_DIMENSIONS = ("images", "channels", "rows", "columns")

FEATURES = Field("features", MAP_DIMENSIONS)
ROIS = (
    Field("owners", ("boxes",), "labels", "integer", least=0),
    Field("boxes", ("boxes", 4), "corners"),
)
OUTPUT_SIZE = size_field("output_size")
SPATIAL_SCALE = Field("spatial_scale", type="real", plain=True, least=2**-16, simplest=(1.0, 0.5))
SAMPLING_RATIO = Field("sampling_ratio", type="integer", plain=True, simplest=(1, 2, 0, -1))

MISTAKES = (
    Mistake(
        "The RoIs are divided by spatial_scale.",
        "Multiply by it: it is 1 / stride.",
        lambda case: {"spatial_scale": 1 / case["spatial_scale"]},
    ),
    Mistake(
        "The RoIs are read as y1, x1, y2, x2.",
        "After the image's index come x1, y1, x2, y2.",
        lambda case: {"boxes": case["boxes"][:, [1, 0, 3, 2]]},
    ),
)


def images_of(case: Case) -> Array:
    """Each RoI's image. Owners wrap around, so that shrinking can drop any image."""
    return np.asarray(case["owners"] % len(case["features"]))


def joined_rois(case: Case) -> Array:
    return np.column_stack([images_of(case).astype(case["boxes"].dtype), case["boxes"]])


def split_rois(rois: ArrayLike, images: int) -> Case:
    table = np.asarray(rois, np.float64)
    if table.ndim != 2 or not np.isin(table[:, 0], range(images)).all():
        raise ValueError("each row of rois must start with the index of an image")
    return {"owners": table[:, 0], "boxes": table[:, 1:]}


def layout(*options: str) -> Layout:
    """features, rois, then these fields as they are."""
    return Layout(
        ("features", "rois", *options),
        lambda case: (case["features"], joined_rois(case), *(case[name] for name in options)),
        lambda features, rois, **rest: {
            "features": features,
            **split_rois(rois, len(features)),
            **rest,
        },
    )


def pooled_shape(case: Case) -> tuple[int, ...]:
    return len(case["boxes"]), case["features"].shape[1], *case["output_size"]


POOLED = array_of("(K, C, h, w) pooled features", pooled_shape)


def name_bin(roi: int, channel: int, row: int, column: int) -> str:
    return f"Bin ({row}, {column}) of rois[{roi}] in channel {channel}"


def resolution(values: Array) -> float:
    """A wider tolerance than this says little about a map of such values."""
    return float(np.abs(values).max(initial=1))


def dimension_limits(field: Field, **most: int) -> Iterator[Limit]:
    def limits(name: str) -> tuple[Limit, Limit]:
        axis = field.shape.index(name)
        return count_limits(name, lambda case: [case[field.name].shape[axis]], 1, most[name])

    return (limit for name in most for limit in limits(name))


def reaches_off_the_map(case: Case) -> bool:
    corners = case["boxes"] * case["spatial_scale"]
    return bool((corners < 0).any() or (corners[:, 2:] > case["features"].shape[:1:-1]).any())


ROI_LIMITS = (
    *box_count_limits("boxes", most=512),
    *geometry_limits(lambda case: case["boxes"]),
    *count_limits("bins", lambda case: case["output_size"], 1, 14),
)
LIMITS = (
    *ROI_LIMITS,
    *dimension_limits(FEATURES, images=4, channels=256, rows=100, columns=168),
    Limit("min_spatial_scale", 1 / 32, "the lowest scale", lambda case: case["spatial_scale"]),
    Limit("max_spatial_scale", 2.0, "the highest scale", lambda case: case["spatial_scale"]),
    Limit(
        "off_map",
        True,
        "whether an RoI may reach beyond the map",
        reaches_off_the_map,
        narrower=(False,),
    ),
)
ADAPTIVE = Limit(
    "adaptive",
    True,
    "whether sampling_ratio may be below 1",
    lambda case: case["sampling_ratio"] < 1,
    narrower=(False,),
)


def scrambled(shape: Sequence[int], step: int = 3) -> Array:
    """Whole numbers from 1 to 23, in no order that a wrong index could keep."""
    index = np.arange(math.prod(shape)).reshape(shape)
    return np.asarray((index * (index + step) + index // 23) % 23 + 1.0)


def feature_values(source: Source, shape: Sequence[int]) -> Array:
    """A constant shows lost weight, and a ramp shows a shift. Some maps are wholly negative."""
    kind = source.choice(("ramp", "scrambled", "scrambled", "scrambled", "constant"))
    if kind == "scrambled":
        values = scrambled(shape, source.integer(0, 22))
    else:
        slopes = np.arange(len(shape), 0, -1) * (kind == "ramp")
        values = 1 + np.tensordot(slopes, np.indices(shape), 1)
    values = values - source.choice((0, 12, values.max() + 1))
    return values * source.real(1 / 16, 2) if source.chance(0.3) else values


def output_size(source: Source, space: Space) -> list[int]:
    return [space.count("bins", source.choice((1, 2, 1, 2, 3, 4, 2, 7))) for _ in range(2)]


def sampling_ratio(wanted: int, space: Space) -> int:
    return wanted if wanted > 0 or space.bounds.get(ADAPTIVE.key) else 2


def any_sampling_ratio(source: Source, space: Space) -> int:
    return sampling_ratio(source.choice((1, 2, 0, -1, 2, 3)), space)


def placed(corners: ArrayLike, space: Space) -> Case:
    """Those that the domain allows, dealt to the images out of order."""
    boxes = scenes.filled(np.clip(np.reshape(corners, (-1, 4)), *coordinate_range(space)), space)
    return {"boxes": boxes, "owners": (np.arange(len(boxes)) + 1) ** 2 // 3}


def map_shape(space: Space, *wanted: int) -> list[int]:
    return [space.count(name, size) for name, size in zip(MAP_DIMENSIONS, wanted, strict=True)]


def _case(
    space: Space, features: Array, cells: ArrayLike, size: Sequence[int], scale: float, ratio: int
) -> Case:
    """`cells` are the RoIs' corners on the map."""
    scale = min(max(scale, space["min_spatial_scale"]), space["max_spatial_scale"])
    corners = np.reshape(cells, (-1, 4))
    if not space["off_map"]:
        corners = np.clip(corners, 0, features.shape[:1:-1] * 2)
    return placed(corners / scale, space) | {
        "features": features,
        "output_size": [space.count("bins", side) for side in size],
        "spatial_scale": scale,
        "sampling_ratio": sampling_ratio(ratio, space),
    }


def probes(space: Space) -> Iterator[Case]:
    features = scrambled(map_shape(space, 2, 3, 7, 9))
    ordinary = [
        (1, 1, 5, 6),
        (0.25, 2, 8, 4),
        (2, 0.75, 6, 5),
        (3, 1, 8, 6),
        (1, 2, 3, 5),
        (4, 4, 6, 6),
    ]
    yield _case(space, features, ordinary, (4, 1), 0.5, 2)
    halves = [(x - 2, y - 2, x + 0.5, y + 0.5) for x in range(2, 8) for y in (2, 4)]
    yield _case(space, features, halves, (2, 2), 1.0, 1)
    yield _case(space, features, [(0.25, 0.25, 4.25, 3.25), (1.75, 2, 2, 2.25)], (2, 2), 0.25, 0)
    yield _case(space, features, [(11, 0, 13, 2), (6, 4, 14, 12)], (1, 2), 1.0, 2)


def _side(source: Source, cells: int, fine: bool) -> tuple[float, float]:
    """One side of an RoI, in cells."""
    kinds = ("whole", "quarters", "whole", "quarters", "tiny", "cut-off", "beyond")
    kind = source.choice((*kinds, "any", "any", "any") if fine else kinds)
    if kind == "whole":
        start = source.integer(0, cells - 1)
        return start, source.integer(start + 1, cells)
    if kind == "cut-off":  # a sample on, or just beside, the last position that counts
        centre = source.choice((cells, -1)) + source.choice((0, 0.5, 0.25, -0.25, 0.75))
        return centre - 1, centre + 1
    if kind == "beyond":
        low = source.integer(-4, cells + 3)
        return low, low + source.integer(1, 2 * cells + 2)
    if kind == "any":
        anywhere = source.real(-0.5, cells)
        return anywhere, anywhere + source.real(0, cells)
    quarter = source.integer(0, 4 * cells - 1) / 4
    return quarter, quarter + source.integer(0, 3 if kind == "tiny" else 4 * cells) / 4


def off_lattice(source: Source, space: Space) -> bool:
    """In a 16-bit format, positions off the lattice or far from 0 are often too vague to call."""
    return not space.dtype.is_coarse or source.chance(0.1)


def build(source: Source, space: Space) -> Case:
    fine = off_lattice(source, space)
    sides = [source.integer(1, 7 if fine else 4) for _ in range(2)]
    shape = map_shape(space, source.choice((1, 2, 1, 3)), source.choice((1, 2, 1, 3)), *sides)

    def roi(source: Source) -> Corners:
        (y1, y2), (x1, x2) = (_side(source, cells, fine) for cells in shape[2:])
        return x1, y1, x2, y2

    cells = source.several(roi, 0 if source.chance(0.05) else 1, 5, more=0.45)
    if source.chance(0.1):  # one box twice, often in two images
        cells = cells[:1] + cells
    scale = source.choice((1.0, 0.5, 0.25, 1 / 16, 1.0, 2.0, *((0.1, 0.75) if fine else ())))
    features, size = feature_values(source, shape), output_size(source, space)
    return _case(space, features, cells, size, scale, any_sampling_ratio(source, space))


def scattered(source: RandomSource, count: int, rows: int, columns: int) -> Array:
    """Boxes of every size on a map, some over its border."""
    rng, extent = source.bulk(), np.array([columns, rows])
    centres = extent * rng.random((count, 2))
    halves = extent * 2 ** (rng.uniform(-6, -1.5, (count, 1)) + rng.uniform(-0.5, 0.5, (count, 2)))
    return np.hstack([centres - halves, centres + halves])


def build_large(source: RandomSource, space: Space) -> Iterator[Case]:
    def crowd(count: int, wanted: Sequence[int], bins: int, ratio: int) -> Case:
        shape = map_shape(space, *wanted)
        cells, features = scattered(source, count, *shape[2:]), source.bulk().normal(size=shape)
        case = _case(space, features, cells, (bins, bins), 0.25, ratio)
        return case | placed(scenes.repeated(case["boxes"], count, space), space)

    images, channels, rows, columns = (space[f"max_{name}"] for name in MAP_DIMENSIONS)
    few = space.count("boxes", 6)
    yield crowd(few, (1, channels, 5, 6), 2, 2)
    yield crowd(few, (2, 33, 9, 8), 7, 0)
    yield crowd(few, (1, 1, rows, columns), space["max_bins"], 0)
    yield crowd(few, (1, 2, rows, columns), 1, 0)
    yield crowd(space.count("boxes", 65), (2, 2, 12, 20), 7, 2)
    yield crowd(space["max_boxes"], (images, 2, 20, 12), 2, 2)

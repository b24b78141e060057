"""Sets of masks: empty, full, nested, thin, and large enough to overflow a narrow count."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from detspec.spec.core.domain import Case, Limit, Space, count_limits
from detspec.spec.core.dtypes import Array
from detspec.spec.core.source import RandomSource, Source


def areas(case: Case) -> Array:
    return np.concatenate([masks.sum(axis=(1, 2)) for masks in case.values()])


def is_binary(case: Case) -> bool:
    return all(((masks == 0) | (masks == 1)).all() for masks in case.values())


LIMITS = (
    *count_limits("masks", lambda case: [*map(len, case.values())], 0, 300),
    *count_limits("side", lambda case: next(iter(case.values())).shape[1:], 1, 512),
    Limit(
        "max_area",
        2**24,
        "the most pixels in one mask",
        lambda case: areas(case).max(initial=0),
        narrower=(32767, 2048, 127),
        widest=2**24,
    ),
    Limit(
        "empty_masks",
        True,
        "whether a mask may have no pixel",
        lambda case: bool((areas(case) == 0).any()),
        narrower=(False,),
    ),
)


def two_sets(first: Sequence[Array], second: Sequence[Array], like: Array, space: Space) -> Case:
    """Padded or cut to sides and counts that the domain allows."""
    height, width = (space.count("side", side) for side in like.shape)

    def stacked(masks: Sequence[Array]) -> Array:
        masks = [mask[:height, :width] for mask in masks]
        masks = [mask for mask in masks if space["empty_masks"] or mask.any()]
        result = np.zeros((space.count("masks", len(masks)), height, width), bool)
        result[len(masks) :, 0, 0] = True
        for target, mask in zip(result, masks, strict=False):
            target[: mask.shape[0], : mask.shape[1]] = mask
        return result

    return {"masks1": stacked(first), "masks2": stacked(second)}


def probes(space: Space) -> Iterator[Case]:
    order = np.arange(20).reshape(4, 5)
    empty, pixel, other_pixel = order < 0, order == 0, order == 1
    for first, second in (
        ([order < 12, order % 2 == 0], [order < 12, order > 7, order % 3 == 0]),
        # Smoothing shows most on the smallest masks.
        ([pixel], [pixel, other_pixel]),
        ([pixel], [empty]),
        ([empty], [pixel]),
        ([empty], [empty]),
    ):
        yield two_sets(first, second, order, space)


def painter(source: Source) -> tuple[Callable[[Source], Array], tuple[int, int]]:
    """What draws masks of one size, some of them from the one before, and that size."""
    height, width = source.integer(1, 5), source.integer(1, 5)
    zoom = source.choice((6, 17, 33)) if source.chance(0.1) else 1
    blank = np.zeros((height, width), bool)
    made = [~blank]

    def mask(source: Source) -> Array:
        kind = source.choice(("rectangle", "pixels", "again", "nearly", "full", "empty", "inverse"))
        result = blank | (kind == "full")
        if kind == "rectangle":
            y, x = source.below(height), source.below(width)
            result[y : source.integer(y + 1, height), x : source.integer(x + 1, width)] = True
        elif kind == "pixels":
            bits = source.below(2**blank.size) >> np.arange(blank.size)
            result = bits.reshape(height, width) % 2 == 1
        elif kind in ("again", "nearly", "inverse"):
            result = made[-1] ^ (kind == "inverse")
            if kind == "nearly":
                result[source.below(height), source.below(width)] ^= True
        made.append(result)
        return result.repeat(zoom, 0).repeat(zoom, 1)

    return mask, (height * zoom, width * zoom)


def build(source: Source, space: Space) -> Case:
    mask, size = painter(source)
    first, second = (source.several(mask, int(not source.chance(0.05)), 4, 0.5) for _ in range(2))
    return two_sets(first, second, np.empty(size), space)


def blobs(source: RandomSource, count: int, height: int, width: int, radius: float) -> list[Array]:
    """Discs with holes, whose radius is up to this share of the map."""
    rng = source.bulk()
    y, x = np.ogrid[:height, :width]
    discs = (
        np.hypot(y / height - cy, x / width - cx) < radius * rng.uniform(0.5, 1)
        for cy, cx in 0.5 + min(radius, 0.3) * rng.uniform(-1, 1, (count, 2))
    )
    return [disc & (rng.random((height, width)) < 0.97) for disc in discs]


def build_large(source: RandomSource, space: Space) -> Iterator[Case]:
    side, many = space["max_side"], space["max_masks"]
    for rows, columns, height, width, radius in (
        (2, 3, 65, 67, 0.8),
        (many, 33, 9, 16, 0.5),
        (33, many, 16, 9, 0.5),
        (65, 65, 9, 11, 0.5),
        (2, 1, 3, side, 0.8),
        (1, 2, side, side, 0.01),
        (2, 2, side, side, 0.8),
    ):
        first, second = (blobs(source, n, height, width, radius) for n in (rows, columns))
        yield two_sets(first, second, np.empty((height, width)), space)
    # A square whose sides and area wrap to 0 in a narrow count, and pixels that a stride skips.
    y, x = np.ogrid[: min(side, 300), : min(side, 300)]
    square = (y > 0) & (y <= 256) & (x > 2) & (x <= 258)
    shapes = [square, (y == 131) & (x == 67), (y == y.max()) & (x == x.max())]
    yield two_sets(shapes, shapes[:2], square, space)

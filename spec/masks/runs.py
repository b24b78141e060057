"""Masks as runs: at the edges of the string's digits, across columns, and of length 0.

A case holds the mask, which shrinks freely, and not the runs, which have to add up.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from detspec.reference.masks import rle as reference
from detspec.spec.core.domain import Case, Limit, Space, count_limits
from detspec.spec.core.dtypes import Array
from detspec.spec.core.fields import Field, Layout, integer
from detspec.spec.core.source import RandomSource, Source
from detspec.spec.masks import cases

_MOST_PIXELS = 2**26

MASK = Field("mask", ("height", "width"), least=0, most=1)
FIELDS = (
    MASK,
    # How many runs of length 0 split the runs before each pixel, and how many follow the last.
    Field("splits", ("height", "width"), type="integer", least=0, most=64),
    integer("trailing", 0),
)
SIDES = count_limits("side", lambda case: case["mask"].shape, 1, 512)
LIMITS = (
    *SIDES,
    Limit(
        "empty_runs",
        True,
        "whether a run after the first may have length 0",
        lambda case: bool(case["splits"].any() or case["trailing"]),
        narrower=(False,),
    ),
)

# A digit of the string holds -16 to 15, and two hold -512 to 511.
_LENGTHS = (1, 2, 3, 15, 16, 17, 18, 31, 32, 33, 511, 512, 513, 514)


def counts_of(case: Case) -> Array:
    pixels = case["mask"].ravel("F") != 0
    changes = np.diff(pixels, prepend=False) + 2 * case.get("splits", np.int64(0)).ravel("F")
    ends = np.repeat(np.arange(pixels.size + 1), np.append(changes, case.get("trailing", 0)))
    return np.diff(ends, prepend=0, append=pixels.size)


def mask_of(counts: Sequence[int] | Array, size: Sequence[int]) -> Array:
    return np.repeat(np.arange(len(counts)) % 2, counts).reshape(size, order="F")


def _unpack(counts: Any, size: Sequence[int]) -> Case:
    counts = reference.rle_from_string(counts) if isinstance(counts, str) else counts
    if not all(count >= 0 for count in counts) or sum(map(int, counts)) != math.prod(size):
        raise ValueError("the runs do not fill the mask")
    if math.prod(size) > _MOST_PIXELS:
        raise ValueError(f"a mask can be judged with up to {_MOST_PIXELS:,} pixels")
    mask = mask_of(counts, size)
    changes = np.bincount(np.cumsum(counts)[:-1], minlength=mask.size + 1)
    splits = changes[:-1].reshape(size, order="F") // 2
    return {"mask": mask, "splits": splits, "trailing": int(changes[-1])}


def _pack_string(case: Case) -> tuple[str, tuple[int, ...]]:
    return reference.rle_to_string(counts_of(case).tolist()), case["mask"].shape


AS_RUNS = Layout(("counts", "size"), lambda case: (counts_of(case), case["mask"].shape), _unpack)
AS_STRING = Layout(("counts", "size"), _pack_string, _unpack)


def _case(mask: Array, space: Space, split_at: Sequence[int] = (), trailing: int = 0) -> Case:
    """Padded or cut to the domain's sides. `split_at` counts pixels down the columns."""
    height, width = (space.count("side", side) for side in mask.shape)
    mask = mask[:height, :width]
    mask = np.pad(mask, ((0, height - len(mask)), (0, width - mask.shape[1])))
    allowed = space.bounds.get("empty_runs", False)
    splits = np.bincount(np.array(split_at, int) % mask.size, minlength=mask.size) * allowed
    return {
        "mask": mask,
        "splits": splits.reshape(mask.shape, order="F"),
        "trailing": trailing * allowed,
    }


def probes(space: Space) -> Iterator[Case]:
    yield _case(mask_of([4, 2, 1, 3, 5], (3, 5)), space)
    yield _case(mask_of([0, 2, 1, 1, 2], (2, 3)), space)
    yield _case(mask_of([6], (2, 3)), space)
    yield _case(mask_of([0, 6], (2, 3)), space)
    yield _case(mask_of([4, 1, 4], (3, 3)), space, [1])
    yield _case(mask_of([6], (2, 3)), space, [3], 1)


def build(source: Source, space: Space) -> Case:
    if source.chance(0.3):
        lengths = source.several(lambda source: source.choice(_LENGTHS), 1, 7, 0.7)
        counts, height = [0] * source.below(2) + lengths, source.choice((5, 16, 37))
        counts[-1] += -sum(counts) % height
        mask = mask_of(counts, (height, sum(counts) // height))
    else:
        mask = cases.painter(source)[0](source)
    split_at = source.several(lambda source: source.below(mask.size), 0, 3, 0.3)
    return _case(mask, space, split_at, source.integer(1, 2) if source.chance(0.1) else 0)


def build_large(source: RandomSource, space: Space) -> Iterator[Case]:
    side = space["max_side"]
    for height, width, radius in ((65, 67, 0.8), (3, side, 0.8), (side, side, 0.01)):
        yield _case(cases.blobs(source, 1, height, width, radius)[0], space)
    # Long runs of both kinds, and a long way down from one to the next but one.
    order = np.arange(side * side).reshape(side, side).T
    yield _case((order > side * side // 3) & (order % (side * side // 2 + 1) != 5), space, [7])

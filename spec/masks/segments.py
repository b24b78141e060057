"""Panoptic maps: segments that overlap by half, void on either side, crowd, and sparse ids."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from detspec.spec.core.domain import Case, Limit, Space
from detspec.spec.core.dtypes import Array
from detspec.spec.core.fields import Field
from detspec.spec.core.source import RandomSource, Source
from detspec.spec.masks import means
from detspec.spec.masks.label_maps import fitted

FIELDS = (
    Field("predictions", ("images", "height", "width", 2), "labels", least=0),
    Field("targets", ("images", "height", "width", 2), "labels", least=0),
    Field("things", ("things",), "labels", "integer", plain=True, least=0),
    Field("stuffs", ("stuffs",), "labels", "integer", plain=True, least=0),
)
CROWD_IDS = Field("crowd_ids", ("crowds",), "labels", "integer", plain=True, least=0)

_VOID = 255
# The order of a Python set of 1 and 8 is not that of the numbers.
_CATEGORIES = (((1,), (2,)), ((0, 1), (2, 3)), ((), (1, 8)), ((1, 8), ()), ((2, 17, 90), (0, 200)))


def categories(case: Case) -> tuple[int, ...]:
    return (*case["things"], *case["stuffs"])


def has_void(case: Case, side: str) -> bool:
    return not set(np.unique(case[side][..., 0]).tolist()) <= set(categories(case))


def is_valid(case: Case) -> bool:
    rising = all([*case[name]] == sorted(case[name]) for name in ("things", "stuffs"))
    distinct = 0 < len(categories(case)) == len(set(categories(case)))
    labels, ids = case["targets"][..., 0], case["targets"][..., 1]
    crowd = np.isin(labels, case["things"]) & np.isin(ids, case.get("crowd_ids", ()))
    # With no true segment to find, the mean may be 0/0.
    return rising and distinct and bool((np.isin(labels, categories(case)) & ~crowd).any())


def _void_limit(key: str, side: str) -> Limit:
    meaning = f"whether the {side} may have a category that is in neither list"
    return Limit(key, True, meaning, lambda case: has_void(case, side), narrower=(False,))


LIMITS = (
    *means.LIMITS,
    Limit(
        "max_instance_id",
        999,
        "the highest instance id",
        lambda case: max(case[side][..., 1].max() for side in ("predictions", "targets")),
        narrower=(255,),
        widest=2**24,
    ),
    _void_limit("void_in_predictions", "predictions"),
    _void_limit("void_in_targets", "targets"),
)


def _case(
    predictions: Any, targets: Any, things: Sequence[int], stuffs: Sequence[int], space: Space
) -> Case:
    case: Case = {"things": things, "stuffs": stuffs}
    for side, maps in (("predictions", predictions), ("targets", targets)):
        case[side] = pixels = fitted(maps, space)
        pixels[..., 1] %= space["max_instance_id"] + 1
        if not space[f"void_in_{side}"]:
            pixels[~np.isin(pixels[..., 0], categories(case)), 0] = categories(case)[-1]
    return case


def in_a_row(prediction: str, target: str, space: Space) -> Case:
    """Digits are instances of the thing 1, s is the stuff 2, and a dot is void."""
    others = {"s": (2, 0), ".": (_VOID, 0)}
    found, true = ([[[others.get(c) or (1, int(c)) for c in row]]] for row in (prediction, target))
    return _case(found, true, (1,), (2,), space)


def probes(space: Space) -> Iterator[Case]:
    order = np.arange(60).reshape(3, 4, 5)
    found, true = (np.stack([1 + at // 30, at // 10], -1) for at in (order * 0.9, order))
    yield _case(found.astype(int), true, (1,), (2,), space)
    for rows in (
        ("1", "1"),
        ("111", "11."),
        ("1122s", "11..s"),
        ("111.", "1111"),
        ("..s", "11s"),
        ("1s", "11"),
    ):
        yield in_a_row(*rows, space)


def build(source: Source, space: Space) -> Case:
    things, stuffs = source.choice(_CATEGORIES)
    void = _VOID if 0 in (*things, *stuffs) else source.choice((0, _VOID))
    labels = (*things, *things, *stuffs, void)
    ids = (1, 2, 0, 3, 1, 2, 257, space["max_instance_id"])
    height, width = source.integer(1, 3), source.integer(1, 8)

    def painted(source: Source, pixels: Array, more: float) -> Array:
        def stroke(source: Source) -> None:
            y, x = source.below(height), source.below(width)
            rows, columns = (
                slice(y, source.integer(y + 1, height)),
                slice(x, x + source.integer(1, 4)),
            )
            pixels[rows, columns] = source.choice(labels), source.choice(ids)

        source.several(stroke, 0, 5, more)
        return pixels

    def image(source: Source) -> tuple[Array, Array]:
        ground = np.full((height, width, 2), (source.choice(labels), source.choice(ids)))
        target = painted(source, ground, 0.7)
        # Instance ids say only which pixels belong together.
        renamed = target ^ np.array([0, source.below(4)])
        return painted(source, np.roll(renamed, int(source.chance(0.2)), 1), 0.6), target

    zoom = 17 if source.chance(0.04) else 1
    maps = np.array(source.several(image, 1, 4, 0.4)).repeat(zoom, 2).repeat(zoom, 3)
    return _case(maps[:, 0], maps[:, 1], things, stuffs, space)


def build_large(source: RandomSource, space: Space) -> Iterator[Case]:
    rng, side = source.bulk(), space["max_side"]
    things, stuffs = _CATEGORIES[-1]
    for images, height, width, across in ((space["max_images"], 9, 16, 2), (1, side, side, 24)):
        cells = images, across, across
        labels = rng.choice([*things, *things, *stuffs, _VOID], cells)
        true = np.stack([labels, np.arange(labels.size).reshape(cells)], -1)
        found = np.where(rng.random((*cells, 1)) < 0.2, np.roll(true, 1, 1), true)
        rows, columns = np.arange(height) * across // height, np.arange(width) * across // width
        shifted = np.roll(columns, width // across // 4)
        yield _case(
            found[:, rows][:, :, shifted], true[:, rows][:, :, columns], things, stuffs, space
        )

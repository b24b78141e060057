from functools import partial

import numpy as np

from tests.planted import Planted


def sizes_of(boxes, offset=0):
    sides = boxes[:, 2:] - boxes[:, :2] + offset
    return np.sqrt(sides[:, 0] * sides[:, 1])


def level(boxes, offset=0, eps=0, whole=np.floor, coarsest=5):
    return np.clip(whole(4 + np.log2(sizes_of(boxes, offset) / 224 + eps)), 2, coarsest)


def level_by_steps(boxes, side="right"):
    return 2 + np.searchsorted([112, 224, 448], sizes_of(boxes.astype(np.float64)), side)


FOLLOWS_SIZE = {"rule": "level-follows-the-size", "shrinks_to": {"boxes": 1}}

FAULTS = [
    Planted("rounds to nearest", "fpn_level", partial(level, whole=np.round), **FOLLOWS_SIZE),
    Planted("a step goes down", "fpn_level", partial(level_by_steps, side="left"), **FOLLOWS_SIZE),
    Planted("reaches level 6", "fpn_level", partial(level, coarsest=6), **FOLLOWS_SIZE),
    Planted("large eps", "fpn_level", partial(level, eps=1e-3), **FOLLOWS_SIZE),
    Planted(
        "float16 areas overflow",
        "fpn_level",
        level,
        kind="precision",
        settings={"dtypes": ["float16"]},
        **FOLLOWS_SIZE,
    ),
]

VARIANTS = [
    Planted("plain", "fpn_level", level, conventions={"pixel_offset": 0}),
    Planted(
        "eps and plus one",
        "fpn_level",
        partial(level, offset=1, eps=1e-6),
        settings={"dtypes": ["float32", "float64"]},
        conventions={"pixel_offset": 1},
    ),
    Planted(
        "by steps",
        "fpn_level",
        level_by_steps,
        settings={"dtypes": ["float16", "bfloat16", "uint8", "int16"]},
    ),
]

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


def convolve(maps, kernels, border="constant"):
    side, (height, width) = kernels.shape[-1], maps.shape[2:]
    padded = np.pad(maps, [(0, 0)] * 2 + [(side // 2, side // 2)] * 2, border)
    return sum(
        np.einsum("bchw,dc->bdhw", padded[..., y : y + height, x : x + width], kernels[..., y, x])
        for y, x in np.ndindex(side, side)
    )


def top_down(features, laterals, outputs, passes_on="M", crop=0, border="constant"):
    pyramid, above = [], None
    for maps, lateral, output in reversed([*zip(features, laterals, outputs, strict=True)]):
        merged = own = convolve(maps, lateral)
        if above is not None:
            doubled = above.repeat(2, axis=2).repeat(2, axis=3)
            y, x = (crop * (side % 2) for side in own.shape[2:])
            merged = own + doubled[..., y : y + own.shape[2], x : x + own.shape[3]]
        pyramid.insert(0, convolve(merged, output, border))
        above = {"M": merged, "P": pyramid[0], "lateral": own}[passes_on]
    return [*pyramid, pyramid[-1][..., ::2, ::2]]


def top_down_pooling_rows(features, laterals, outputs):
    *pyramid, _ = top_down(features, laterals, outputs)
    starts = np.arange(0, pyramid[-1].shape[2], 2)
    return [*pyramid, np.maximum.reduceat(pyramid[-1], starts, axis=2)[..., ::2]]


def halvings(image_size, up=1):
    sizes = [np.array(image_size)]
    for level in range(1, 7):
        sizes.append((sizes[-1] + (up or level == 6)) // 2)
    return sizes[2:]


MERGES = "levels-merge-from-the-top-down"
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
    Planted(
        "passes P down",
        "fpn_top_down",
        partial(top_down, passes_on="P"),
        MERGES,
        shrinks_to={"levels": 2, "height": 2, "width": 2},
    ),
    Planted(
        "passes only the lateral map down",
        "fpn_top_down",
        partial(top_down, passes_on="lateral"),
        MERGES,
        shrinks_to={"levels": 3},
    ),
    Planted("crops the wrong end", "fpn_top_down", partial(top_down, crop=1), MERGES),
    Planted("repeats the border", "fpn_top_down", partial(top_down, border="edge"), MERGES),
    Planted("pools the top level", "fpn_top_down", top_down_pooling_rows, "extra-level-subsamples"),
    Planted(
        "rounds to nearest",
        "pyramid_sizes",
        lambda size: [np.round(np.array(size) / 2**level) for level in range(2, 7)],
        "each-level-halves-the-last",
    ),
    Planted(
        "follows the side",
        "image_pyramid_cost",
        np.sum,
        "cost-follows-area",
        shrinks_to={"scales": 1},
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
    Planted(
        "in its own dtype", "fpn_top_down", top_down, settings={"dtypes": ["float32", "float16"]}
    ),
    Planted(
        "a dict",
        "fpn_top_down",
        lambda *arguments: dict(enumerate(top_down(*arguments))),
        settings={"domain": {"odd_sides": False}},
    ),
    Planted("by halving", "pyramid_sizes", halvings, conventions={"rounding": "ceil"}),
    Planted(
        "by pooling", "pyramid_sizes", partial(halvings, up=0), conventions={"rounding": "floor"}
    ),
    Planted("a dot product", "image_pyramid_cost", lambda scales: scales @ scales),
]

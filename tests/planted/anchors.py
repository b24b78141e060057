from functools import partial

import numpy as np

from tests.planted import Planted

CLAMP = np.log(1000 / 16).item()
SSD = (10, 10, 5, 5)


def centre_and_size(boxes, offset=0):
    size = boxes[:, 2:] - boxes[:, :2] + offset
    return boxes[:, :2] + size / 2, size


def encode(boxes, anchors, weights=(1, 1, 1, 1), offset=0, eps=0, shift_by_box=False):
    (centre, size), (origin, unit) = (centre_and_size(b, offset) for b in (boxes, anchors))
    shift = (centre - origin) / (size if shift_by_box else unit + eps)
    offsets = np.hstack([shift, np.log(size / (unit + eps))])
    return offsets * np.array(weights, offsets.dtype)


def encode_by_logs(boxes, anchors):
    shift = (boxes[:, :2] + boxes[:, 2:]) / 2 - (anchors[:, :2] + anchors[:, 2:]) / 2
    size, unit = boxes[:, 2:] - boxes[:, :2], anchors[:, 2:] - anchors[:, :2]
    return np.hstack([shift * (1 / unit), np.log(size) - np.log(unit)])


def encode_with_eps_in_the_log(boxes, anchors):
    offsets = encode(boxes, anchors)
    offsets[:, 2:] = np.log(centre_and_size(boxes)[1] / centre_and_size(anchors)[1] + 1e-6)
    return offsets


def decode(offsets, anchors, weights=(1, 1, 1, 1), offset=0, low=None, high=CLAMP, undo=True):
    offsets = offsets / np.array(weights, offsets.dtype)
    origin, unit = centre_and_size(anchors, offset)
    centre, size = origin + offsets[:, :2] * unit, unit * np.exp(np.clip(offsets[:, 2:], low, high))
    return np.hstack([centre - size / 2, centre + size / 2 - offset * undo])


def decode_in_place(offsets, anchors):
    offsets /= np.array(SSD, offsets.dtype)
    return decode(offsets, anchors)


def grid(image_size, stride, sizes, ratios, centre=0, cells=np.ceil, rounded=None, indexing="xy"):
    widths, heights = np.outer(ratios**-0.5, sizes).ravel(), np.outer(ratios**0.5, sizes).ravel()
    shapes = np.stack([-widths, -heights, widths, heights], axis=1) / 2
    ys, xs = ((np.arange(cells(side / stride)) + centre) * stride for side in image_size)
    xs, ys = np.meshgrid(xs, ys, indexing=indexing)
    shifts = np.stack([xs, ys, xs, ys], axis=-1).reshape(-1, 1, 4).astype(sizes.dtype)
    return (shifts + (rounded(shapes) if rounded else shapes)).reshape(-1, 4)


def grid_by_loops(image_size, stride, sizes, ratios):
    boxes = []
    for y in range(0, image_size[0], stride):
        for x in range(0, image_size[1], stride):
            for size in sizes.tolist():
                for ratio in ratios.tolist():
                    height = (size**2 / ratio) ** 0.5
                    x1, y1 = x + (stride - ratio * height) / 2, y + (stride - height) / 2
                    boxes.append((x1, y1, x1 + ratio * height, y1 + height))
    return np.array(boxes)


def defaults(image_size, grid_size, scales, ratios, between=None, clip=False, square=False):
    middle = between(scales) if between else np.sqrt(scales[0] * scales[1])
    shapes = [(scales[0], scales[0]), (middle, middle)]
    for root in np.sqrt(ratios):
        shapes += [(scales[0] * root, scales[0] / root), (scales[0] / root, scales[0] * root)]
    cells = np.indices(grid_size).reshape(2, -1, 1).transpose(1, 2, 0)[..., ::-1] + 0.5
    centres = (cells / (grid_size[0] if square else grid_size[::-1])).astype(scales.dtype)
    halves = np.array(shapes) / 2
    boxes = np.concatenate([centres - halves, centres + halves], axis=2).reshape(-1, 4)
    return (boxes.clip(0, 1) if clip else boxes) * np.tile(image_size[::-1], 2)


ENCODES, DECODES = "offsets-are-relative-to-the-anchor", "offsets-move-and-scale-the-anchor"
TILES = "every-shape-is-on-every-cell"
ONE_BOX = {"boxes": 1}
UNLIKE_FLOATS = {"dtypes": ["float64", "float16", "bfloat16"]}

FAULTS = [
    Planted(
        "shift in box sizes",
        "encode_boxes",
        partial(encode, shift_by_box=True),
        ENCODES,
        shrinks_to=ONE_BOX,
    ),
    Planted("large eps", "encode_boxes", partial(encode, eps=1e-5), ENCODES, shrinks_to=ONE_BOX),
    Planted("x and y swapped", "encode_boxes", lambda b, a: encode(b, a)[:, [1, 0, 3, 2]], ENCODES),
    Planted(
        "uint8 sums wrap",
        "encode_boxes",
        encode_by_logs,
        ENCODES,
        "precision",
        {"dtypes": ["uint8"]},
    ),
    Planted(
        "the extra pixel stays",
        "decode_boxes",
        partial(decode, offset=1, undo=False),
        DECODES,
        shrinks_to=ONE_BOX,
    ),
    Planted(
        "clamps before the weights",
        "decode_boxes",
        partial(decode, weights=SSD, high=CLAMP / 5),
        DECODES,
        shrinks_to=ONE_BOX,
    ),
    Planted(
        "clamps the shifts too",
        "decode_boxes",
        lambda offsets, anchors: decode(np.minimum(offsets, CLAMP), anchors),
        DECODES,
        shrinks_to=ONE_BOX,
    ),
    Planted("overwrites", "decode_boxes", decode_in_place, "leaves-inputs-unchanged", "mutation"),
    Planted(
        "only the encoder counts pixels",
        "decode_boxes",
        decode,
        "undoes-the-encoder",
        settings={"forward": partial(encode, offset=1)},
        shrinks_to=ONE_BOX,
    ),
    Planted(
        "a partial cell is lost",
        "anchor_grid",
        partial(grid, cells=np.floor),
        "output-is-well-formed",
    ),
    Planted(
        "column by column",
        "anchor_grid",
        partial(grid, indexing="ij"),
        TILES,
        shrinks_to={"sizes": 1, "ratios": 1},
    ),
    Planted("truncates", "anchor_grid", partial(grid, rounded=np.trunc), TILES),
    Planted(
        "arithmetic mean",
        "default_boxes",
        partial(defaults, between=np.mean),
        TILES,
        shrinks_to={"ratios": 1},
    ),
    Planted("assumes a square grid", "default_boxes", partial(defaults, square=True), TILES),
]

VARIANTS = [
    Planted(
        "by logs", "encode_boxes", encode_by_logs, conventions={"weights": "1,1,1,1", "eps": 0}
    ),
    Planted("in its own dtype", "encode_boxes", encode, settings=UNLIKE_FLOATS),
    Planted(
        "weights and plus one",
        "encode_boxes",
        partial(encode, weights=SSD, offset=1),
        conventions={"weights": "10,10,5,5", "pixel_offset": 1},
    ),
    Planted("eps", "encode_boxes", partial(encode, eps=1e-8), conventions={"eps": 1e-8}),
    Planted("eps in the log", "encode_boxes", encode_with_eps_in_the_log),
    Planted(
        "declared weights",
        "encode_boxes",
        partial(encode, weights=(2, 3, 0.5, 1)),
        settings={"conventions": {"weights": (2, 3, 0.5, 1)}},
    ),
    Planted("in its own dtype", "decode_boxes", decode, settings=UNLIKE_FLOATS),
    Planted("no clamp", "decode_boxes", partial(decode, high=None), conventions={"clamp": "none"}),
    Planted(
        "two clamps, weights and plus one",
        "decode_boxes",
        partial(decode, weights=SSD, offset=1, low=-CLAMP),
        conventions={"weights": "10,10,5,5", "pixel_offset": 1, "clamp": "both"},
    ),
    Planted(
        "declared clamp",
        "decode_boxes",
        partial(decode, high=4),
        settings={"conventions": {"clamp": 4}},
    ),
    Planted(
        "round trip with its own weights",
        "decode_boxes",
        partial(decode, weights=(7, 3, 2, 9), offset=1, low=-CLAMP),
        settings={"forward": partial(encode, weights=(7, 3, 2, 9), offset=1)},
    ),
    Planted("round trip", "decode_boxes", decode, settings={"forward": partial(encode, eps=1e-6)}),
    Planted("in its own dtype", "anchor_grid", grid, settings=UNLIKE_FLOATS),
    Planted(
        "rounds halves up",
        "anchor_grid",
        partial(grid, rounded=lambda x: np.sign(x) * np.floor(abs(x) + 0.5)),
        conventions={"rounding": "half_extents"},
    ),
    Planted(
        "by loops",
        "anchor_grid",
        grid_by_loops,
        conventions={"ratio": "w/h", "order": "size_outer", "centre_offset": 0.5},
    ),
    Planted("unclipped", "default_boxes", defaults, settings=UNLIKE_FLOATS),
    Planted(
        "clipped", "default_boxes", partial(defaults, clip=True), conventions={"clip": "corners"}
    ),
]

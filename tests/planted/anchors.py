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


ENCODES, DECODES = "offsets-are-relative-to-the-anchor", "offsets-move-and-scale-the-anchor"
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
]

import math
from functools import partial

import numpy as np

from tests.planted import Planted


def geometry(input_size, image_size, size=round, split=math.floor, per_axis=True, most=math.inf):
    """The gain, the padding and the image's side, for each of x1, y1, x2, y2."""
    (rows, columns), (height, width) = input_size, image_size
    ratio = min(rows / height, columns / width, most)
    new_width, new_height = max(size(width * ratio), 1), max(size(height * ratio), 1)
    gain = [new_width / width, new_height / height] if per_axis else [ratio, ratio]
    pad = [split((columns - new_width) / 2), split((rows - new_height) / 2)]
    return np.array(gain * 2), np.array(pad * 2), np.array([width, height] * 2)


def forward(boxes, input_size, image_size, **roundings):
    gain, pad, _ = geometry(input_size, image_size, **roundings)
    return boxes * gain + pad


def back(boxes, input_size, image_size, short=0, **roundings):
    gain, pad, sides = geometry(input_size, image_size, **roundings)
    return np.clip((boxes - pad) / gain, 0, sides - short)


def padding_swapped(boxes, input_size, image_size):
    gain, pad, sides = geometry(input_size, image_size)
    return np.clip((boxes - pad[::-1]) / gain, 0, sides)


def clipping_swapped(boxes, input_size, image_size):
    gain, pad, sides = geometry(input_size, image_size)
    return np.clip((boxes - pad) / gain, 0, sides[::-1])


def unclipped(boxes, input_size, image_size):
    gain, pad, _ = geometry(input_size, image_size)
    return (boxes - pad) / gain


def padded_first(boxes, input_size, image_size):
    gain, pad, _ = geometry(input_size, image_size)
    return (boxes + pad) * gain


def corners_disagree(boxes, input_size, image_size):
    """Each half is right alone: they differ only where a resized side is an exact half."""
    down = back(boxes, input_size, image_size, size=lambda side: math.ceil(side - 0.5))
    up = back(boxes, input_size, image_size, size=lambda side: math.floor(side + 0.5))
    return np.hstack([down[:, :2], up[:, 2:]])


def all_in_float32(boxes, input_size, image_size, size):
    room, image = np.float32(input_size[::-1] * 2), np.float32(image_size[::-1] * 2)
    resized = np.maximum(size(image * (room / image).min()), 1)
    scale = image / resized
    return np.clip(boxes * scale - (room - resized) // 2 * scale, 0, image)


def about_the_centre(boxes, input_size, image_size):
    room, image = np.float32(input_size[::-1] * 2), np.float32(image_size[::-1] * 2)
    return np.clip((boxes - room / 2) * (image / room).max() + image / 2, 0, image)


def to_the_stride(boxes, input_size, image_size):
    gain, _, sides = geometry(input_size, image_size)
    resized = np.round(gain * sides)
    spare = (np.array(input_size[::-1] * 2) - resized) % 32
    return boxes * gain + spare // 2, (resized + spare)[1::-1]


def in_own_dtype(step, boxes, *sizes):
    return step(boxes, *sizes).astype(boxes.dtype)


UNDOES, RETURNS = "undoes-the-letterbox", "round-trip-returns-the-boxes"
ONE_BOX = {"boxes": 1}
LIKE = {"like": "ultralytics"}
unrounded = partial(back, size=float, split=float)


def fault(name, function, rule=UNDOES, **settings):
    return Planted(name, "unletterbox", function, rule, settings=settings, shrinks_to=ONE_BOX)


def variant(name, function, settings=None, **conventions):
    return Planted(name, "unletterbox", function, settings=settings or {}, conventions=conventions)


FAULTS = [
    fault("padding swapped", padding_swapped),
    fault("padding unrounded", unrounded, **LIKE),
    fault("clipping swapped", clipping_swapped),
    fault("clipping one short", partial(back, short=1), **LIKE),
    fault("no clipping", unclipped),
    fault("whole pixels", lambda boxes, room, image: np.round(back(boxes, room, image))),
    fault("corners round a half differently", corners_disagree),
    fault("half a pixel of padding too many", partial(back, split=float), RETURNS, forward=forward),
    fault("gain taken from a rounded input", back, RETURNS, forward=to_the_stride),
    Planted("padded first", "letterbox", padded_first, "follows-the-image", shrinks_to=ONE_BOX),
]

VARIANTS = [
    variant("plain", back, LIKE, size_rounding="nearest", pad_split="floor", clip="size"),
    variant("unrounded", unrounded, size_rounding="none", pad_split="exact"),
    variant("about the centre", about_the_centre, size_rounding="none", pad_split="exact"),
    variant("one short", partial(back, short=1), clip="size-1"),
    variant("never enlarged", partial(back, most=1), scale_up=False),
    variant("truncated", partial(back, size=int, per_axis=False), inverse_gain="ratio"),
    variant("padding half to even", partial(back, split=round), pad_split="half_even"),
    variant("padding half up", partial(back, split=math.ceil), pad_split="half_up"),
    variant(
        "padding from the ratio",
        partial(back, size=float, split=lambda pad: round(pad - 0.1)),
        pad_split="from_ratio",
    ),
    variant("float32 half up", partial(all_in_float32, size=lambda x: np.floor(x + 0.5)), LIKE),
    variant("float32 floor", partial(all_in_float32, size=np.floor), size_rounding="floor"),
    variant("narrow", back, {"dtypes": ["float16", "bfloat16", "uint8"]}),
    variant(
        "round trip",
        partial(in_own_dtype, back),
        {"forward": partial(in_own_dtype, forward), "dtypes": ["float32", "float64", "float16"]},
    ),
    Planted("plain", "letterbox", forward, conventions={"gain": "per_axis"}),
    Planted("by ratio", "letterbox", partial(forward, per_axis=False), settings=LIKE),
]

import numpy as np

from tests.planted import Planted


def encode(mask, order="F", background_first=True):
    pixels = np.append(False if background_first else mask[0, 0], mask.ravel(order))
    ends = np.flatnonzero(pixels[1:] != pixels[:-1])
    return np.diff(ends, prepend=0, append=mask.size)


def encode_column_by_column(mask):
    """Legal, with a run of length 0 wherever a column starts as the last one ended."""
    runs = [encode(column[:, None]).tolist() for column in mask.T]
    return [run for own in runs for run in own + [0] * (len(own) % 2)]


def compress(mask, first_difference=3, signed=True):
    runs, text = encode(mask).tolist(), ""
    for index, run in enumerate(runs):
        number = run - runs[index - 2] if index >= first_difference else run
        while number >> (4 if signed else 5) not in (0, -1):
            text, number = text + chr(80 + number % 32), number >> 5
        text += chr(48 + number % 32)
    return {"size": mask.shape, "counts": text.encode()}


def decode(counts, size, order="F"):
    return np.repeat(np.arange(len(counts)) % 2 == 1, counts).reshape(size, order=order)


def decode_by_toggling(counts, size):
    toggles = np.zeros(counts.sum() + 1, int)
    toggles[counts.cumsum()] = 1
    return (toggles[:-1].cumsum() % 2).reshape(size, order="F")


def box_of_run_ends(counts, size, skip_empty=False):
    ends = counts.cumsum()
    runs = [
        (a, b - 1) for a, b in zip(ends[::2], ends[1::2], strict=False) if b > a or not skip_empty
    ]
    if not decode(counts, size).any():
        return 0, 0, 0, 0
    xs, ys = np.divmod(runs, size[0])
    return xs.min(), ys.min(), xs.max() + 1, ys.max() + 1


def box(mask, beyond=0, empty=(0, 0, 0, 0)):
    ys, xs = np.nonzero(mask)
    if empty and not len(xs):
        return empty
    return xs.min(), ys.min(), xs.max() + beyond, ys.max() + beyond


def each(function, **keywords):
    return lambda masks: np.array([function(mask, **keywords) for mask in masks])


RUNS, TIGHT = "runs-describe-the-mask", "is-the-least-box-around-the-pixels"
ONE_PIXEL = {"height": 1, "width": 1}

FAULTS = [
    Planted("along rows", "rle_encode", lambda m: encode(m, "C"), RUNS, shrinks_to={"height": 2}),
    Planted(
        "starts with whatever comes first",
        "rle_encode",
        lambda mask: encode(mask, background_first=False),
        RUNS,
        shrinks_to=ONE_PIXEL,
    ),
    Planted("differences start early", "rle_encode", lambda mask: compress(mask, 2), RUNS),
    Planted("no room for the sign", "rle_encode", lambda mask: compress(mask, signed=False), RUNS),
    Planted("along rows", "rle_decode", lambda *call: decode(*call, "C"), RUNS),
    Planted("an empty run toggles once", "rle_decode", decode_by_toggling, RUNS),
    Planted(
        "empty runs stretch the box",
        "rle_to_box",
        lambda counts, size: (
            box(decode(counts, size), 1) if counts[1:].all() else box_of_run_ends(counts, size)
        ),
        TIGHT,
        shrinks_to={"height": 2, "width": 2},
    ),
    Planted(
        "a run across columns is not seen",
        "rle_to_box",
        lambda *call: box_of_run_ends(*call, skip_empty=True),
        TIGHT,
        shrinks_to={"height": 2, "width": 2},
    ),
    Planted(
        "an empty mask crashes",
        "masks_to_boxes",
        each(box, empty=None),
        "accepts-valid-input",
        "crash",
        shrinks_to={"masks": 1, **ONE_PIXEL},
    ),
    Planted("rows first", "masks_to_boxes", each(lambda mask: box(mask.T)), TIGHT),
]

VARIANTS = [
    Planted("column by column", "rle_encode", encode_column_by_column),
    Planted("as a dict", "rle_encode", compress),
    Planted("plain", "rle_decode", decode),
    Planted(
        "outer edges",
        "masks_to_boxes",
        each(box, beyond=1, empty=(-1, -1, -1, -1)),
        conventions={"pixel_offset": 0, "empty_mask": "unspecified"},
    ),
]

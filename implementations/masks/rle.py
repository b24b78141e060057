"""COCO's run-length encoding: runs go down the columns, and the first is of background."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from detspec.implementations import _arrays
from detspec.implementations._arrays import Array, ArrayOrTensor
from detspec.implementations._checks import check_count, check_shapes
from detspec.implementations.masks import _rle_cpu
from detspec.implementations.masks._reading import as_bytes, labels_on_host

__all__ = [
    "RleError",
    "rle_decode",
    "rle_encode",
    "rle_from_string",
    "rle_to_string",
]

MOST_PIXELS = _rle_cpu.LONGEST_RUN
Text = str | bytes  # no `type` statement, so that isinstance takes it

_CAUSES = {
    _rle_cpu.BAD_CHARACTER: "the RLE string has a character outside '0' to 'o' at position {}",
    _rle_cpu.CUT_SHORT: "the RLE string is cut short: its number at position {} does not end",
    _rle_cpu.NEGATIVE_RUN: "the RLE string has a negative run at position {}",
    _rle_cpu.LONG_RUN: f"the RLE string has a run above {MOST_PIXELS} at position {{}}",
}


class RleError(ValueError):
    """Runs that describe no mask of the size. `index` says which string of several is at fault."""

    def __init__(self, cause: str, index: int = 0) -> None:
        super().__init__(cause)
        self.index = index


def rle_encode(mask: ArrayOrTensor) -> ArrayOrTensor:
    """The int64 runs of an (H, W) mask. Only the first can be 0. Any value but 0 is foreground."""
    check_shapes(mask=(mask, ("H", "W")))
    by_columns = isinstance(mask, np.ndarray) and mask.flags.f_contiguous
    pixels = as_bytes("mask", mask.T).T if by_columns else as_bytes("mask", mask)
    pixels = pixels.cpu().numpy() if _arrays.on_cuda(pixels) else pixels
    dear_to_transpose = not by_columns and pixels.size >= 4096
    runs = _sparse_runs(pixels.astype(bool, copy=False)) if dear_to_transpose else None
    if runs is None:
        room = np.empty(pixels.size + 1, np.int64)
        runs = room[: _rle_cpu.find_runs(pixels.ravel("F").view(np.uint8), room)].copy()
    return _arrays.like(runs, mask)


def _sparse_runs(pixels: Array) -> Array | None:
    """Of a mask stored row by row, if it has few changes: those are quicker to transpose."""
    height, width = pixels.shape
    changes = np.empty((height, width), bool)
    np.not_equal(pixels[1:], pixels[:-1], out=changes[1:])
    np.not_equal(pixels[0, 1:], pixels[-1, :-1], out=changes[0, 1:])
    changes[0, 0] = pixels[0, 0]
    if np.count_nonzero(changes) > pixels.size // 32:
        return None
    rows, columns = np.divmod(changes.ravel().nonzero()[0], width)
    places: Array = np.sort(columns * height + rows)
    return np.diff(places, prepend=0, append=pixels.size)


def rle_decode(counts: Any, size: Sequence[int]) -> Any:
    """The bool mask of this (height, width), from runs or from the compressed string.

    It is a tensor if `counts` is, and otherwise a NumPy array. Like pycocotools' masks, it is
    stored column by column. Runs of length 0 may come anywhere.
    """
    height, width = checked_size(size)
    runs = rle_from_string(counts) if isinstance(counts, Text) else _checked_runs(counts)
    if (total := int(runs.sum())) != height * width:
        raise RleError(mismatch(total, height, width))
    values = np.zeros(len(runs), bool)
    values[1::2] = True
    mask = values.repeat(runs).reshape(width, height).T
    return _arrays.like(mask, counts) if hasattr(counts, "device") else mask


def rle_to_string(counts: Any) -> str:
    """The runs as the compressed string of COCO's files."""
    runs = _checked_runs(counts)
    text = np.empty(_rle_cpu.MOST_GROUPS * len(runs), np.uint8)
    return text[: _rle_cpu.write(runs, text)].tobytes().decode()


def rle_from_string(text: Text) -> Array:
    """The int64 runs of a compressed string."""
    return read_strings([text])[0].astype(np.int64)


def read_strings(texts: Sequence[Text]) -> tuple[Array, Array]:
    """The uint32 runs of strings laid end to end, and the offset at which each one's begin."""
    encoded = [one.encode(errors="surrogatepass") if isinstance(one, str) else one for one in texts]
    characters = np.frombuffer(b"".join(encoded), np.uint8)
    lengths = np.array([*map(len, encoded)], np.int64)
    runs = np.empty(len(characters), np.uint32)
    offsets = np.empty(len(texts) + 1, np.int64)
    problem, index, position = _rle_cpu.read(characters, lengths, runs, offsets)
    if problem != _rle_cpu.FINE:
        raise RleError(_CAUSES[problem].format(position), index)
    return runs[: offsets[-1]], offsets


def mismatch(total: int, height: int, width: int) -> str:
    return f"the RLE runs add up to {total} pixels, but the mask is {height} by {width}"


def checked_size(size: Sequence[int]) -> tuple[int, int]:
    if len(size) != 2:
        raise ValueError(f"size must be (height, width), not {size}")
    height, width = size
    # The full check, which words the error, would take longer than reading the mask's string.
    if not (type(height) is type(width) is int and height > 0 < width):
        height, width = check_count("height", height), check_count("width", width)
    if (height or 1) * (width or 1) > MOST_PIXELS:
        raise RleError(f"a mask may have at most {MOST_PIXELS} pixels, not {height} by {width}")
    return height, width


def _checked_runs(counts: Any) -> Array:
    if not hasattr(counts, "device"):
        counts = np.array(counts, None if len(counts) else np.int64)
    check_shapes(counts=(counts, ("N",)))
    runs = labels_on_host("counts", counts)
    wide = runs.astype(np.int64, copy=False)
    if (index := _rle_cpu.first_out_of_range(wide)) >= 0:
        raise RleError(f"RLE run {index} must be from 0 to {MOST_PIXELS}, not {runs[index]}")
    return wide

"""Many run-length encoded masks at once: their areas, boxes and overlaps, without decoding."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from detspec.implementations._arrays import Array
from detspec.implementations._checks import check_shapes
from detspec.implementations._threads import spread
from detspec.implementations.masks import _packed_cpu, rle

__all__ = ["PackedMasks", "masks_to_rles", "pack_rles", "paired_intersections"]


@dataclass(frozen=True, eq=False)
class PackedMasks:
    """N masks, each of its own size, as int64 NumPy arrays."""

    sizes: Array
    """(N, 2): height and width."""
    areas: Array
    boxes: Array
    """(N, 4): the outer edges x1, y1, x2, y2, or zeros for an empty mask."""
    ends: Array
    """uint32: where the runs of mask i end is `ends[offsets[i] : offsets[i + 1]]`."""
    offsets: Array

    def __len__(self) -> int:
        return len(self.areas)


def masks_to_rles(masks: Any) -> list[dict[str, Any]]:
    """(N, H, W) masks as COCO's files hold them: a `size` and the compressed `counts` for each."""
    check_shapes(masks=(masks, ("N", "H", "W")))
    return [
        {"size": [*mask.shape], "counts": rle.rle_to_string(rle.rle_encode(mask))} for mask in masks
    ]


def pack_rles(rles: Sequence[Mapping[str, Any]]) -> PackedMasks:
    """Reads COCO's dicts, whose `counts` are a string or runs. A bad one raises an `RleError`."""
    texts: list[rle.Text] = []
    sides: list[int] = []
    for index, one in enumerate(rles):
        try:
            counts = one["counts"]
            sides += rle.checked_size(one["size"])
            texts.append(counts if isinstance(counts, rle.Text) else rle.rle_to_string(counts))
        except KeyError as error:
            raise rle.RleError(f"the RLE has no {error}", index) from None
        except (TypeError, ValueError) as error:
            raise rle.RleError(str(error), index) from None
    sizes = np.array(sides, np.int64).reshape(-1, 2)
    runs, offsets = rle.read_strings(texts)
    areas, boxes = np.zeros(len(sizes), np.int64), np.zeros((len(sizes), 4), np.int64)

    def measure(start: int, stop: int) -> None:
        index, total = _packed_cpu.measure(
            runs, offsets[start:], sizes[start:], areas[start:stop], boxes[start:]
        )
        if index >= 0:
            raise rle.RleError(rle.mismatch(total, *sizes[start + index]), start + index)

    spread(measure, len(sizes), 2 * len(runs))
    return PackedMasks(sizes, areas, boxes, runs, offsets)


def paired_intersections(
    masks1: PackedMasks, masks2: PackedMasks, rows: Array, columns: Array
) -> Array:
    """For each p, the number of pixels that mask `rows[p]` shares with mask `columns[p]`."""
    check_shapes(rows=(rows, ("P",)), columns=(columns, ("P",)))
    # The kernel checks no range. Unlike indexing, `take` never reads booleans as a selection.
    rows, columns = np.arange(len(masks1)).take(rows), np.arange(len(masks2)).take(columns)
    unlike = (masks1.sizes.take(rows, 0) != masks2.sizes.take(columns, 0)).ravel()
    for pair in unlike.nonzero()[0][:1] // 2:
        row, column = rows[pair], columns[pair]
        raise ValueError(
            f"masks1[{row}] has the size {masks1.sizes[row].tolist()}, "
            f"but masks2[{column}] has {masks2.sizes[column].tolist()}"
        )
    first, second = ((one.ends, one.offsets, one.boxes) for one in (masks1, masks2))
    shared = np.empty(len(rows), np.int64)

    def intersect(start: int, stop: int) -> None:
        _packed_cpu.intersect(first, second, rows[start:stop], columns[start:], shared[start:])

    spread(intersect, len(rows), 200 * len(rows))
    return shared

"""COCO's JSON: annotations, and results as a list or inside a full document."""

from collections.abc import Mapping, Sequence
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct

from detspec.evaluation.readers import common
from detspec.evaluation.readers.common import Annotations, Id, Where, plain_id, refuse_first
from detspec.evaluation.readers.documents import read_json
from detspec.implementations._arrays import Array
from detspec.implementations.masks.packed import pack_rles
from detspec.implementations.masks.rle import RleError
from detspec.implementations.precision.columns import Columns, mask_columns
from detspec.spec.core.errors import UsageError

type AnyId = int | float | str
type Sizes = Mapping[Id, tuple[float, float]]

# pycocotools walks along every edge, and takes about 80 bytes for each pixel of the way.
MOST_OUTLINE = 2 * 10**6
_MOST_VERTEX = 10**6


class Rle(Struct, gc=False):
    size: tuple[int, int]
    counts: str | list[int]


class _Image(Struct):
    id: AnyId
    file_name: str | None = None
    height: float | None = None
    width: float | None = None


class _Category(Struct):
    id: AnyId
    name: AnyId | None = None


class _Detection(Struct, gc=False):
    image_id: AnyId
    category_id: AnyId
    score: float
    bbox: tuple[float, ...] | None = None


class _Object(Struct, gc=False):
    image_id: AnyId
    category_id: AnyId
    bbox: tuple[float, ...] | None = None
    id: AnyId | None = None
    area: float | None = None
    iscrowd: bool | float | None = None
    difficult: bool | float | None = None


class _MaskedDetection(_Detection, gc=False):
    segmentation: Rle | list[list[float]] | None = None


class _MaskedObject(_Object, gc=False):
    segmentation: Rle | list[list[float]] | None = None


class _Document[Record](Struct):
    annotations: list[Record]
    images: list[_Image] = []
    categories: list[_Category] = []


# Polygons are most of a file, so they are parsed only where they are needed.
_TRUTHS = _Document[_Object], _Document[_MaskedObject]
_RESULTS = (
    list[_Detection] | _Document[_Detection],
    list[_MaskedDetection] | _Document[_MaskedDetection],
)


def read_truth(path: Path, *, masks: bool) -> Annotations:
    truth, records = _read(path, _TRUTHS, masks, {})
    if not truth.lists_images:
        raise UsageError(f"{path} lists no images, so it is not a COCO annotation file.")
    columns = truth.columns
    area = np.array([one.area for one in records], float)
    missing = np.array([one.area is None for one in records], bool)
    refuse_first(~(area >= 0) & ~missing, truth.where, lambda row: f"the area is {area[row]}")
    if missing.any():
        kind = "mask" if masks else "box"
        truth.notes.append(
            f"Objects with no area, which get that of their {kind}: {missing.sum()}."
        )
    columns["area"] = area
    columns["iscrowd"], columns["difficult"] = (
        _flags(records, key, truth.where) for key in ("iscrowd", "difficult")
    )
    ids = [f"row {row}" if one.id is None else one.id for row, one in enumerate(records)]
    columns["ids"] = np.array(ids, object)
    return truth


def read_results(path: Path, sizes: Sizes, *, masks: bool) -> Annotations:
    """`sizes` are those of the truth's images, for polygons."""
    results, records = _read(path, _RESULTS, masks, sizes)
    columns = results.columns
    scores = np.fromiter(map(attrgetter("score"), records), float, len(records))
    columns["scores"] = common.checked_scores(scores, results.where)
    if masks and (boxed := [row for row, one in enumerate(records) if one.bbox]):
        boxes = _boxes([records[row].bbox for row in boxed], lambda row: results.where(boxed[row]))
        columns["area"] = columns["sizes"].copy()
        columns["area"][boxed] = boxes["sizes"]
        results.notes.append("As in pycocotools, a result that has a box takes the box's area.")
    return results


def _read(path: Path, kinds: Sequence[Any], masks: bool, sizes: Sizes) -> tuple[Annotations, Any]:
    document = read_json(path, kinds[masks])
    name = "record " if isinstance(document, list) else "annotations"
    if isinstance(document, list):
        document = _Document(document)
    records = document.annotations

    def where(row: int) -> str:
        return f"{path}, {name}[{row}]"

    images, image_ids = _among(document.images, records, "image_id", where)
    classes, labels = _among(document.categories, records, "category_id", where)
    found = Annotations(path, where, {"image_ids": image_ids, "labels": labels}, images, classes)
    listed = _by_id(path, "images", document.images)
    found.file_names = {key: one.file_name for key, one in listed.items() if one.file_name}
    found.sizes = {
        key: (one.height, one.width) for key, one in listed.items() if one.height and one.width
    }
    categories = _by_id(path, "categories", document.categories)
    found.class_names = {key: str(c.name) for key, c in categories.items() if c.name is not None}
    found.lists_images, found.lists_classes = bool(listed), bool(categories)

    boxes = [] if masks else list(map(attrgetter("bbox"), records))
    if masks:
        found.columns |= _masks(found, records, range(len(records)), {**sizes, **found.sizes})
    elif all(boxes):
        found.columns |= _boxes(boxes, where)
    else:  # results for masks need no box
        masked = read_json(path, kinds[True])
        masked, rows = (
            getattr(masked, "annotations", masked),
            np.flatnonzero([not b for b in boxes]),
        )
        derived = _masks(found, masked, rows.tolist(), {**sizes, **found.sizes}, "bbox")
        for row, (x1, y1, x2, y2) in zip(rows, derived["boxes"].tolist(), strict=True):
            boxes[row] = x1, y1, x2 - x1, y2 - y1
        found.columns |= _boxes(boxes, where) | {"area": np.full(len(boxes), np.nan)}
        found.columns["area"][rows] = derived["sizes"]
        found.notes.append(f"Records of {path} with no box, which get their mask's: {len(rows)}.")
    return found, records


def _among(listed: Sequence[Any], records: Any, key: str, where: Where) -> tuple[list[Id], Array]:
    """The listed ids, or else those that the records have, and each record's place among them."""
    ids, places = common.indexed(chain((one.id for one in listed), map(attrgetter(key), records)))
    if listed:
        known, places = places[: len(listed)].max(), places[len(listed) :]
        unknown = "the {} {!r} is unknown: this file does not list it"
        refuse_first(places > known, where, lambda row: unknown.format(key, ids[places[row]]))
    return ids, places


def _by_id(path: Path, name: str, entries: Sequence[Any]) -> dict[Id, Any]:
    found: dict[Id, Any] = {}
    for index, entry in enumerate(entries):
        entry.id = plain_id(entry.id)
        if found.setdefault(entry.id, entry) != entry:
            raise UsageError(f"{path}, {name}[{index}]: another entry has the id {entry.id!r}.")
    return found


def _flags(records: Any, key: str, where: Where) -> Array:
    flags = np.array([flag or 0 for flag in map(attrgetter(key), records)], float)
    refuse_first(~np.isin(flags, (0, 1)), where, lambda row: f"{key} is {flags[row]:g}, not 0 or 1")
    return flags > 0


def _boxes(boxes: Sequence[Any], where: Where) -> Columns:
    if set(map(len, boxes)) - {4}:
        counts = np.array(list(map(len, boxes)))
        refuse_first(counts != 4, where, lambda row: f"the bbox has {counts[row]} numbers, not 4")
    numbers = np.fromiter(chain.from_iterable(boxes), float, 4 * len(boxes))
    return common.box_columns(numbers.reshape(-1, 4), "xywh", where)


def _masks(
    found: Annotations, records: Any, rows: Sequence[int], sizes: Sizes, need: str = "segmentation"
) -> Columns:
    def encoded(row: int) -> Any:
        shape = records[row].segmentation
        if isinstance(shape, Rle):
            return {"size": shape.size, "counts": shape.counts}
        try:
            if not shape:
                raise ValueError(f"it has no {need}")
            return _rasterised(shape, sizes, plain_id(records[row].image_id))
        except ValueError as error:
            raise UsageError(f"{found.where(row)}: {error}.") from None

    try:
        return mask_columns(pack_rles([encoded(row) for row in rows]))
    except RleError as error:
        raise UsageError(f"{found.where(rows[error.index])}: {error}.") from None


def _rasterised(polygons: list[list[float]], sizes: Sizes, image: Id) -> Any:
    from pycocotools import mask

    if image not in sizes:
        raise ValueError(f"a polygon needs its image's size, and that of {image!r} is unknown")
    height, width = sizes[image]
    if not (min(height, width) >= 1 and height * width <= common.MOST_PIXELS):
        limit = f"the limit is {common.MOST_PIXELS:,} pixels"
        raise ValueError(f"its image is {height:g} by {width:g}, and {limit}")
    longest = 0.0
    for polygon in filter(None, polygons):
        low, high = min(polygon), max(polygon)
        if len(polygon) % 2:
            raise ValueError(f"a polygon has {len(polygon)} coordinates, which is an odd number")
        if np.isnan(sum(polygon)) or max(-low, high) > _MOST_VERTEX:
            raise ValueError(f"a polygon has a NaN, or passes the limit of {_MOST_VERTEX:,}")
        longest += len(polygon) * (high - low)
    # Measuring is slower than drawing, so it is done only where the bound leaves a doubt.
    if longest > MOST_OUTLINE and sum(map(_outline, polygons)) > MOST_OUTLINE:
        raise ValueError(f"its outline is longer than the limit of {MOST_OUTLINE:,} pixels")
    # Fewer than three points enclose nothing, and pycocotools would take two for a box.
    closed = [polygon for polygon in polygons if len(polygon) >= 6] or [[0.0] * 6]
    return mask.merge(mask.frPyObjects(closed, int(height), int(width)))


def _outline(polygon: list[float]) -> float:
    points = np.reshape(polygon, (-1, 2))
    return float(np.hypot(*(points - np.roll(points, 1, 0)).T).sum())

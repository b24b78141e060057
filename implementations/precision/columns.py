"""Predictions and targets as checked NumPy columns, with a row for each box or mask."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from detspec.implementations._arrays import Array, for_kernel
from detspec.implementations.masks.packed import PackedMasks, masks_to_rles, pack_rles
from detspec.implementations.masks.rle import RleError
from detspec.implementations.precision import _kernels

Image: TypeAlias = Mapping[str, Any]
Columns: TypeAlias = dict[str, Any]
"""Arrays under the keys of an image, `image_ids`, and maybe `sizes`: the areas to use in the IoU.

`masks` are packed, and come with their `boxes` and `sizes`.
"""

_FLOAT, _INTEGER, _BOOL = np.dtype(float), np.dtype(np.int64), np.dtype(bool)
_TYPES = {
    "image_ids": _INTEGER,
    "labels": _INTEGER,
    "boxes": _FLOAT,
    "scores": _FLOAT,
    "area": _FLOAT,
    "iscrowd": _BOOL,
    "difficult": _BOOL,
}
_NO_BOXES, _NO_NUMBERS = np.empty((0, 4)), np.empty(0)


class Side(NamedTuple):
    """What is read of the predictions, or of the targets."""

    name: str
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    any_boxes: bool = False
    """Whether a box may be inverted or not finite."""

    def read(self, image: Image, index: int | None) -> Columns:
        """The columns of one image, as copies, or with no `index` those of all images."""
        columns: Columns = {}
        rows = -1
        for key in self.required + self.optional:
            try:
                value = image.get(key)
            except AttributeError:
                kind = type(image).__name__
                raise TypeError(f"{self._path(index)} must be a dict, not {kind}") from None
            if value is None:
                if key in self.required:
                    raise ValueError(f"{self._path(index)} must have the key {key!r}")
                continue
            if key == "masks":
                columns |= mask_columns(_packed(value, self._path(index, key)))
                rows = len(columns[key])
                continue
            dtype = _TYPES[key]
            if type(value) is not np.ndarray or (value.dtype != dtype and dtype is not _FLOAT):
                value = _converted(value, dtype, self._path(index, key))
            column = value.astype(dtype, "C", copy=index is not None)
            if rows < 0:
                rows = len(column) if column.ndim else 1
            shape = (rows, 4) if key == "boxes" else (rows,)
            if column.shape != shape:
                if rows or column.size:
                    wanted = f"shape {shape}, not {column.shape}"
                    raise ValueError(f"{self._path(index, key)} must have {wanted}")
                column = column.reshape(shape)
            columns[key] = column
        self._check_values(columns, index)
        return columns

    def _check_values(self, columns: Columns, index: int | None) -> None:
        key = "scores" if "scores" in columns else "area"
        numbers = columns.get(key, _NO_NUMBERS)
        boxes = _NO_BOXES if self.any_boxes else columns.get("boxes", _NO_BOXES)
        row = _kernels.first_fault(boxes, numbers)
        if row < 0:
            return
        if np.isnan(numbers).any():
            where = f"{self._path(index, key)}[{row}]"
            raise ValueError(f"{self.name} must have no NaN among their {key}, but {where} is one")
        raise ValueError(
            f"{self.name} must have finite boxes with x1 <= x2 and y1 <= y2, "
            f"but {self._path(index, 'boxes')}[{row}] is {boxes[row].tolist()}"
        )

    def _path(self, index: int | None, key: str | None = None) -> str:
        return self.name + "".join(f"[{part!r}]" for part in (index, key) if part is not None)

    def joined(self, images: Sequence[Columns]) -> Columns:
        """The images that `read` gave, one after the other, with their places as `image_ids`."""
        images = images or [self.read(dict.fromkeys(self.required, ()), 0)]
        counts = [len(image["labels"]) for image in images]
        columns = {"image_ids": np.arange(len(images)).repeat(counts)}
        for key in self.required + self.optional:
            parts = [image[key] for image in images if key in image]
            if key == "masks":
                columns |= mask_columns(_joined_masks(parts))
            elif len(parts) == len(images):
                columns[key] = np.concatenate(parts)
            elif parts:
                columns[key] = np.full(sum(counts), np.nan if key == "area" else False)
                given = np.repeat([key in image for image in images], counts)
                columns[key][given] = np.concatenate(parts)
        return columns

    def table(self, images: Sequence[Image] | Image) -> Columns:
        """From a dict for each image, or from one dict of all rows that has `image_ids`."""
        if isinstance(images, Mapping):
            return self._replace(required=(*self.required, "image_ids")).read(images, None)
        return self.joined([self.read(image, index) for index, image in enumerate(images)])


def _converted(value: Any, dtype: np.dtype[Any], name: str) -> Array:
    if hasattr(value, "is_cuda"):
        value = for_kernel(value.cpu(), "float64" if value.is_floating_point() else "int64")
    try:
        array = np.asarray(value)
        converted = array.astype(_FLOAT) if array.dtype.kind not in "iub" else array
    except (TypeError, ValueError):
        raise TypeError(f"{name} must be an array of numbers") from None
    if dtype is _INTEGER and converted.dtype == _FLOAT:
        whole = (converted == converted.round()) & (abs(converted) < 2**63)
        if not whole.all():
            raise ValueError(f"{name} must hold integers, not {converted[~whole][0]}")
    return converted


def _packed(masks: Any, name: str) -> PackedMasks:
    if getattr(masks, "ndim", 1) > 1:
        if masks.ndim == 4 and masks.shape[1] == 1:  # as torchvision's Mask R-CNN gives them
            raise ValueError(f"{name} must have shape (N, H, W): try masks[:, 0] > 0.5")
        if masks.ndim != 3:
            raise ValueError(f"{name} must have shape (N, H, W), not {tuple(masks.shape)}")
        if "float" in str(masks.dtype) and ((masks != 0) & (masks != 1)).any():
            raise ValueError(f"{name} must hold 0 and 1, not probabilities: try masks > 0.5")
        masks = masks_to_rles(masks)
    try:
        return pack_rles(masks)
    except RleError as error:
        raise ValueError(f"{name}[{error.index}] must be a valid RLE, but {error}") from None


def mask_columns(masks: PackedMasks) -> Columns:
    return {"masks": masks, "boxes": masks.boxes.astype(float), "sizes": masks.areas.astype(float)}


def _joined_masks(parts: Sequence[PackedMasks]) -> PackedMasks:
    starts = np.cumsum([0, *(len(part.ends) for part in parts)])
    offsets = [part.offsets[:-1] + start for part, start in zip(parts, starts, strict=False)]
    arrays = {
        key: np.concatenate([getattr(part, key) for part in parts])
        for key in ("sizes", "areas", "boxes", "ends")
    }
    return PackedMasks(**arrays, offsets=np.concatenate([*offsets, starts[-1:]]))


def select(columns: Columns, rows: Array) -> Columns:
    """These rows. The masks stay as they are, and `mask_rows` says which is each row's."""
    if "masks" in columns:
        columns = {"mask_rows": np.arange(len(columns["masks"]))} | columns
    return {key: one if key == "masks" else one[rows] for key, one in columns.items()}


def check_paired(predictions: Sequence[Image] | Image, targets: Sequence[Image] | Image) -> None:
    flat = isinstance(predictions, Mapping)
    if flat != isinstance(targets, Mapping):
        raise TypeError("predictions and targets must both be lists of images, or both be dicts")
    if not flat and len(predictions) != len(targets):
        counts = f"{len(predictions)} and {len(targets)}"
        raise ValueError(f"predictions and targets must have as many images, not {counts}")

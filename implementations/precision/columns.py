"""Predictions and targets as checked NumPy columns, with a row for each box or mask."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy import ascontiguousarray, ndarray

from detspec.implementations._arrays import Array, for_kernel
from detspec.implementations.masks.packed import PackedMasks, masks_to_rles, pack_rles
from detspec.implementations.masks.rle import RleError
from detspec.implementations.precision._kernels import first_fault

type Image = Mapping[str, Any]
type Columns = dict[str, Any]
"""Arrays under the keys of an image, `image_ids`, and maybe `sizes`: the areas to use in the IoU.

`masks` are packed, and come with their `boxes` and `sizes`.
"""

_FLOAT, _INTEGER, _BOOL = np.dtype(float), np.dtype(np.int64), np.dtype(bool)
_TYPES: dict[str, np.dtype[Any]] = {
    "image_ids": _INTEGER,
    "labels": _INTEGER,
    "boxes": _FLOAT,
    "scores": _FLOAT,
    "area": _FLOAT,
    "iscrowd": _BOOL,
    "difficult": _BOOL,
}
_NO_BOXES, _NO_NUMBERS = np.empty((0, 4)), np.empty(0)


@dataclass(frozen=True)
class Side:
    """What is read of the predictions, or of the targets."""

    name: str
    required: tuple[str, ...]
    """`boxes` or `masks` first."""
    optional: tuple[str, ...] = ()
    any_boxes: bool = False
    """Whether a box may be inverted or not finite."""

    @cached_property
    def _vectors(self) -> tuple[str, ...]:
        """The keys that hold one number for each row."""
        return self.required[1:] + self.optional

    def read(self, image: Image, index: int | None) -> Columns:
        """The columns of all images or, for `joined`, a copy of those of the one at `index`.

        A validation loop calls this for each image. Bytes are the quickest copy to make and join.
        """
        keep: Any = ascontiguousarray if index is None else ndarray.tobytes
        key, boxes, numbers = self.required[0], _NO_BOXES, _NO_NUMBERS
        try:
            value: Any = image.get(key)
        except AttributeError:
            raise TypeError(f"{self._path(index)} must be a dict, not {type(image)}") from None
        if key == "boxes":
            shape: Any = value.shape if type(value) is ndarray and value.dtype is _FLOAT else ()
            if len(shape) != 2 or shape[1] != 4:
                value = self._conformed(value, None, index, key)
            boxes = ascontiguousarray(value)
            columns = {key: keep(boxes)}
        else:
            value = _packed(self._given(value, index, key), self._path(index, key))
            columns = mask_columns(value) if index is None else {key: value}
        shape = (len(value),)
        for key in self._vectors:
            value, dtype = image.get(key), _TYPES[key]
            if type(value) is not ndarray or value.dtype is not dtype or value.shape != shape:
                if value is None and key in self.optional:
                    continue
                value = self._conformed(value, shape, index, key)
            if dtype is _FLOAT:
                numbers = ascontiguousarray(value)
            columns[key] = keep(value)
        row = first_fault(_NO_BOXES if self.any_boxes else boxes, numbers)
        if row < 0:
            return columns
        if np.isnan(numbers).any():
            key = "scores" if "scores" in columns else "area"
            where = f"{self._path(index, key)}[{row}]"
            raise ValueError(f"{self.name} must have no NaN among their {key}, but {where} is one")
        raise ValueError(
            f"{self.name} must have finite boxes with x1 <= x2 and y1 <= y2, "
            f"but {self._path(index, 'boxes')}[{row}] is {boxes[row].tolist()}"
        )

    def _given(self, value: Any, index: int | None, key: str) -> Any:
        if value is None:
            raise ValueError(f"{self._path(index)} must have the key {key!r}")
        return value

    def _conformed(self, value: Any, shape: Any, index: int | None, key: str) -> Array:
        """With no `shape`, any number of boxes."""
        array = self._converted(self._given(value, index, key), _TYPES[key], index, key)
        shape = shape or (len(array) if array.ndim else 1, 4)
        if array.shape == shape:
            return array
        # An empty array may have any shape, as `torch.tensor([])` has no columns.
        if shape[0] or array.size:
            raise ValueError(f"{self._path(index, key)} must have shape {shape}, not {array.shape}")
        return array.reshape(shape)

    def _converted(self, value: Any, dtype: np.dtype[Any], index: int | None, key: str) -> Array:
        if hasattr(value, "is_cuda"):
            wide = "float64" if dtype is _FLOAT or value.is_floating_point() else "int64"
            value = for_kernel(value.cpu(), wide)
        try:
            array = np.asarray(value)
            if array.dtype.kind in "iub" or dtype is _FLOAT:
                return array.astype(dtype, copy=False)
            array = array.astype(_FLOAT)
        except (TypeError, ValueError):
            raise TypeError(f"{self._path(index, key)} must be an array of numbers") from None
        for wrong in array[(array != array.round()) | ~(abs(array) < 2**63)][:1]:
            raise ValueError(f"{self._path(index, key)} must hold integers, not {wrong}")
        return array.astype(dtype)

    def _path(self, index: int | None, key: str | None = None) -> str:
        return self.name + "".join(f"[{part!r}]" for part in (index, key) if part is not None)

    def joined(self, images: Sequence[Columns]) -> Columns:
        """The images that `read` gave, one after the other, with their places as `image_ids`."""
        images = images or [self.read(dict.fromkeys(self.required, ()), 0)]
        counts = np.array([len(image["labels"]) for image in images]) // _INTEGER.itemsize
        columns: Columns = {"image_ids": np.arange(len(images)).repeat(counts)}
        for key in self.required + self.optional:
            parts = [image[key] for image in images if key in image]
            if key == "masks":
                columns |= mask_columns(_joined_masks(parts))
            elif parts:
                column = np.frombuffer(bytearray().join(parts), _TYPES[key])
                columns[key] = column.reshape(-1, 4) if key == "boxes" else column
                if len(parts) < len(images):
                    columns[key] = np.full(counts.sum(), np.nan if key == "area" else False)
                    columns[key][np.repeat([key in image for image in images], counts)] = column
        return columns

    def table(self, images: Sequence[Image] | Image) -> Columns:
        """From a dict for each image, or from one dict of all rows that has `image_ids`."""
        if isinstance(images, Mapping):
            return replace(self, required=(*self.required, "image_ids")).read(images, None)
        # Reading image by image is slower. It takes uneven images, and says which is at fault.
        with suppress(AttributeError, LookupError, RuntimeError, TypeError, ValueError):
            return self.table(self._stacked(images))
        return self.joined([self.read(image, index) for index, image in enumerate(images)])

    def _stacked(self, images: Sequence[Image]) -> Image:
        """One dict of all rows, if the images are alike in keys and types."""
        counts = [image["labels"].shape[0] for image in images]
        stacked = {"image_ids": np.arange(len(images)).repeat(counts)}
        for key in self.required + self.optional:
            if key in self.required or any(key in image for image in images):
                parts = [image[key] for image in images]
                types = {part.dtype for part in parts}
                if key == "masks" or len(types) > 1 or [part.shape[0] for part in parts] != counts:
                    raise ValueError("the images are not alike")
                library = np if isinstance(parts[0], ndarray) else sys.modules["torch"]
                stacked[key] = library.concatenate(parts)
        return stacked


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
    return {key: one if key == "masks" else one.take(rows, 0) for key, one in columns.items()}


def check_paired(predictions: Sequence[Image] | Image, targets: Sequence[Image] | Image) -> None:
    flat = isinstance(predictions, Mapping)
    if flat != isinstance(targets, Mapping):
        raise TypeError("predictions and targets must both be lists of images, or both be dicts")
    if not flat and len(predictions) != len(targets):
        counts = f"{len(predictions)} and {len(targets)}"
        raise ValueError(f"predictions and targets must have as many images, not {counts}")

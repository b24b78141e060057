"""Puts predictions into the truth's terms: its images, its classes and its units."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from detspec.evaluation.outcome import some_of
from detspec.evaluation.readers.common import (
    MOST_COORDINATE,
    Annotations,
    Id,
    plain_name,
    refuse_first,
    stem,
)
from detspec.implementations._arrays import Array
from detspec.implementations.precision.columns import Columns
from detspec.spec.core.errors import UsageError

_UNKNOWN = -1
# Scaling by a power of two changes no IoU, and keeps a library's eps as small as it is in pixels.
_NOMINAL_SIZE = 512, 512


@dataclass(frozen=True)
class Aligned:
    """On both sides, `image_ids` rise with the images' ids and `labels` index `classes`."""

    predictions: Columns
    targets: Columns
    images: int
    classes: list[Id]
    in_pixels: bool
    notes: list[str]


def align(truth: Annotations, results: Annotations, *, any_class: bool) -> Aligned:
    notes = [*truth.notes, *results.notes]
    images, image_places = _images(truth, results, notes)
    labels = _labels(truth, results, notes, any_class)
    predictions: Columns = results.columns | {"image_ids": image_places, "labels": labels}
    targets = dict(truth.columns)

    # IoU does not depend on the unit, so two sets of normalised boxes need no sizes.
    in_pixels = bool(truth.sizes) or not truth.normalised
    in_pixels |= len(labels) > 0 and not results.normalised
    unknown = (np.nan, np.nan) if in_pixels else _NOMINAL_SIZE
    order = sorted(range(len(images)), key=lambda i: (isinstance(images[i], str), images[i]))
    ranks = np.argsort(order)
    sizes = np.reshape([truth.sizes.get(one, unknown) for one in images], (-1, 2))
    for source, columns in ((truth, targets), (results, predictions)):
        if "masks" in columns:
            _check_mask_sizes(source, columns["masks"].sizes, sizes[columns["image_ids"]])
        if source.normalised:
            columns |= _scaled(source, columns, sizes[columns["image_ids"]])
        columns["image_ids"] = ranks.take(columns["image_ids"])
    return Aligned(predictions, targets, len(images), truth.classes, in_pixels, notes)


def _places(
    ids: Sequence[Id],
    names: Mapping[Id, str],
    known: Sequence[Id],
    known_names: Mapping[Id, str],
    key: Callable[[str], str] = plain_name,
) -> tuple[Array, bool]:
    """The place of each id among the `known`, and whether names decided.

    Two files may number the same things differently, so names decide where both have them.
    """
    by_id = {one: place for place, one in enumerate(known)}
    counts = Counter(map(key, known_names.values()))
    by_name: dict[Id, int] = {
        key(name): by_id[one] if counts[key(name)] == 1 else _UNKNOWN
        for one, name in known_names.items()
        if one in by_id
    }
    named = any(key(name) in by_name for name in names.values())

    def place(one: Id) -> int:
        if named and one in names and known_names.get(one) != names[one]:
            return by_name.get(key(names[one]), _UNKNOWN)
        if one in by_id:
            return by_id[one]
        return by_name.get(key(one), _UNKNOWN) if isinstance(one, str) else _UNKNOWN

    return np.array([place(one) for one in ids], np.int64), named


def _images(truth: Annotations, results: Annotations, notes: list[str]) -> tuple[list[Id], Array]:
    """All images, and the place among them of each prediction's."""
    places, _ = _places(results.images, results.file_names, truth.images, truth.file_names, stem)
    images, rows = list(truth.images), results.columns["image_ids"]
    unknown = np.flatnonzero(places == _UNKNOWN)
    if not truth.lists_images and 0 < len(unknown) < len(places):
        places[unknown] = len(images) + np.arange(len(unknown))
        images += [results.images[index] for index in unknown]
        strangers = some_of(results.file_names.get(one, one) for one in images[len(truth.images) :])
        notes.append(f"Images with no file in {truth.path} count as empty: {strangers}.")

    def cause(row: int) -> str:
        one = results.images[rows[row]]
        name = f"image {results.file_names[one]!r}" if one in results.file_names else ""
        return f"the {name or f'image_id {one!r}'} is unknown: it is no image of {truth.path}"

    own = places.take(rows)
    refuse_first(own == _UNKNOWN, results.where, cause)
    return images, own


def _labels(truth: Annotations, results: Annotations, notes: list[str], any_class: bool) -> Array:
    places, named = _places(results.classes, results.class_names, truth.classes, truth.class_names)
    rows, unknown = results.columns["labels"], places == _UNKNOWN
    labels: Array = places.take(rows)
    if not len(rows):
        return labels
    shown = [_name(results, one) for one in results.classes]
    # YOLO counts from 0. COCO's files count from 1, or give 0 to a heading that has no object.
    from_0 = 0 in truth.classes and truth.classes.index(0) in truth.columns["labels"]
    counted_otherwise = results.normalised and truth.lists_classes and not from_0
    other_kind = {type(one) for one in truth.classes} ^ {type(one) for one in results.classes}
    if not named and (counted_otherwise or (other_kind == {int, str} and unknown.all())):
        true = some_of(_name(truth, one) for one in truth.classes)
        raise UsageError(
            f"The classes of {results.path} ({some_of(shown)}) cannot be matched to those of "
            f"{truth.path} ({true}). Give --names a file whose first line names class 0."
        )
    if truth.lists_classes and not any_class:
        refuse_first(
            labels == _UNKNOWN,
            results.where,
            lambda row: (
                f"the category {shown[rows[row]]!r} is unknown to {truth.path}. Are both numbered "
                "alike? --allow-unknown-classes leaves such predictions out"
            ),
        )
    counts = np.bincount(rows, minlength=len(places))
    idle = (counts > 0) & ~np.isin(places, truth.columns["labels"])
    if idle.any():
        names = [
            shown[index] if unknown[index] else _name(truth, truth.classes[places[index]])
            for index in np.flatnonzero(idle)
        ]
        notes.append(
            f"Predictions that do not count, as their class has no object: {counts[idle].sum()} "
            f"({some_of(names)})."
        )
    return labels


def _name(source: Annotations, label: Id) -> Id:
    return source.class_names.get(label, label)


def _check_mask_sizes(source: Annotations, sizes: Array, stated: Array) -> None:
    refuse_first(
        (sizes != stated) & ~np.isnan(stated),
        source.where,
        lambda row: "the mask is {} by {}, but its image is {:g} by {:g}".format(
            *sizes[row], *stated[row]
        ),
    )


def _scaled(source: Annotations, columns: Columns, sizes: Array) -> Columns:
    cause = "its box is in fractions of an image whose size is unknown: give --images"
    refuse_first(~((sizes > 0) & (sizes < np.inf)), source.where, lambda _: cause)
    limit = f"its image has a side of more than {MOST_COORDINATE:,} pixels"
    refuse_first(sizes > MOST_COORDINATE, source.where, lambda _: limit)
    boxes = columns["boxes"] * np.tile(sizes[:, ::-1], 2)
    return {"boxes": boxes, "sizes": columns["sizes"] * sizes.prod(1)}

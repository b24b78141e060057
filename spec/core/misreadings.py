"""Mistakes that any operation invites: they follow from its fields alone."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from detspec.spec.core.dtypes import DTYPES, Array
from detspec.spec.core.fields import Field
from detspec.spec.core.operation import Mistake

_USUAL_THRESHOLDS = (0.45, 0.7, 0.3)


def misreadings(fields: Sequence[Field]) -> Iterator[Mistake]:
    if corners := [
        field for field in fields if field.role == "corners" and field.type != "integer"
    ]:
        yield from _of_boxes(corners)
    for field in fields:
        yield from _of_number(field) if field.plain else _of_array(field)
    for a, b in itertools.combinations(fields, 2):
        if (a.shape, a.role, a.type, a.plain) == (b.shape, b.role, b.type, b.plain):
            yield _swapped(a.name, b.name)


def _changing(fields: Sequence[Field], words: str, fix: str, change: Callable[..., Any]) -> Mistake:
    return Mistake(words, fix, lambda case: {f.name: change(case[f.name]) for f in fields})


def _of_boxes(fields: Sequence[Field]) -> Iterator[Mistake]:
    def from_size(boxes: Array) -> Array:
        return np.concatenate([boxes[..., :2], boxes[..., :2] + boxes[..., 2:]], -1)

    def from_centre(boxes: Array) -> Array:
        centre, half = boxes[..., :2], boxes[..., 2:] / 2
        return np.concatenate([centre - half, centre + half], -1)

    convert = "Convert them first: the operation's boxes are x1, y1, x2, y2."
    keep = "Keep coordinates as floats until the result is drawn."
    for words, fix, change in (
        ("Boxes are read as x, y, width, height.", convert, from_size),
        ("Boxes are read as centre x, centre y, width, height.", convert, from_centre),
        ("Coordinates are truncated to integers.", keep, np.trunc),
        ("Coordinates are rounded to integers.", keep, np.rint),
        ("Negative coordinates are read as 0.", "Clip only where the operation does.", _positive),
    ):
        yield _changing(fields, words, fix, change)


def _positive(values: Array) -> Array:
    return np.maximum(values, 0)


def _of_array(field: Field) -> Iterator[Mistake]:
    if field.role == "labels":
        group = "class" if "label" in field.name else "image"
        words = f"Entries are not kept apart by {group}."
        yield _changing([field], words, f"Treat each {group} on its own.", np.zeros_like)
    elif field.type != "integer":
        words = f"The argument {field.name} is rounded to float16."
        yield _changing([field], words, "Compute in float32 or wider.", DTYPES["float16"].round)


def _of_number(field: Field) -> Iterator[Mistake]:
    if field.shape == (2,) and field.type == "integer":
        words = f"The argument {field.name} is read as (width, height)."
        yield _changing([field], words, "Sizes are (height, width).", lambda size: size[::-1])
    is_threshold = (field.least, field.most) == (0, 1) and field.type == "real"
    for value in dict.fromkeys((*field.simplest, *_USUAL_THRESHOLDS * is_threshold)):
        words = f"The argument {field.name} is ignored, and {value!r} is used instead."
        fix = "Pass it on. If the value is built in on purpose, restrict the domain to it."
        yield _changing([field], words, fix, lambda _, value=value: value)


def _swapped(a: str, b: str) -> Mistake:
    words, fix = f"The arguments {a} and {b} are swapped.", "Check their order in the call."
    return Mistake(words, fix, lambda case: {a: case[b], b: case[a]})

"""What the readers share: limits, ids, and the form in which they give boxes and masks."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import numpy as np

from detspec.implementations._arrays import Array
from detspec.implementations.precision.columns import Columns
from detspec.spec.core.errors import UsageError

MOST_BYTES = 2**32
MOST_PIXELS = 2**28
MOST_COORDINATE = 10**9
IMAGE_SUFFIXES = ".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"

type Id = int | str
type Where = Callable[[int], str]
"""From a row to its file and record."""


@dataclass
class Annotations:
    """Objects or detections. The columns `image_ids` and `labels` index `images` and `classes`."""

    path: Path
    where: Where
    columns: Columns
    images: list[Id]
    classes: list[Id]
    file_names: dict[Id, str] = field(default_factory=dict)
    class_names: dict[Id, str] = field(default_factory=dict)
    sizes: dict[Id, tuple[float, float]] = field(default_factory=dict)
    """Height and width."""
    normalised: bool = False
    lists_images: bool = True
    """Whether `images` also has those without an object."""
    lists_classes: bool = False
    notes: list[str] = field(default_factory=list)


def plain_id(value: float | str) -> Id:
    """7, 7.0, "7" and "007" are one id."""
    if isinstance(value, float):
        return int(value) if value.is_integer() else str(value)
    if isinstance(value, int):
        return value
    whole = re.fullmatch(r"\s*(-?[0-9]{1,40})(\.0*)?\s*", value)
    return int(whole[1]) if whole else plain_name(value)


def plain_name(name: str) -> str:
    """Names that look alike are one name. macOS, for one, decomposes accents in file names."""
    return unicodedata.normalize("NFC", " ".join(name.split()))


def indexed(values: Iterable[float | str]) -> tuple[list[Id], Array]:
    """The distinct ids, and the place of each value among them."""
    spellings: dict[float | str, int] = defaultdict(count().__next__)
    places = np.fromiter(map(spellings.__getitem__, values), np.int64)
    ids: dict[Id, int] = defaultdict(count().__next__)
    merged = np.array([ids[plain_id(spelling)] for spelling in spellings], np.int64)
    return list(ids), merged.take(places)


def stem(file_name: str) -> str:
    """Without its folder and its image suffix. Any other dot is part of the name."""
    name = plain_name(file_name.replace("\\", "/").rpartition("/")[2])
    return name.rpartition(".")[0] if name.lower().endswith(IMAGE_SUFFIXES) else name


def read_bytes(path: Path) -> bytes:
    if path.stat().st_size > MOST_BYTES:
        raise UsageError(f"{path} is larger than the limit of {MOST_BYTES >> 30} GiB.")
    return path.read_bytes()


def read_lines(path: Path) -> list[tuple[int, str]]:
    """The lines that are not blank, stripped, with their numbers."""
    try:
        lines = read_bytes(path).decode("utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not UTF-8 text (byte {error.start}): save it so.") from None
    return [(number, line) for number, line in enumerate(map(str.strip, lines), 1) if line]


def files_in(folder: Path, suffixes: Collection[str]) -> dict[str, Path]:
    """By stem, in order. Hidden files, such as the ._ twins that macOS makes, are not data."""
    files: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        wanted = path.suffix.lower() in suffixes and not path.name.startswith(".")
        if wanted and files.setdefault(plain_name(path.stem), path) != path:
            raise UsageError(f"{path} is the second file of its image.")
    return files


def refuse_first(wrong: Array, where: Where, cause: Callable[[int], str]) -> None:
    if wrong.any():
        row = int(np.unravel_index(wrong.argmax(), wrong.shape)[0])
        raise UsageError(f"{where(row)}: {cause(row)}.")


def checked_scores(scores: Array, where: Where) -> Array:
    refuse_first(~np.isfinite(scores), where, lambda row: f"the score is {_spelt(scores[row])}")
    return scores


def box_columns(numbers: Array, form: str, where: Where) -> Columns:
    """From rows in the form "xywh", "cxcywh" or "xyxy", which are overwritten."""
    if numbers.size and not -MOST_COORDINATE <= numbers.min() <= numbers.max() <= MOST_COORDINATE:
        refuse_first(
            ~(abs(numbers) <= MOST_COORDINATE),
            where,
            lambda row: (
                f"the box is [{', '.join(map(_spelt, numbers[row]))}], "
                f"but its numbers must be finite and within the limit of {MOST_COORDINATE:,}"
            ),
        )
    x1, y1, x2, y2 = numbers.T
    width, height = (x2 - x1, y2 - y1) if form == "xyxy" else (x2, y2)
    for name, side in (("width", width), ("height", height)):
        refuse_first(side < 0, where, lambda row: f"the box has a negative {name}, {side[row]:g}")  # noqa: B023
    if form == "xyxy":
        return {"boxes": numbers}
    # The stated sides give the area: subtracting the corners again would round it differently.
    sizes = width * height
    if form == "cxcywh":
        numbers[:, :2] -= numbers[:, 2:] / 2
    x2 += x1
    y2 += y1
    return {"boxes": numbers, "sizes": sizes}


def _spelt(number: float) -> str:
    return "NaN" if np.isnan(number) else f"{number:g}"

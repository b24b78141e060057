"""Folders with a file for each image or class: VOC's XML and results, YOLO's text, plain boxes."""

import re
from collections.abc import Mapping
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

import numpy as np
from defusedxml import ElementTree

from detspec.evaluation.readers import common
from detspec.evaluation.readers.common import Annotations, Id, Where, plain_id, refuse_first
from detspec.spec.core.errors import UsageError

# The fields of a line of predictions. The truth has no score.
LINES = {
    "yolo": "class cx cy width height score",
    "xywh": "class score left top width height",
    "xyxy": "class score left top right bottom",
    "voc": "image score left top right bottom",
}
NAMES_FILE = "classes"
_VOC_RESULTS = re.compile(r".*_det_[a-z0-9]+_(.+)")
_FLAGS = {"": False, "0": False, "false": False, "1": True, "true": True}
# A normalised box may reach past the image, but not this far.
_MOST_NORMALISED = 2


def read_names(path: Path) -> dict[Id, str]:
    """Line n, counted from 0, names class n."""
    if path.suffix.lower() in (".yaml", ".yml", ".json"):
        raise UsageError(f"{path}: give the class names as text, one on each line.")
    lines = common.read_lines(path)
    if not lines:
        raise UsageError(f"{path} names no class.")
    if lines[-1][0] > len(lines):
        raise UsageError(f"{path} has a blank line before a name, so the numbering is in doubt.")
    return {number - 1: name for number, name in lines}


def read_xml(folder: Path, files: Mapping[str, Path]) -> Annotations:
    """The file's own name is the image's, as in the VOC devkit."""
    places: list[tuple[str, int]] = []
    names, corners, difficult, sizes = [], [], [], {}
    for name, path in files.items():
        root = _parsed(path)
        for number, node in enumerate(root.findall("object"), 1):
            where = f"{path}, object {number}"
            flag = (node.findtext("difficult") or "").strip()
            if flag.lower() not in _FLAGS:
                raise UsageError(f"{where}: <difficult> is {flag!r}, not 0 or 1.")
            places.append((name, number))
            names.append(_text(node, "name", where))
            tags = "xmin", "ymin", "xmax", "ymax"
            corners.append([_number(node, f"bndbox/{tag}", where) for tag in tags])
            difficult.append(_FLAGS[flag.lower()])
        if all((root.findtext(f"size/{tag}") or "").strip() for tag in ("height", "width")):
            size = _number(root, "size/height", path), _number(root, "size/width", path)
            if all(size):
                sizes[plain_id(name)] = size
    stems = [name for name, _ in places]
    found = _gathered(folder, _where(files, places, "object"), [*files], stems, names)
    found.columns |= common.box_columns(np.reshape(corners, (-1, 4)), "xyxy", found.where)
    found.columns["difficult"], found.sizes = np.array(difficult, bool), sizes
    return found


def _parsed(path: Path) -> Element:
    try:
        root: Element = ElementTree.fromstring(common.read_bytes(path).lstrip())
    except (ParseError, ValueError, LookupError) as error:
        raise UsageError(f"{path} is truncated or is not plain XML: {error}.") from None
    if root.tag != "annotation":
        raise UsageError(f"{path} is not a VOC annotation: its root is <{root.tag}>.")
    return root


def _text(node: Element, tag: str, where: object) -> str:
    if text := (node.findtext(tag) or "").strip():
        return text
    raise UsageError(f"{where}: <{tag}> is missing or empty.")


def _number(node: Element, tag: str, where: object) -> float:
    text = _text(node, tag, where)
    try:
        return float(text)
    except ValueError:
        raise UsageError(f"{where}: <{tag}> is {text!r}, which is not a number.") from None


def read_text(
    folder: Path, files: Mapping[str, Path], form: str | None, *, scored: bool
) -> Annotations:
    """With no `form`, VOC's results are known by their names, and anything else must be YOLO."""
    voc = scored and files and all(map(_VOC_RESULTS.fullmatch, files))
    chosen = form or ("voc" if voc else "yolo")
    option = "--predictions-format" if scored else "--truth-format"
    fields = [field for field in LINES[chosen].split() if scored or field != "score"]
    expected = f"{chosen} lines are `{' '.join(fields)}`: see {option}"

    places: list[tuple[str, int]] = []
    firsts, rows = [], []
    for name, path in files.items():
        for number, line in common.read_lines(path):
            # From the right, since a name may have spaces.
            first, *rest = line.rsplit(None, len(fields) - 1)
            try:
                rows.append([float(text) for text in rest])
                fits = len(rest) == len(fields) - 1 and _is_name(first, chosen)
            except ValueError:
                fits = False
            if not fits:
                raise UsageError(f"{path}, line {number}: it is {line[:80]!r}, but {expected}.")
            places.append((name, number))
            firsts.append(first)

    stems, where = [name for name, _ in places], _where(files, places, "line")
    if chosen == "voc":
        classes = {name: _VOC_RESULTS.sub(r"\1", name) for name in files}
        found = _gathered(folder, where, [], firsts, [classes[name] for name in stems])
    else:
        found = _gathered(folder, where, [*files], stems, firsts)
    numbers = np.reshape(rows, (-1, len(fields) - 1))
    if scored:
        place = fields.index("score") - 1
        found.columns["scores"] = common.checked_scores(numbers[:, place].copy(), found.where)
        numbers = np.delete(numbers, place, 1)
    if chosen == "yolo":
        pixels = f"the box is not in fractions of the image, but {expected}"
        refuse_first(abs(numbers) > _MOST_NORMALISED, found.where, lambda _: pixels)
    found.normalised = chosen == "yolo"
    form = {"yolo": "cxcywh", "voc": "xyxy"}.get(chosen, chosen)
    found.columns |= common.box_columns(numbers, form, found.where)
    return found


def _is_name(text: str, form: str) -> bool:
    """A class number and then another number are a field too many, not a name with a space."""
    if form == "yolo":
        return isinstance(plain_id(text), int)
    return re.search(r"^\d+\s+\d|\s-?\d*\.\d+$", text) is None


def _where(files: Mapping[str, Path], places: list[tuple[str, int]], record: str) -> Where:
    return lambda row: f"{files[places[row][0]]}, {record} {places[row][1]}"


def _gathered(
    folder: Path, where: Where, files: list[str], image_names: list[str], class_names: list[str]
) -> Annotations:
    """`files` names the images that have a file, even an empty one. The rest go by row."""
    file_names: dict[Id, str] = {}
    for name in dict.fromkeys([*files, *image_names]):
        if (other := file_names.setdefault(plain_id(name), name)) != name:
            raise UsageError(f"{folder}: the images {other!r} and {name!r} have one number.")
    images, image_ids = common.indexed([*files, *image_names])
    classes, labels = common.indexed(class_names)
    columns = {"image_ids": image_ids[len(files) :], "labels": labels}
    named: dict[Id, str] = {one: one for one in classes if isinstance(one, str)}
    return Annotations(folder, where, columns, images, classes, file_names, named)

"""Which boxes to draw for a finding, going by its fields' roles and the form of its answers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from detspec.reports.pictures.boxes import Box, box_panels
from detspec.reports.pictures.canvas import Figure, number
from detspec.reports.pictures.values import as_floats, errors, is_indices, notable
from detspec.results import Finding, Part
from detspec.spec.core.dtypes import Array

_MOST_IMAGES = 3
_MOST_LISTED = 8
# Rows are paired with each other, which is too dear beyond this.
_MOST_COMPARED = 500
# Fields that say, for each box, which image it lies in and whether it is ground truth.
_IMAGE, _TRUTH = ("image", "owners"), "is_object"
_FRAMES = ("image_size", "input_size")
# A frame that is more than this many times as large as the boxes would turn them into dots.
_WIDEST_FRAME = 8
_DIFFERENT = "Red marks what the two answers do not share."


def box_parts(finding: Finding) -> list[Part]:
    return [
        part
        for part in finding.parts
        if part.role in ("corners", "centres") and [*part.dimensions[1:]][-1:] == [4]
        if len(part.dimensions) <= 3
    ]


def answer_figures(finding: Finding) -> list[Figure]:
    """The input and the answers, where these are boxes or a choice among boxes."""
    named = ("Expected", finding.expected_value), ("Actual", finding.actual_value)
    answers = {name: value for name, value in named if value is not None}
    values, parts = list(answers.values()), box_parts(finding)
    if not answers:
        return []
    if [len(part.dimensions) for part in parts] == [2] and all(map(_is_choice, values)):
        return [_choice_figure(_boxes_of(parts[0], finding, 0), answers)]
    if finding.output_role == "corners" and all(_has_columns(value, 4) for value in values):
        return [_rows_figure("Boxes", finding, 0, answers, lambda index, row: f"#{index}")]
    if all(_is_detections(value) for value in values):
        return list(_detection_figures(finding, answers))
    return []


def input_figures(finding: Finding) -> list[Figure]:
    parts = box_parts(finding)
    batches = (range(len(part.value)) for part in parts if len(part.dimensions) == 3)
    owners = (
        np.unique(part.value).tolist()
        for part in finding.parts
        if part.name in _IMAGE and part.role == "labels"
    )
    images = [*(next(batches, None) or next(owners, None) or [0])]
    names = " and ".join(part.name for part in parts)
    scenes = [
        (f"{names} in image {image}" if len(images) > 1 else names, _input_boxes(finding, image))
        for image in images[:_MOST_IMAGES]
    ]
    title = "Input boxes" + f", {_MOST_IMAGES} images of {len(images)}" * (
        len(images) > _MOST_IMAGES
    )
    return [Figure(title, box_panels(scenes))] if parts else []


def _is_choice(value: Any) -> bool:
    """Indices, alone or with a new score for each."""
    return is_indices(value) or (
        isinstance(value, list | tuple)
        and len(value) == 2
        and is_indices(value[0])
        and isinstance(value[1], np.ndarray)
        and value[1].shape == (len(value[0]),)
    )


def _has_columns(value: Any, count: int) -> bool:
    return isinstance(value, np.ndarray) and value.shape[1:] == (count,)


def _is_detections(value: Any) -> bool:
    """For each image, rows of x1, y1, x2, y2, score and label."""
    return isinstance(value, list) and bool(value) and all(_has_columns(rows, 6) for rows in value)


def _input_boxes(finding: Finding, image: int) -> list[Box]:
    frames = [
        Box(as_floats([0, 0, *part.value[::-1]]), part.name, "frame")
        for part in finding.parts
        if part.name in _FRAMES and [*part.dimensions] == [2]
    ]
    parts = box_parts(finding)
    boxes = [
        replace(box, label=f"{part.name} {box.label}", style=f"series{series % 2}")
        if len(parts) > 1
        else box
        for series, part in enumerate(parts)
        for box in _boxes_of(part, finding, image)
    ]
    reach = max((box.corners.max() for box in boxes), default=np.inf)
    return [frame for frame in frames if frame.corners.max() <= _WIDEST_FRAME * reach] + boxes


def _boxes_of(part: Part, finding: Finding, image: int) -> list[Box]:
    """Each is labelled with what the other fields of its dimensions say about it."""
    rank = len(part.dimensions) - 1

    def in_image(field: Part) -> Array:
        values = as_floats(field.value)
        return values if rank == 1 else values[image : image + 1].reshape(-1, *values.shape[2:])

    corners = in_image(part)
    if part.role == "centres":
        corners = np.tile(corners[:, :2], 2) + np.tile(corners[:, 2:], 2) * [-0.5, -0.5, 0.5, 0.5]
    beside = [
        (other, in_image(other))
        for other in finding.parts
        if [*other.dimensions[:rank]] == [*part.dimensions[:rank]] and np.size(other.value)
    ]
    boxes = []
    for index, row in enumerate(corners):
        words, style, owner = [f"#{index}"], "series0", image
        for other, values in beside:
            value = values[index]
            if other.name in _IMAGE and value.ndim == 0:
                owner = value
            elif other.name == _TRUTH and value.all():
                style = "series1"
            elif other.role == "scores":
                words.append(f"score {number(value.max())}")
                words += [f"class {value.argmax()}"] * (value.size > 1)
            elif other.name == "labels" and value.ndim == 0:
                words.append(f"class {number(value)}")
        if style == "series1":
            words = ["object", *(word for word in words if word.startswith("class"))]
        if owner == image:
            boxes.append(Box(row, " ".join(words), style))
    return boxes


def _choice_figure(boxes: Sequence[Box], answers: Mapping[str, Any]) -> Figure:
    kept = {name: value if is_indices(value) else value[0] for name, value in answers.items()}
    scores = {
        name: {} if is_indices(value) else dict(zip(value[0], as_floats(value[1]), strict=True))
        for name, value in answers.items()
    }
    first, last = (set([*kept.values()][end]) for end in (0, -1))
    disputed = first ^ last
    if len(scores) == 2 and not disputed and all(scores.values()):
        shared = sorted(first)
        error = errors(*(as_floats([one[i] for i in shared]) for one in scores.values()))
        disputed = {*np.compress(notable(error, error.max()), shared).tolist()}
    scenes = []
    for name, indices in kept.items():
        chosen, drawn = set(indices), []
        for index, box in enumerate(boxes):
            change = f" → {number(scores[name][index])}" if index in scores[name] else ""
            style = ("kept" if index in chosen else "dropped") + " wrong" * (index in disputed)
            drawn.append(Box(box.corners, box.label + change, style))
        listed = ", ".join(f"#{index}" for index in indices[:_MOST_LISTED]) or "nothing"
        more = f" and {len(indices) - _MOST_LISTED} more" * (len(indices) > _MOST_LISTED)
        scenes.append((f"{name}: keeps {listed}{more}", drawn))
    key = "Solid boxes are kept, dashed ones dropped."
    return Figure("Kept boxes", box_panels(scenes), f"{key} {_DIFFERENT * bool(disputed)}")


def _detection_figures(finding: Finding, answers: Mapping[str, Any]) -> Iterator[Figure]:
    images = [
        dict(zip(answers, rows, strict=True)) for rows in zip(*answers.values(), strict=False)
    ]
    differing = [
        index
        for index, image in enumerate(images)
        if len(image) == 2 and not np.array_equal(*image.values())
    ]
    for index in (differing or range(len(images)))[:_MOST_IMAGES]:
        yield _rows_figure(
            f"Detections in image {index}",
            finding,
            index,
            images[index],
            lambda rank, row: f"score {number(row[4])} class {number(row[5])}",
        )


def _rows_figure(
    title: str,
    finding: Finding,
    image: int,
    answers: Mapping[str, Array],
    label: Callable[[int, Array], str],
) -> Figure:
    tables = [as_floats(rows) for rows in answers.values()]
    marks = _unshared(tables)
    given = _input_boxes(finding, image)
    frames = [box for box in given if box.style == "frame"]
    scenes = [("Input", given)] if len(given) > len(frames) else []
    for name, rows, wrong in zip(answers, tables, marks, strict=True):
        boxes = [
            Box(row[:4], label(index, row), "kept" + " wrong" * bool(wrong[index]))
            for index, row in enumerate(rows)
        ]
        scenes.append((f"{name}: {len(rows)} box{'es' * (len(rows) != 1)}", frames + boxes))
    return Figure(title, box_panels(scenes), _DIFFERENT * any(wrong.any() for wrong in marks))


def _unshared(tables: Sequence[Array]) -> list[Array]:
    """For each table, the rows that are far from every row of the other."""
    if len(tables) < 2 or max(map(len, tables)) > _MOST_COMPARED:
        return [np.zeros(len(rows), bool) for rows in tables]
    distances = errors(tables[0][:, None], tables[1][None]).max(axis=2)
    nearest = [distances.min(axis=axis, initial=np.inf) for axis in (1, 0)]
    worst = min(1, max(error.max(initial=0) for error in nearest))
    return [notable(error, worst) for error in nearest]

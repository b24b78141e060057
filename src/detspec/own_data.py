"""A user's own inputs as cases: recordings, or a COCO results file."""

import mmap
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from detspec.recordings import Recording, read_recordings, recording
from detspec.spec.core.dtypes import Array
from detspec.spec.core.errors import UsageError
from detspec.subjects import Subject

# The exact judge would take too long on a whole data set, and any set of its images is a case.
BOXES_PER_CASE = 2000


def with_own_cases(
    subject: Subject, path: str, truth: str | None
) -> tuple[Subject, list[list[Any]]]:
    """A subject that names no dtype gets that of the first recording. Raises UsageError."""
    if truth or _is_coco(Path(path)):
        recordings = list(_from_coco(subject, path, truth))
    else:
        recordings = read_recordings(path, subject.record, subject.fixed)
        if not subject.dtypes:
            subject = replace(subject, dtypes=[recordings[0].case(subject.record)[1].name])
    for one in recordings:
        one.case(subject.record, subject.spaces()[0].dtype)  # so that an error names the place
    return subject, [one.arguments for one in recordings]


def _is_coco(path: Path) -> bool:
    if path.suffix.lower() != ".json" or not path.stat().st_size:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(b'"category_id"') >= 0


def _from_coco(subject: Subject, path: str, truth: str | None) -> Iterator[Recording]:
    """Each image's detections alone or, with `truth`, runs of images with their objects."""
    try:
        from detspec.evaluation.alignment import align
        from detspec.evaluation.readers import coco
    except ImportError:
        raise UsageError("Reading COCO files needs detspec's extra 'eval'.") from None

    record = subject.record
    if not truth and "targets" in record.argument_names:
        raise UsageError(f"{record.name} also needs the annotations: give --truth FILE.")
    usual = {field.name: field.simplest[0] for field in record.fields if field.simplest}
    defaults = usual | dict(subject.fixed)
    true = coco.read_truth(Path(truth), masks=False) if truth else None
    results = coco.read_results(Path(path), true.sizes if true else {}, masks=False)
    detected = "boxes", "scores", "labels"
    if true is None:
        images = _by_image(results.columns, results.classes, len(results.images), detected)
        for name, image in zip(results.images, images, strict=True):
            yield recording(f"{path}, image {name}", image, record, defaults)
        return

    data, flags = align(true, results, any_class=False), ("iscrowd", "difficult", "area")
    labelled = ("boxes", "labels", *(flag for flag in flags if flag in subject.options))
    data.targets["area"] = np.where(
        np.isnan(area := data.targets["area"]), data.targets["sizes"], area
    )
    predictions = _by_image(data.predictions, data.classes, data.images, detected)
    targets = _by_image(data.targets, data.classes, data.images, labelled)
    start = boxes = objects = 0
    ends: list[int] = []
    for end, (predicted, target) in enumerate(zip(predictions, targets, strict=True), 1):
        boxes += len(predicted["labels"]) + len(target["labels"])
        objects += len(target["labels"])
        if objects and boxes >= BOXES_PER_CASE:
            ends, boxes, objects = [*ends, end], 0, 0
    # A scene needs an object, so what is left without one joins the run before it.
    for end in [*(ends if objects else ends[:-1]), data.images]:
        scene = {"predictions": predictions[start:end], "targets": targets[start:end]}
        yield recording(f"{path}, images {start} to {end - 1} by id", scene, record, defaults)
        start = end


def _by_image(
    columns: Mapping[str, Array], classes: list[Any], images: int, keys: tuple[str, ...]
) -> list[dict[str, Array]]:
    """Labels are the file's own where those are numbers."""
    if all(isinstance(label, int) and label >= 0 for label in classes):
        columns = {**columns, "labels": np.array(classes, np.int64)[columns["labels"]]}
    order = np.argsort(columns["image_ids"], kind="stable")
    ends = np.searchsorted(columns["image_ids"][order], np.arange(1, images))
    return [{key: columns[key][rows] for key in keys} for rows in np.split(order, ends)]

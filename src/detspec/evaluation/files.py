"""Evaluating files and folders."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from detspec.evaluation import explanation, protocols
from detspec.evaluation.alignment import align
from detspec.evaluation.outcome import Evaluation, some_of
from detspec.evaluation.readers import coco, common, folders, pictures
from detspec.evaluation.readers.common import Annotations, Id, plain_id
from detspec.spec.core.errors import UsageError, pick

type AnyPath = str | os.PathLike[str]


def evaluate_files(
    truth: AnyPath,
    predictions: AnyPath,
    protocol: str = "coco",
    *,
    explain: bool = False,
    names: AnyPath | None = None,
    images: AnyPath | None = None,
    image_set: AnyPath | None = None,
    truth_format: str | None = None,
    predictions_format: str | None = None,
    allow_unknown_classes: bool = False,
    **options: Any,
) -> Evaluation:
    """What `detspec eval` does. `options` are the protocol's, as for `Evaluator`.

    A file that is broken, ambiguous or missing is a `UsageError` that names the record and cause.
    """
    paths = Path(truth), Path(predictions)
    for_detections = {
        "explain": explain,
        "images": images,
        "truth_format": truth_format,
        "predictions_format": predictions_format,
        "allow_unknown_classes": allow_unknown_classes,
    }
    if protocol in ("semantic", "panoptic"):
        unused = for_detections | (
            {"names": names, "image_set": image_set, **options} if protocol == "panoptic" else {}
        )
        for name, value in unused.items():
            if value is not None and value is not False:
                raise UsageError(f"The {protocol} protocol does not take {name}.")
    try:
        if protocol == "panoptic":
            return _panoptic(*paths)
        chosen = protocols.protocol_named(protocol, options)
        class_names = folders.read_names(Path(names)) if names else {}
        if isinstance(chosen, protocols.Semantic):
            evaluation = _semantic(*paths, chosen, image_set, "ignore_index" in options)
            return _with_names(evaluation, lambda label: label, class_names)
        assert isinstance(chosen, protocols.Detection)
        masks = options.get("iou_type") == "segm"
        true = _read(paths[0], truth_format, masks, None, image_set)
        if images:
            _add_images(true, Path(images))
        results = _read(paths[1], predictions_format, masks, true, None)
        _add_names((true, results), class_names)
        return _detections(chosen, true, results, explain, allow_unknown_classes)
    except OSError as error:
        raise UsageError(f"Cannot read {error.filename}: {error.strerror}.") from None
    except UsageError:
        raise
    except ValueError as error:  # the engine's limits
        raise UsageError(f"{predictions} against {truth}: {error}.") from None


def _read(
    path: Path, form: str | None, masks: bool, truth: Annotations | None, image_set: AnyPath | None
) -> Annotations:
    """The truth, or with `truth` the predictions."""
    if form is not None:
        pick("format", form, {key: key for key in folders.LINES if truth or key != "voc"})
    if not path.is_dir():
        if form or image_set:
            raise UsageError(
                f"{path} is not a folder, and only folders take a format or image set."
            )
        if truth is None:
            return coco.read_truth(path, masks=masks)
        return coco.read_results(path, truth.sizes, masks=masks)
    if masks:
        raise UsageError(f"{path} is a folder, but masks are read from COCO's JSON.")
    if not (truth or form) and (files := common.files_in(path, [".xml"])):
        return folders.read_xml(path, _chosen(path, files, image_set))
    files = common.files_in(path, [".txt"])
    names_file = files.pop(folders.NAMES_FILE, None)
    if not files and (truth is None or any(path.iterdir())):
        kinds = ".txt" if truth or form else ".xml or .txt"
        raise UsageError(f"{path} holds no {kinds} files. For label maps, use --protocol semantic.")
    found = folders.read_text(path, _chosen(path, files, image_set), form, scored=bool(truth))
    # An image with no object often has no text file.
    found.lists_images = image_set is not None
    if names_file:
        _add_names((found,), folders.read_names(names_file))
    return found


def _chosen(folder: Path, files: dict[str, Path], image_set: AnyPath | None) -> dict[str, Path]:
    if image_set is None:
        return files
    wanted = dict.fromkeys(common.stem(line) for _, line in common.read_lines(Path(image_set)))
    if missing := [name for name in wanted if name not in files]:
        raise UsageError(f"{image_set} names images that {folder} lacks: {some_of(missing)}.")
    if not wanted:
        raise UsageError(f"{image_set} names no image.")
    return {name: files[name] for name in wanted}


def _add_images(truth: Annotations, folder: Path) -> None:
    sizes = pictures.image_sizes(folder)
    known = {common.stem(name): one for one, name in truth.file_names.items()}
    if not truth.lists_images:
        for name in sorted(sizes.keys() - known.keys()):
            known[name] = name if plain_id(name) in truth.file_names else plain_id(name)
            truth.images.append(known[name])
            truth.file_names[known[name]] = name
        truth.lists_images = True
    if missing := [name for name in known if name not in sizes]:
        raise UsageError(f"{folder} lacks images of {truth.path}: {some_of(missing)}.")
    truth.sizes = {one: sizes[name] for name, one in known.items()}


def _add_names(sources: tuple[Annotations, ...], names: Mapping[Id, str]) -> None:
    """To the classes that have only a number."""
    for source in sources if names else ():
        for place, label in enumerate(source.classes):
            if label not in source.class_names and not source.lists_classes:
                if label not in names:
                    where = source.where(int((source.columns["labels"] == place).argmax()))
                    known = f"the names are those of 0 to {len(names) - 1}"
                    raise UsageError(f"{where}: the class is {label!r}, but {known}.")
                source.class_names[label] = names[label]


def _detections(
    protocol: protocols.Detection,
    truth: Annotations,
    results: Annotations,
    explain: bool,
    any_class: bool,
) -> Evaluation:
    data = align(truth, results, any_class=any_class)
    targets, notes = data.targets, data.notes
    if not data.in_pixels:
        targets["area"] = np.full(len(targets["labels"]), -1.0)  # in no range but that of all
        lost = "the figures by size are"
        if isinstance(protocol, protocols.Voc10):
            protocol, lost = replace(protocol, pixel_offset=0), "VOC's +1 pixel is"
        notes.append(f"The images' sizes are unknown, so {lost} left out: give --images.")
    method = protocol.method
    if method.difficult == "ordinary" and np.any(targets.get("difficult")):
        notes.append(f"Difficult objects, which count in COCO: {targets['difficult'].sum()}.")
    if method.crowd == "difficult" and np.any(targets.get("iscrowd")):
        notes.append(f"Crowd regions, which are taken as difficult: {targets['iscrowd'].sum()}.")
    if (ids := list(targets.get("ids", ()))) and (0 in ids or len(set(ids)) < len(ids)):
        notes.append("An annotation's id is 0 or repeats, so pycocotools would be wrong here.")
    for source in (truth, results):
        if not len(source.columns["labels"]):
            notes.append(f"{source.path} holds no {'objects' if source is truth else 'results'}.")

    evaluation = protocol.score_columns(data.images, data.predictions, targets)
    evaluation.notes += notes
    if explain:
        evaluation.explanation = explanation.compare(
            method, data.predictions, targets, in_pixels=data.in_pixels
        )
    return _with_names(evaluation, data.classes.__getitem__, truth.class_names)


def _with_names(
    evaluation: Evaluation, own_label: Callable[[Any], Id], names: Mapping[Id, str]
) -> Evaluation:
    evaluation.classes = [
        replace(one, label=label, name=names.get(label, str(label)))
        for one in evaluation.classes
        for label in [own_label(one.label)]
    ]
    return evaluation


def _semantic(
    truth: Path,
    predictions: Path,
    protocol: protocols.Semantic,
    image_set: AnyPath | None,
    ignore_is_stated: bool,
) -> Evaluation:
    true = _chosen(truth, common.files_in(truth, [".png"]), image_set)
    predicted = common.files_in(predictions, [".png"])
    pictures.check_same_images(truth, true, predictions, predicted)
    records, pixels = [], 0
    for name, path in true.items():
        maps = pictures.read_label_map(predicted[name]), pictures.read_label_map(path)
        records.append(_record(protocol, maps, f"{predicted[name]} against {path}"))
        pixels += maps[1].size
    evaluation = protocol.score(records)
    if ignored := pixels - sum(one.support for one in evaluation.classes):
        if not ignore_is_stated and not any(
            one.label and one.support for one in evaluation.classes
        ):
            raise UsageError(
                f"{truth} has no labels but 0 and 255. If 255 is the foreground, give "
                "--ignore-index -1. If it marks pixels to leave out, give --ignore-index 255."
            )
        share = f"{ignored} of {pixels}"
        evaluation.notes.append(f"Pixels left out for the label {protocol.ignore_index}: {share}.")
    return evaluation


def _panoptic(truth: Path, predictions: Path) -> Evaluation:
    true, categories = pictures.read_panoptic_truth(truth)
    predicted = pictures.read_panoptic_results(predictions)
    pictures.check_same_images(truth, true, predictions, predicted)
    protocol = protocols.Panoptic(
        things=[one.id for one in categories if one.isthing],
        stuffs=[one.id for one in categories if not one.isthing],
    )
    records = []
    for key, annotation in true.items():
        images = (
            pictures.read_segments(predictions, predicted[key]),
            pictures.read_segments(truth, annotation),
        )
        records.append(_record(protocol, images, f"{predictions} against {truth}, image {key!r}"))
    names: dict[Id, str] = {one.id: str(one.name) for one in categories if one.name is not None}
    return _with_names(protocol.score(records), lambda label: label, names)


def _record(protocol: protocols.Protocol, pair: tuple[Any, Any], where: str) -> Any:
    try:
        return protocol.read(*pair, 0)
    except ValueError as error:
        raise UsageError(f"{where}: {error}.") from None

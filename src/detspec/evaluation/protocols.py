"""The protocols. Each reads an image into a small record, and scores a list of records."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from detspec.evaluation import methods
from detspec.evaluation.outcome import Evaluation
from detspec.implementations._arrays import Array, for_kernel
from detspec.implementations._checks import check_count, check_range
from detspec.implementations.masks import panoptic, semantic
from detspec.implementations.precision import figures
from detspec.implementations.precision.columns import Columns, Image, Side
from detspec.implementations.precision.engine import Hits, find_hits
from detspec.spec.core.errors import UsageError, pick


@dataclass(frozen=True)
class Protocol(ABC):
    """The fields are its options."""

    name: ClassVar[str]

    @abstractmethod
    def read(self, prediction: Any, target: Any, index: int) -> Any:
        """The record of one image, which is at `index` in the caller's lists."""

    @abstractmethod
    def truth(self, record: Any) -> Array:
        """Something that depends on the target alone, to tell two images apart."""

    @abstractmethod
    def score(self, records: Sequence[Any]) -> Evaluation: ...

    @property
    def settings(self) -> dict[str, Any]:
        return {"protocol": self.name, **asdict(self)}


class Detection(Protocol):
    @property
    @abstractmethod
    def sides(self) -> tuple[Side, Side]: ...

    @property
    @abstractmethod
    def method(self) -> methods.Method: ...

    @abstractmethod
    def by_class(self, predictions: Columns, targets: Columns) -> tuple[Hits, dict[str, Array]]:
        """The hits, and each figure by class."""

    def read(self, prediction: Image, target: Image, index: int) -> tuple[Columns, Columns]:
        predicted, true = self.sides
        record = predicted.read(prediction, index), true.read(target, index)
        if "masks" in record[0]:
            sizes = np.vstack([columns["masks"].sizes for columns in record])
            if (sizes != sizes[:1]).any():
                both = " and ".join(map(str, np.unique(sizes, axis=0)[:2].tolist()))
                raise ValueError(f"masks must have one size in image {index}, not {both}")
        return record

    def truth(self, record: tuple[Columns, Columns]) -> Array:
        targets = self.sides[1].joined([record[1]])
        return np.column_stack([targets["labels"], targets["boxes"]])

    def score(self, records: Sequence[tuple[Columns, Columns]]) -> Evaluation:
        tables = (side.joined([one[i] for one in records]) for i, side in enumerate(self.sides))
        return self.score_columns(len(records), *tables)

    def score_columns(self, images: int, predictions: Columns, targets: Columns) -> Evaluation:
        hits, by_class = self.by_class(predictions, targets)
        means = {name: semantic.mean_of_scored(values) for name, values in by_class.items()}
        evaluation = Evaluation(means, self.settings, images)
        evaluation.set_classes(hits.labels, hits.objects[:, 0, 0], by_class)
        evaluation.hits = hits
        return evaluation


@dataclass(frozen=True)
class Coco(Detection):
    name = "coco"
    iou_type: figures.IouType = "bbox"
    max_dets: Sequence[int] = (1, 10, 100)

    def __post_init__(self) -> None:
        vars(self)["max_dets"] = figures.coco_rules(self.max_dets).max_dets
        figures.coco_sides(self.iou_type)

    @cached_property
    def sides(self) -> tuple[Side, Side]:
        return figures.coco_sides(self.iou_type)

    @property
    def method(self) -> methods.Method:
        return replace(methods.COCO, max_dets=self.max_dets[-1])

    def by_class(self, predictions: Columns, targets: Columns) -> tuple[Hits, dict[str, Array]]:
        rules = figures.coco_rules(self.max_dets)
        hits = find_hits(predictions, methods.without(targets, "difficult"), rules)
        return hits, figures.coco_figures(hits, rules)


@dataclass(frozen=True)
class Voc10(Detection):
    name = "voc10"
    _method = methods.VOC10
    iou_threshold: float = 0.5
    pixel_offset: int = 1

    def __post_init__(self) -> None:
        check_range("iou_threshold", self.iou_threshold, 0, 1)
        check_range("pixel_offset", check_count("pixel_offset", self.pixel_offset), 0, 1)

    @cached_property
    def sides(self) -> tuple[Side, Side]:
        predicted, true = figures.coco_sides("bbox")
        return predicted, replace(true, optional=("difficult", "iscrowd"))

    @property
    def method(self) -> methods.Method:
        thresholds = (self.iou_threshold,)
        return replace(self._method, iou_thresholds=thresholds, pixel_offset=self.pixel_offset)

    def by_class(self, predictions: Columns, targets: Columns) -> tuple[Hits, dict[str, Array]]:
        hits = self.method.hits(predictions, targets)
        precisions = self.method.average_precisions(hits)[:, 0]
        return hits, {"AP": precisions, f"AP{100 * self.iou_threshold:g}": precisions}


class Voc07(Voc10):
    name = "voc07"
    _method = methods.VOC07


@dataclass(frozen=True)
class Semantic(Protocol):
    """An image is a label map. Its record is the non-zero cells of its confusion matrix."""

    name = "semantic"
    num_classes: int = 256
    ignore_index: int | None = 255

    def __post_init__(self) -> None:
        classes = check_count("num_classes", self.num_classes)
        check_range("num_classes", classes, 1, semantic.MOST_CLASSES)

    def read(self, prediction: Any, target: Any, index: int) -> tuple[Array, Array]:
        matrix = semantic.confusion_matrix(
            prediction, target, self.num_classes, ignore_index=self.ignore_index
        )
        counts = for_kernel(matrix if isinstance(matrix, np.ndarray) else matrix.cpu(), "int64")
        cells = np.flatnonzero(counts)
        return cells, counts.take(cells)

    def truth(self, record: tuple[Array, Array]) -> Array:
        return np.bincount(record[0] // self.num_classes, record[1])

    def score(self, records: Sequence[tuple[Array, Array]]) -> Evaluation:
        matrix = np.zeros((self.num_classes, self.num_classes), np.int64)
        for cells, counts in records:
            matrix.flat[cells] += counts
        pixels = matrix.sum(1)
        by_class = {
            "IoU": semantic.class_iou(matrix, ignore_index=self.ignore_index),
            "Dice": semantic.class_dice(matrix, ignore_index=self.ignore_index),
            "Acc": matrix.diagonal() / np.where(pixels, pixels, np.nan),
        }
        means = {f"m{name}": semantic.mean_of_scored(one) for name, one in by_class.items()}
        means["aAcc"] = matrix.trace() / pixels.sum() if pixels.any() else np.nan
        evaluation = Evaluation(means, self.settings, len(records))
        evaluation.set_classes(np.arange(self.num_classes), pixels, by_class)
        return evaluation


@dataclass(frozen=True)
class Panoptic(Protocol):
    """An image is a dict of `segmentation`, a map of ids, and COCO's `segments_info`."""

    name = "panoptic"
    things: Collection[int] = ()
    stuffs: Collection[int] = ()

    def __post_init__(self) -> None:
        for key in ("things", "stuffs"):
            vars(self)[key] = tuple(sorted(set(map(int, vars(self)[key]))))
        if not self._places or len(self._places) < len(self.things) + len(self.stuffs):
            raise ValueError("things and stuffs must list the categories, each in only one")

    @cached_property
    def _places(self) -> dict[int, int]:
        return {label: place for place, label in enumerate(sorted({*self.things, *self.stuffs}))}

    def read(self, prediction: Image, target: Image, index: int) -> panoptic.PanopticStatistics:
        try:
            return panoptic.panoptic_statistics(
                prediction["segmentation"],
                target["segmentation"],
                self._classes("prediction", prediction["segments_info"]),
                self._classes("target", target["segments_info"]),
                len(self._places),
                crowd=[int(one["id"]) for one in target["segments_info"] if one.get("iscrowd")],
            )
        except KeyError as error:
            raise ValueError(f"image {index} lacks the key {error}") from None

    def _classes(self, side: str, segments: Sequence[Image]) -> dict[int, int]:
        classes = {}
        for segment in segments:
            own, label = int(segment["id"]), int(segment["category_id"])
            if own in classes:
                raise ValueError(f"the {side} lists segment {own} twice")
            if label not in self._places:
                raise ValueError(f"segment {own} of the {side} has the unknown category {label}")
            classes[own] = self._places[label]
        return classes

    def truth(self, record: panoptic.PanopticStatistics) -> Array:
        segments: Array = record.true_positives + record.false_negatives
        return segments

    def score(self, records: Sequence[panoptic.PanopticStatistics]) -> Evaluation:
        total = sum(records, panoptic.PanopticStatistics.zeros(len(self._places)))
        labels = np.array(list(self._places))
        things = np.isin(labels, list(self.things))
        means = {
            name + suffix: value
            for suffix, chosen in (("", slice(None)), ("_things", things), ("_stuff", ~things))
            for name, value in total.summary(chosen).items()
        }
        evaluation = Evaluation(means, self.settings, len(records))
        evaluation.set_classes(labels, self.truth(total), total.per_class())
        return evaluation


_PROTOCOLS: dict[str, type[Protocol]] = {
    kind.name: kind for kind in (Coco, Voc07, Voc10, Semantic, Panoptic)
}


def protocol_named(name: str, options: dict[str, Any]) -> Protocol:
    kind = pick("protocol", name, _PROTOCOLS)
    known = [field.name for field in fields(kind)]
    for option in options.keys() - known:
        raise UsageError(f"The {name} protocol takes {' and '.join(known)}, not {option}.")
    try:
        return kind(**options)
    except ValueError as error:
        raise UsageError(f"{error}.") from None

"""What an evaluation gives."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from detspec.implementations._arrays import Array

if TYPE_CHECKING:
    from detspec.evaluation.explanation import Comparison
    from detspec.implementations.precision.engine import Hits

FORMAT = 1
UNDEFINED = -1.0
RECALLS = np.arange(101) / 100
_MOST_NAMED = 5


@dataclass(frozen=True)
class ClassFigures:
    label: int | str
    name: str
    support: int
    """The objects that count, or in a label map the true pixels."""
    metrics: dict[str, float]


class Evaluation(dict[str, float]):
    """The figures by name. One that has nothing to measure is -1, as in COCO."""

    def __init__(self, metrics: Mapping[str, float], settings: dict[str, Any], images: int) -> None:
        super().__init__(_defined(metrics))
        self.settings = settings
        self.images = images
        self.classes: list[ClassFigures] = []
        self.notes: list[str] = []
        self.explanation: list[Comparison] = []
        self.hits: Hits | None = None

    def set_classes(self, labels: Array, support: Array, figures: Mapping[str, Array]) -> None:
        """From arrays by class. A class whose first figure is NaN is left out."""
        rows = np.transpose(list(figures.values())).tolist()
        self.classes = [
            ClassFigures(label, str(label), count, _defined(dict(zip(figures, row, strict=True))))
            for label, count, row in zip(labels.tolist(), support.tolist(), rows, strict=True)
            if not np.isnan(row[0])
        ]

    def curves(self) -> Array:
        """(class, IoU threshold, recall): the precision envelope at recalls 0, 0.01, ..., 1."""
        if self.hits is None:
            raise ValueError("only detections have precision-recall curves")
        curves: Array = self.hits.envelopes(RECALLS)[1][self.hits.objects[:, 0, 0] > 0, 0]
        return curves

    def document(self) -> dict[str, Any]:
        """What `detspec eval --json` writes."""
        classes = [asdict(one) for one in self.classes]
        if self.hits is not None:
            for one, curves in zip(classes, self.curves(), strict=True):
                one["precision"] = curves[0].tolist()
        return {
            "format": FORMAT,
            **self.settings,
            "images": self.images,
            "metrics": dict(self),
            "classes": classes,
            "notes": self.notes,
            "explanation": [asdict(one) for one in self.explanation],
        }


def _defined(metrics: Mapping[str, float]) -> dict[str, float]:
    return {name: float(value) if value >= 0 else UNDEFINED for name, value in metrics.items()}


def some_of(values: Iterable[object]) -> str:
    """The first few, for a message."""
    texts = [repr(value) for value in values]
    more = f" and {len(texts) - _MOST_NAMED} more" if len(texts) > _MOST_NAMED else ""
    return ", ".join(texts[:_MOST_NAMED]) + more

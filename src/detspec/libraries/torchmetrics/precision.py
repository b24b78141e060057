"""torchmetrics' MeanAveragePrecision, updated batch by batch."""

from functools import partial
from types import SimpleNamespace
from typing import Any

from detspec.libraries import Adapter
from detspec.libraries.pycocotools.precision import BOX_OPTIONS, MASK_OPTIONS, MATCHING
from detspec.subjects import Settings


def mean_average_precision(iou_type: str, max_dets: Any = (1, 10, 100)) -> Any:
    from torchmetrics.detection import MeanAveragePrecision

    metric = MeanAveragePrecision(iou_type=iou_type, max_detection_thresholds=list(max_dets))
    metric.warn_on_many_detections = False
    names = {"AP": "map", "AP50": "map_50", "AP75": "map_75"}
    names |= {f"AR{cap}": f"mar_{cap}" for cap in max_dets}
    for size in ("small", "medium", "large"):
        names |= {f"AP{size[0]}": f"map_{size}", f"AR{size[0]}": f"mar_{size}"}

    def compute() -> Any:
        figures = metric.compute()
        return {name: figures[key] for name, key in names.items()}

    return SimpleNamespace(update=metric.update, compute=compute)


ADAPTERS = tuple(
    Adapter(
        "coco_eval",
        f"torchmetrics.detection.MeanAveragePrecision({iou_type})",
        partial(mean_average_precision, iou_type),
        Settings(arrays="torch", options=[*options, "batches"]),
    )
    for iou_type, options in (("bbox", (*BOX_OPTIONS, "flat_empties")), ("segm", MASK_OPTIONS))
)
# Its grids are deviations from COCO's figures, which `like` does not pass on.
CONVENTIONS = {
    "average_precision": {
        "integration": "101_points",
        "recall_grid": "float32",
        **MATCHING,
        "max_dets": 100,
    },
    "coco_eval": MATCHING,
}

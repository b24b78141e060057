"""supervision's MeanAveragePrecision, updated batch by batch."""

from functools import partial
from types import SimpleNamespace
from typing import Any

from detspec.libraries import Adapter
from detspec.libraries.pycocotools import precision as pycocotools
from detspec.subjects import Settings


def mean_average_precision(target: str, max_dets: Any = (1, 10, 100)) -> Any:
    from supervision import Detections
    from supervision.metrics import MeanAveragePrecision, MetricTarget

    metric = MeanAveragePrecision(MetricTarget[target], max_detection_thresholds=max_dets)

    def detections(image: Any) -> Any:
        data = {key: image[key] for key in ("iscrowd", "area") if key in image}
        masks = image["masks"].astype(bool) if "masks" in image else None
        return Detections(image["boxes"], masks, image.get("scores"), image["labels"], data=data)

    def update(predictions: Any, targets: Any) -> None:
        metric.update([*map(detections, predictions)], [*map(detections, targets)])

    def compute() -> Any:
        result = metric.compute()
        sized = {"s": result.small_objects, "m": result.medium_objects, "l": result.large_objects}
        figures = {"AP": result.map50_95, "AP50": result.map50, "AP75": result.map75}
        return figures | {f"AP{size}": own.map50_95 for size, own in sized.items()}

    return SimpleNamespace(update=update, compute=compute)


ADAPTERS = tuple(
    Adapter(
        "coco_eval",
        f"supervision.metrics.MeanAveragePrecision({target})",
        partial(mean_average_precision, target),
        Settings(options=[*options, "batches"]),
    )
    for target, options in (("BOXES", pycocotools.BOX_OPTIONS), ("MASKS", pycocotools.MASK_OPTIONS))
)
CONVENTIONS = pycocotools.CONVENTIONS

"""pycocotools' evaluator. The libraries that copy its interface are called in the same way."""

import contextlib
import io
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from detspec.libraries import Adapter
from detspec.subjects import Settings

BOX_OPTIONS, MASK_OPTIONS = ("iscrowd", "area", "max_dets"), ("iscrowd", "masks")


def annotations(images: Any, first_id: int = 1, encode: Any = None) -> list[dict[str, Any]]:
    """Of masks if `encode` is given, and otherwise of boxes."""
    listed: list[dict[str, Any]] = []
    for image_id, image in enumerate(images, start=1):
        for row, (x1, y1, x2, y2) in enumerate(image["boxes"].astype(float).tolist()):
            one = {"id": first_id + len(listed), "image_id": image_id, "iscrowd": 0}
            if encode:
                rle = encode(np.asfortranarray(image["masks"][row], np.uint8))
                shape = {"segmentation": rle, "area": int(image["masks"][row].sum())}
            else:
                shape = {"bbox": [x1, y1, x2 - x1, y2 - y1], "area": (x2 - x1) * (y2 - y1)}
            names = {
                "labels": "category_id",
                "scores": "score",
                "area": "area",
                "iscrowd": "iscrowd",
            }
            given = {name: image[key][row].item() for key, name in names.items() if key in image}
            listed.append(one | shape | given)
    return listed


def data_set(coco: Any, predictions: Any, targets: Any, listed: Any) -> Any:
    labels = {int(label) for image in (*predictions, *targets) for label in image["labels"]}
    height, width = targets[0]["masks"].shape[1:] if "masks" in targets[0] else (1, 1)
    coco.dataset = {
        "info": {},
        "images": [{"id": i + 1, "height": height, "width": width} for i in range(len(targets))],
        "categories": [{"id": label, "name": str(label)} for label in sorted(labels)],
        "annotations": listed,
    }
    coco.createIndex()
    return coco


def figures(
    interface: Callable[[], Any],
    predictions: Any,
    targets: Any,
    max_dets: Any = (1, 10, 100),
    first_id: int = 1,
) -> Any:
    """`interface` gives a library's COCO, its COCOeval and its encoder of masks."""
    coco, evaluator, encode = interface()
    encode = encode if "masks" in targets[0] else None
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        truth = data_set(coco(), predictions, targets, annotations(targets, first_id, encode))
        results = truth.loadRes(annotations(predictions, 1, encode))
        evaluation = evaluator(truth, results, "segm" if encode else "bbox")
        evaluation.params.maxDets = list(max_dets)
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    recalls = [f"AR{cap}" for cap in max_dets]
    names = ["AP", "AP50", "AP75", "APs", "APm", "APl", *recalls, "ARs", "ARm", "ARl"]
    return dict(zip(names, evaluation.stats, strict=False))


def coco_adapters(name: str, interface: Callable[[], Any]) -> tuple[Adapter, ...]:
    function = partial(figures, interface)
    return (
        Adapter("coco_eval", f"{name}(bbox)", function, Settings(options=BOX_OPTIONS)),
        Adapter("coco_eval", f"{name}(segm)", function, Settings(options=MASK_OPTIONS)),
    )


def interface() -> Any:
    from pycocotools import coco, cocoeval, mask

    return coco.COCO, cocoeval.COCOeval, mask.encode


def average_precision(predictions: Any, targets: Any, iou_threshold: float) -> Any:
    coco, evaluator, _ = interface()
    with contextlib.redirect_stdout(io.StringIO()):
        # Not through loadRes, which takes no empty results.
        truth, results = (
            data_set(coco(), predictions, targets, annotations(images))
            for images in (targets, predictions)
        )
        evaluation = evaluator(truth, results, "bbox")
        settings = evaluation.params
        settings.iouThrs = [iou_threshold]
        settings.areaRng, settings.maxDets = settings.areaRng[:1], settings.maxDets[-1:]
        evaluation.evaluate()
        evaluation.accumulate()
    precision = evaluation.eval["precision"]
    return precision[precision > -1].mean()


MATCHING = {
    "match": "best_unmatched",
    "iou_cmp": ">=",
    "pixel_offset": 0,
    "eps": 0,
    "gt_tie": "last",
}
_CURVE = {"integration": "101_points", "recall_grid": "float64"}
COCO_CONVENTIONS = {"coco_eval": {**_CURVE, "iou_grid": "float64", **MATCHING}}

_NAME = "pycocotools.cocoeval.COCOeval"
ADAPTERS = (
    Adapter("average_precision", _NAME, average_precision, Settings(options=["iscrowd"])),
    *coco_adapters(_NAME, interface),
    Adapter(
        "coco_eval",
        f"{_NAME}(annotation ids from 0)",
        partial(figures, interface, first_id=0),
        Settings(domain={"min_predictions": 1}),
    ),
)
CONVENTIONS = {
    "average_precision": {**_CURVE, **MATCHING, "max_dets": 100},
    "match_detections": MATCHING,
    **COCO_CONVENTIONS,
}

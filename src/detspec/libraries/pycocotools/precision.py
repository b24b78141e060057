"""pycocotools' evaluator, at one IoU threshold and over all areas."""

from typing import Any

from detspec.libraries import Adapter


def average_precision(predictions: Any, targets: Any, iou_threshold: float) -> Any:
    import contextlib
    import io

    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    # Not through loadRes, which takes no empty results. Annotation ids start at 1, as in COCO.
    def as_coco(images: Any) -> Any:
        annotations: list[dict[str, Any]] = []
        for image_id, image in enumerate(images):
            for row, (x1, y1, x2, y2) in enumerate(image["boxes"].astype(float).tolist()):
                annotation = {
                    "id": len(annotations) + 1,
                    "image_id": image_id,
                    "category_id": int(image["labels"][row]),
                    "bbox": [x1, y1, x2 - x1, y2 - y1],
                    "area": (x2 - x1) * (y2 - y1),
                    "iscrowd": 0,
                }
                if "scores" in image:
                    annotation["score"] = float(image["scores"][row])
                annotations.append(annotation)
        labels = {int(label) for image in (*predictions, *targets) for label in image["labels"]}
        coco = COCO()
        coco.dataset = {
            "images": [{"id": image_id} for image_id in range(len(images))],
            "categories": [{"id": label} for label in labels],
            "annotations": annotations,
        }
        coco.createIndex()
        return coco

    with contextlib.redirect_stdout(io.StringIO()):
        evaluation = COCOeval(as_coco(targets), as_coco(predictions), "bbox")
        settings = evaluation.params
        settings.iouThrs = [iou_threshold]
        settings.areaRng, settings.maxDets = settings.areaRng[:1], settings.maxDets[-1:]
        evaluation.evaluate()
        evaluation.accumulate()
    precision = evaluation.eval["precision"]
    return precision[precision > -1].mean()


ADAPTERS = (Adapter("average_precision", "pycocotools.cocoeval.COCOeval", average_precision),)
CONVENTIONS = {
    "average_precision": {
        "integration": "101_points",
        "recall_grid": "float64",
        "match": "best_unmatched",
        "iou_cmp": ">=",
        "pixel_offset": 0,
        "eps": 0,
        "gt_tie": "last",
        "max_dets": 100,
    }
}

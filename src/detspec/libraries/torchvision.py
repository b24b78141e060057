"""torchvision."""

from typing import Any

from detspec.libraries import Adapter, Library


def box_iou(boxes1: Any, boxes2: Any) -> Any:
    import torchvision

    return torchvision.ops.box_iou(boxes1, boxes2)


def nms(boxes: Any, scores: Any, iou_threshold: float) -> Any:
    import torchvision

    return torchvision.ops.nms(boxes, scores, iou_threshold)


def batched_nms(boxes: Any, scores: Any, labels: Any, iou_threshold: float) -> Any:
    import torchvision

    return torchvision.ops.batched_nms(boxes, scores, labels, iou_threshold)


# Its documentation asks for 0 <= x1 < x2 and 0 <= y1 < y2.
_DOCUMENTED = {"min_coordinate": 0, "zero_area": False}
_NMS = {
    "iou_cmp": ">",
    "pixel_offset": 0,
    "eps": 0,
    "empty_pair": 0,
    "variant": "greedy",
    "output_order": "score",
}

LIBRARY = Library(
    name="torchvision",
    modules=("torch", "torchvision"),
    extra="torch",
    adapters=(
        Adapter(
            "box_iou",
            "torchvision.ops.box_iou",
            box_iou,
            {"arrays": "torch", "domain": _DOCUMENTED},
        ),
        Adapter("nms", "torchvision.ops.nms", nms, {"arrays": "torch", "domain": _DOCUMENTED}),
        Adapter(
            "batched_nms",
            "torchvision.ops.batched_nms",
            batched_nms,
            {"arrays": "torch", "domain": _DOCUMENTED},
        ),
    ),
    version="0.29.1",
    conventions={
        "box_iou": {"pixel_offset": 0, "eps": 0},
        "nms": _NMS,
        "batched_nms": _NMS,
        # As its detectors select. Whether a box competes in one class or all differs among them.
        "postprocess": {**_NMS, "score_cmp": ">", "class_mode": "per_class", "top_k": "after"},
    },
)

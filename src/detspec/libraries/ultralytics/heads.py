"""ultralytics' post-processing of a YOLOv8 head."""

from typing import Any

from detspec.libraries import Adapter, stay_offline


def non_max_suppression(
    prediction: Any, score_threshold: float, iou_threshold: float, max_detections: int
) -> Any:
    stay_offline()
    from ultralytics.utils import nms

    # Its time limit would make the answer depend on how busy the machine is.
    return nms.non_max_suppression(
        prediction, score_threshold, iou_threshold, max_det=max_detections, max_time_img=3600
    )


ADAPTERS = (
    Adapter(
        "yolo_postprocess",
        "ultralytics.utils.nms.non_max_suppression",
        non_max_suppression,
        # Classes are set max_wh = 7680 apart, so the coordinates must span less than that.
        {"arrays": "torch", "domain": {"max_coordinate": 7600}},
    ),
)
_SELECTION = {
    "score_cmp": ">",
    "multi_label": False,
    "class_mode": "per_class",
    "top_k": "after",
    "iou_cmp": ">",
    "pixel_offset": 0,
    "eps": 0,
    "variant": "greedy",
    "output_order": "score",
}
CONVENTIONS = {"yolo_postprocess": _SELECTION, "postprocess": _SELECTION}

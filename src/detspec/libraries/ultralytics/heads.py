"""ultralytics' post-processing of a YOLOv8 head."""

from typing import Any

from detspec.libraries import Adapter, stay_offline
from detspec.subjects import Settings


def non_max_suppression(
    prediction: Any,
    score_threshold: float,
    iou_threshold: float,
    max_detections: int,
    classes: list[int] | None = None,
    class_agnostic: bool = False,
    multi_label: bool = False,
    max_candidates: int = 30000,
) -> Any:
    stay_offline()
    from ultralytics.utils import nms

    # Its time limit would make the answer depend on how busy the machine is.
    return nms.non_max_suppression(
        prediction,
        score_threshold,
        iou_threshold,
        classes,
        class_agnostic,
        multi_label,
        max_det=max_detections,
        max_nms=max_candidates,
        max_time_img=3600,
    )


_NAME = "ultralytics.utils.nms.non_max_suppression"
_OPTIONS = ["classes", "class_agnostic", "multi_label", "max_candidates"]
# Classes are set max_wh = 7680 apart, so the coordinates must span less than that.
_SETTINGS = Settings(arrays="torch", domain={"max_coordinate": 7600})

ADAPTERS = (
    Adapter("yolo_postprocess", _NAME, non_max_suppression, _SETTINGS),
    Adapter(
        "yolo_postprocess",
        f"{_NAME}({', '.join(_OPTIONS)})",
        non_max_suppression,
        _SETTINGS | Settings(options=_OPTIONS),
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

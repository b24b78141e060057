"""ultralytics' own NMS, which it uses where torchvision is not loaded."""

from typing import Any

from detspec.libraries import TORCH, Adapter, stay_offline


def nms(boxes: Any, scores: Any, iou_threshold: float) -> Any:
    stay_offline()
    from ultralytics.utils.nms import TorchNMS

    return TorchNMS.nms(boxes, scores, iou_threshold)


def fast_nms(boxes: Any, scores: Any, iou_threshold: float) -> Any:
    stay_offline()
    from ultralytics.utils.nms import TorchNMS

    return TorchNMS.fast_nms(boxes, scores, iou_threshold)


ADAPTERS = (
    Adapter("nms", "ultralytics.utils.nms.TorchNMS.nms", nms, TORCH),
    Adapter(
        "nms",
        "ultralytics.utils.nms.TorchNMS.fast_nms",
        fast_nms,
        {"arrays": "torch", "conventions": {"variant": "fast"}},
    ),
)
CONVENTIONS = {
    "nms": {
        "iou_cmp": ">",
        "pixel_offset": 0,
        "eps": 0,
        "variant": "greedy",
        "output_order": "score",
    }
}

"""ultralytics' box operators."""

from collections.abc import Callable
from typing import Any

from detspec.libraries import TORCH, Adapter, stay_offline
from detspec.subjects import Settings


def box_iou(boxes1: Any, boxes2: Any) -> Any:
    stay_offline()
    from ultralytics.utils import metrics

    return metrics.box_iou(boxes1, boxes2)


def _bbox_iou(flag: str, as_loss: bool) -> Callable[..., Any]:
    def bbox_iou(boxes1: Any, boxes2: Any) -> Any:
        stay_offline()
        from ultralytics.utils import metrics

        first = boxes1 if as_loss else boxes1[:, None]
        similarity = metrics.bbox_iou(first, boxes2, xywh=False, **{flag: True})[..., 0]
        return 1 - similarity if as_loss else similarity

    return bbox_iou


def box_convert(boxes: Any, source: str, target: str) -> Any:
    stay_offline()
    from ultralytics.utils import ops

    names = {"xyxy": "xyxy", "xywh": "ltwh", "cxcywh": "xywh"}
    return boxes if source == target else getattr(ops, f"{names[source]}2{names[target]}")(boxes)


def clip_boxes(boxes: Any, image_size: tuple[int, int]) -> Any:
    stay_offline()
    from ultralytics.utils import ops

    return ops.clip_boxes(boxes, image_size)


_FLAGS = {"generalized_box_iou": "GIoU", "distance_box_iou": "DIoU", "complete_box_iou": "CIoU"}

ADAPTERS = (
    Adapter("box_iou", "ultralytics.utils.metrics.box_iou", box_iou, TORCH),
    *(
        Adapter(
            name + suffix,
            "ultralytics.utils.metrics.bbox_iou",
            _bbox_iou(flag, bool(suffix)),
            TORCH,
        )
        for name, flag in _FLAGS.items()
        for suffix in ("", "_loss")
    ),
    Adapter("box_convert", "ultralytics.utils.ops.xyxy2xywh", box_convert, TORCH),
    Adapter(
        "clip_boxes",
        "ultralytics.utils.ops.clip_boxes",
        clip_boxes,
        Settings(arrays="torch", in_place=True),
    ),
)
CONVENTIONS: dict[str, dict[str, object]] = {
    "box_iou": {"pixel_offset": 0, "eps": 1e-7, "empty_pair": 0},
    **{name + suffix: {"eps": 1e-7} for name in _FLAGS for suffix in ("", "_loss")},
    "complete_box_iou_loss": {"eps": 1e-7, "ciou_alpha": "constant"},
    "box_convert": {},
    "clip_boxes": {"pixel_offset": 0},
}

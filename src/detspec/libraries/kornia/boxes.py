"""kornia's box IoU, and its container of boxes."""

from typing import Any

from detspec.libraries import Adapter
from detspec.spec.boxes.formats import FORMATS
from detspec.subjects import Settings


def box_iou(boxes1: Any, boxes2: Any) -> Any:
    from kornia.metrics import mean_iou_bbox

    return mean_iou_bbox(boxes1, boxes2)


def box_convert(boxes: Any, source: str, target: str) -> Any:
    from kornia.geometry.boxes import Boxes

    return Boxes.from_tensor(boxes, source).to_tensor(target)


def clip_boxes(boxes: Any, image_size: tuple[int, int]) -> Any:
    from kornia.geometry.boxes import Boxes

    corner = boxes.new_tensor([image_size[::-1]])
    return Boxes.from_tensor(boxes).clamp(0 * corner, corner).to_tensor()


# It refuses boxes without area, and says so.
_WITH_AREA = Settings(arrays="torch", domain={"zero_area": False})
_BOXES = "kornia.geometry.boxes.Boxes"

ADAPTERS = (
    Adapter("box_iou", "kornia.metrics.mean_iou_bbox", box_iou, _WITH_AREA),
    # It has no format with centres.
    *(
        Adapter(
            "box_convert",
            f"{_BOXES}({source} to {target})",
            box_convert,
            _WITH_AREA
            | Settings(fixed={"source": FORMATS.index(source), "target": FORMATS.index(target)}),
        )
        for source, target in (("xyxy", "xywh"), ("xywh", "xyxy"))
    ),
    Adapter("clip_boxes", f"{_BOXES}.clamp", clip_boxes, _WITH_AREA),
)
CONVENTIONS: dict[str, dict[str, object]] = {
    "box_iou": {"pixel_offset": 0, "eps": 0},
    "box_convert": {},
    "clip_boxes": {"pixel_offset": 0},
}

"""What is commonly said about the heads of YOLO."""

from detspec.reference.heads import yolo as reference
from detspec.spec.core.claims import Claim

CLAIMS = (
    Claim(
        "GRID-1",
        "With two boxes to a cell, a third object whose centre lies in that cell gets none.",
        reference.yolov1_responsibility,
    ),
    Claim(
        "YOLO-2",
        "YOLO26's boxes leave the network with no clean-up.",
        reference.nms_free_postprocess,
        "In ultralytics 8.4.190 a default prediction runs NMS at IoU 0.7, and only nms=False "
        "selects the NMS-free head. Even that one is followed by a top-k and a score filter.",
    ),
)

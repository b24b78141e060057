"""What is commonly said about the IoU of boxes."""

from detspec.reference.boxes import box_iou
from detspec.spec.core.claims import Claim

CLAIMS = (
    Claim(
        "IOU-1",
        "IoU is the intersection over the union. It lies in [0, 1], and is 1 for equal boxes only.",
        box_iou,
        "The union must have an area. For 0/0, libraries give 0, 1, NaN or an error.",
    ),
    Claim("IOU-2", "Boxes that share 30 of their 60 squares have IoU 0.5.", box_iou),
    Claim(
        "IOU-3",
        "An IoU of 0 means that the boxes do not even touch.",
        box_iou,
        "It means that they share no area. Boxes with a common edge or corner have IoU 0 too.",
    ),
)

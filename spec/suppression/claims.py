"""What is commonly said about non-maximum suppression."""

from detspec.reference import suppression as reference
from detspec.spec.core.claims import Claim

CLAIMS = (
    Claim(
        "NMS-1",
        "Within each class, keep the best box, drop those that overlap it beyond a threshold, and "
        "repeat. No kept pair then overlaps beyond it, each dropped box has a kept one ahead of it "
        "that does, and a second pass changes nothing.",
        reference.batched_nms,
    ),
    Claim(
        "NMS-2",
        "At worst the work is quadratic: n (n - 1) / 2 comparisons when nothing is dropped.",
        reference.nms,
    ),
    Claim(
        "NMS-3",
        "Without NMS, all but one of an object's detections are errors.",
        reference.nms,
        "A duplicate may match a neighbouring object instead. An error lowers AP only if it "
        "ranks above a later hit.",
    ),
    Claim(
        "NMS-4",
        "In a crowd NMS deletes real objects: of two at IoU 2/3, the threshold 1/2 leaves one.",
        reference.nms,
    ),
    Claim(
        "NMS-5",
        "A higher threshold keeps at least as many boxes.",
        reference.nms,
        "False. A box that the higher threshold spares can go on to suppress several others. "
        "Four boxes are enough to show it.",
    ),
    Claim(
        "SOFT-1",
        "Soft-NMS lowers a box's score instead of dropping it, and more for more overlap.",
        reference.soft_nms,
        "That holds for each single decay, and the linear one is flat up to its threshold. A box "
        "whose score falls to the score threshold is still dropped.",
    ),
)

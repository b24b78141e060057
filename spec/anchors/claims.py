"""What is commonly said about anchors."""

from detspec.reference import anchors as reference
from detspec.spec.core.claims import Claim

CLAIMS = (
    Claim(
        "ANC-1",
        "A box is given by t_x = (x - x_a) / w_a, t_y = (y - y_a) / h_a, t_w = log(w / w_a) and "
        "t_h = log(h / h_a), and can be recovered from them.",
        reference.encode_boxes,
        "All sides must be positive. The usual decoder clamps, and cannot recover a side that is "
        "more than 62.5 times its anchor's.",
    ),
    Claim(
        "ANC-2",
        "Offsets are relative, so they mean the same at any size and place: a tenth to the right "
        "is t_x = 0.1, and a fifth longer is t_w = ln 1.2 = 0.182322.",
        reference.encode_boxes,
    ),
    Claim(
        "ANC-3",
        "Each cell has k anchors centred on it. Faster R-CNN has 9: three sizes in three ratios.",
        reference.anchor_grid,
        "That makes H x W x k anchors, but torchvision centres them on the cell's corner. Their "
        "order, their rounding and the direction of a ratio are conventions too.",
    ),
    Claim(
        "ANC-4",
        "Anchors that cover an object well are positive, and all others are background.",
        reference.match_anchors,
        "Between the two thresholds an anchor is neither: from 0.3 to 0.7 in the RPN, and from "
        "0.4 to 0.5 in RetinaNet.",
    ),
    Claim(
        "ANC-5",
        "Every object is given its best anchor.",
        reference.match_anchors,
        "That anchor turns positive, but in torchvision it goes to the object that it overlaps "
        "most, which may be another. An object that overlaps no anchor has no best one.",
    ),
    Claim(
        "ANC-6",
        "At inference every anchor yields a candidate, and IoU only compares candidates.",
        reference.decode_boxes,
        "Real detectors drop most candidates by their scores before any IoU is taken.",
    ),
    Claim(
        "STAGE-1",
        "The first stage cuts some 100,000 anchors down to 1,000 or 2,000 proposals, and the "
        "second trains on objects and background in the ratio 1:3.",
        reference.sample_anchors,
        "An 800x800 image has 159,882 anchors on P_2 to P_6. A quarter of the batch is only a cap "
        "on the positives: background fills what they leave.",
    ),
)

"""What is said about the overlap of masks."""

from detspec.reference import masks
from detspec.spec.core.claims import Claim

CLAIMS = (
    Claim(
        "SEG-2",
        "Dice is twice the shared pixels over the sum of the areas. It equals 2 IoU / (1 + IoU), "
        "and is the F1 score of the pixels.",
        masks.dice_from_iou,
    ),
    Claim("SEG-3", "Dice puts single pairs of masks in the same order as IoU.", masks.dice),
    Claim(
        "IOU-4",
        "At IoU 0.9 a tenth of the area is misplaced, and yet the total area may be right.",
        masks.mask_iou,
        "It is a tenth of the union, not of either mask. Two masks of 19 pixels that share 18 have "
        "IoU 0.9 and Dice 18/19. The ratio of the areas can be anything from 9/10 to 10/9.",
    ),
)

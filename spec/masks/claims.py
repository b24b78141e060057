"""What is said about the overlap of masks."""

from detspec.reference import losses, masks
from detspec.reference.masks import panoptic, semantic
from detspec.spec.core.claims import Claim

CLAIMS = (
    Claim(
        "SEG-1",
        "A class's IoU is TP / (TP + FP + FN) over all the pixels of the data set, and mIoU is the "
        "mean over the classes.",
        semantic.mean_iou,
        "That leaves absent classes and ignored pixels open, and several functions of this name "
        "score each image alone. One input gives 31/40, 11/16, 7/12 or 31/60.",
    ),
    Claim(
        "SEG-2",
        "Dice is twice the shared pixels over the sum of the areas. It equals 2 IoU / (1 + IoU), "
        "and is the F1 score of the pixels.",
        masks.dice_from_iou,
    ),
    Claim("SEG-3", "Dice puts single pairs of masks in the same order as IoU.", masks.dice),
    Claim(
        "SEG-4",
        "Mean Dice and mean IoU can put two models in opposite orders.",
        semantic.mean_dice,
    ),
    Claim(
        "SEG-5",
        "Soft Dice is a loss that background pixels do not swamp.",
        losses.soft_dice,
        "Only background that is predicted as exactly 0 drops out. With 100 perfect pixels, a "
        "million background pixels at 0.001 bring Dice down to 1/6.",
    ),
    Claim(
        "SEG-6",
        "The mAP of instance masks uses mask IoU in place of box IoU.",
        masks.mask_iou,
    ),
    Claim(
        "SEG-7",
        "Semantic labels merge the individuals of a class, and instance masks keep them apart.",
        semantic.mean_iou,
    ),
    Claim(
        "PAN-1",
        "Every pixel gets a class, and things an instance id too. Panoptic quality joins the "
        "quality of the outlines with that of the recognition.",
        panoptic.panoptic_quality,
        "PQ = SQ * RQ holds for each class, but not for the means over classes. An IoU above 1/2 "
        "makes each match unique. Void pixels have no class, and they and crowds can excuse a "
        "prediction.",
    ),
    Claim(
        "IOU-4",
        "At IoU 0.9 a tenth of the area is misplaced, and yet the total area may be right.",
        masks.mask_iou,
        "It is a tenth of the union, not of either mask. Two masks of 19 pixels that share 18 have "
        "IoU 0.9 and Dice 18/19. The ratio of the areas can be anything from 9/10 to 10/9.",
    ),
)

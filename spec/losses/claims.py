"""What is commonly said about the losses of detectors."""

from detspec.reference import losses as reference
from detspec.reference.boxes import box_convert
from detspec.spec.core.claims import Claim

CLAIMS = (
    Claim(
        "LOSS-1",
        "A prediction is a centre (x, y), a size (w, h), a class, and an objectness in [0, 1].",
        box_convert,
    ),
    Claim(
        "LOSS-2",
        "The loss is L_obj + L_cls + lambda L_box, where L_cls is a cross-entropy and L_box is "
        "smooth L1 or an IoU loss.",
        reference.detection_loss,
        "That names a family of losses. The normaliser, beta and the kind of IoU are left open, "
        "and each changes the value.",
    ),
    Claim(
        "LOSS-3",
        "The objectness target is the IoU in the first two YOLOs, and 1 in all later ones.",
        reference.objectness_loss,
        "It is a convention of each model, and the two train to different scores. YOLOv5 is back "
        "to an IoU, and YOLOv8's head has no objectness at all.",
    ),
    Claim(
        "LOSS-4",
        "With lambda_coord = 5 and lambda_noobj = 0.5, a box's error weighs ten times as much as "
        "an empty cell's.",
        reference.detection_loss,
    ),
    Claim(
        "LOSS-5",
        "Every anchor is classed as object or background, but only positives are regressed. The "
        "second stage has background as one more class of its softmax.",
        reference.detection_loss_gradient,
    ),
    Claim(
        "FL-1",
        "With p_t = p on positives and 1 - p on background, cross-entropy is -log p_t.",
        reference.binary_entropy,
    ),
    Claim(
        "FL-2",
        "The focal loss is -alpha_t (1 - p_t)^gamma log p_t, where alpha_t is alpha on positives "
        "and 1 - alpha on background. At gamma = 0 it is a weighted cross-entropy.",
        reference.focal_loss,
    ),
    Claim(
        "FL-3",
        "At gamma = 2, an example with p_t = 0.9 weighs 100 times less than in cross-entropy.",
        reference.focal_loss,
        "That is the focal factor alone. With alpha = 0.25 it is 400 times for a positive, and "
        "400/3 for background.",
    ),
    Claim(
        "FL-4",
        "At gamma = 2, an example with p_t = 0.968 weighs 1000 times less.",
        reference.focal_loss,
        "It weighs 976.5625 times less, leaving alpha out. 1000 needs p_t = 0.968377.",
    ),
    Claim(
        "FL-5",
        "With alpha = 0.25, an object weighs a third as much as background that is as hard.",
        reference.focal_loss,
    ),
    Claim(
        "FL-6",
        "The sum of the focal losses is divided by the number of positive anchors.",
        reference.normalised_focal_loss,
        "Or by 1, if there are none. Counting them per image or per batch gives different losses.",
    ),
    Claim(
        "FL-7",
        "A fixed weight cannot tell easy background from hard. The focal factor can: it falls "
        "strictly as p_t rises.",
        reference.focal_loss,
    ),
    Claim(
        "MASK-1",
        "Mask R-CNN predicts a 28 x 28 sigmoid mask for each class, and only that of the true "
        "class gets a gradient.",
        reference.mask_loss_gradient,
    ),
)

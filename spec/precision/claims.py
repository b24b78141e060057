"""What is said about average precision."""

from detspec.reference import precision
from detspec.spec.core.claims import Claim

CLAIMS = (
    Claim(
        "AP-4",
        "With three objects, the ranking hit, miss, miss, hit, hit has precisions 1, 0.5 and 0.6 "
        "at its hits. Flattened they are 1, 0.6 and 0.6, which sum to 2.2, so AP is 0.73.",
        precision.ranked_average_precision,
        "Exactly 11/15 over all points. 11 points give 41/55, and 101 points give 371/505.",
    ),
    Claim(
        "IOU-5",
        "A missed object leaves the mean IoU of the matched pairs as it is, "
        "but lowers mAP and its class's IoU.",
        precision.average_precision,
        "It never raises them, and lowers them only from above 0. "
        "An AP that is sampled at 11 or 101 recalls may not move at all.",
    ),
)

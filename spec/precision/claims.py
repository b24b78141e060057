"""What is said about average precision."""

from detspec.reference import precision
from detspec.reference.precision import coco
from detspec.spec.core.claims import Claim

CLAIMS = (
    Claim(
        "AP-1",
        "A prediction is right if its IoU is at least 0.5; it must exceed the threshold.",
        precision.match_detections,
        "The two differ at exactly 0.5. COCO and the VOC devkit take >=, and VOC's Python ports "
        "take >.",
    ),
    Claim(
        "AP-2",
        "By falling score, a prediction is a hit if it passes with an object that is still free, "
        "and it takes that object.",
        precision.match_detections,
        "That is COCO's rule. VOC looks only at the best object, and the prediction misses if "
        "that one is taken.",
    ),
    Claim(
        "AP-3",
        "Each object is matched once, and duplicates are false positives.",
        precision.match_detections,
        "Under COCO's rule a duplicate may take a neighbour, and a crowd excuses any number of "
        "them.",
    ),
    Claim(
        "AP-4",
        "With three objects, the ranking hit, miss, miss, hit, hit has precisions 1, 0.5 and 0.6 "
        "at its hits. Flattened they are 1, 0.6 and 0.6, which sum to 2.2, so AP is 0.73.",
        precision.ranked_average_precision,
        "Exactly 11/15 over all points. 11 points give 41/55, and 101 points give 371/505.",
    ),
    Claim(
        "AP-5",
        "The envelope at a recall is the best precision at that recall or higher.",
        precision.precision_envelope,
    ),
    Claim(
        "AP-6",
        "AP is the area under the envelope: at 11 points in VOC up to 2009, at every change of "
        "recall from 2010, and at 101 points in COCO. The three cannot be compared.",
        precision.ranked_average_precision,
        "The sampled forms are means that include recall 0, not areas. A float grid can lose a "
        "whole point.",
    ),
    Claim(
        "AP-7",
        "The divisor is the number of objects. A missed one adds nothing, so one sure box has "
        "high precision and low AP.",
        precision.ranked_average_precision,
        "Over all points AP is at most the last recall, but a sampled AP can exceed it. With no "
        "object there is no AP.",
    ),
    Claim(
        "AP-8",
        "Swapping the first two boxes of the worked example makes the first precision 1/2, which "
        "is flattened to 0.6.",
        precision.precision_envelope,
    ),
    Claim(
        "AP-9",
        "A swap that leaves the maximum alone changes nothing. One that touches it moves AP as it"
        " would without the envelope.",
        precision.ranked_average_precision,
        "The second half is false. The envelope can damp a swap (2/15 for 1/6) or amplify it (1/6"
        " for 1/12).",
    ),
    Claim(
        "AP-10",
        "Drawing a thousand boxes finds everything, and pays at each hit for the errors before it.",
        precision.ranked_average_precision,
        "Only errors above a later hit cost anything. Adding boxes with lower scores never lowers"
        " AP.",
    ),
    Claim(
        "AP-11",
        "mAP is the mean over classes. COCO also averages over ten thresholds, from 0.5 to 0.95.",
        coco.coco_eval,
        "Classes without an object are left out, and a figure with no object at all is -1.",
    ),
    Claim(
        "AP-12",
        "A higher threshold turns rough hits into errors and lowers AP.",
        coco.coco_eval,
        "AP may also stay as it is. With a crowd it can rise: AP50 is 253/303 where AP75 is 1.",
    ),
    Claim(
        "AP-13",
        "Two detectors can swap rank between AP50 and AP75.",
        precision.average_precision,
    ),
    Claim(
        "AP-14",
        "Swapping a hit and a miss often leaves AP as it is.",
        precision.ranked_average_precision,
        "In rankings of up to nine, 404 of the 1,793 swaps that move a hit down one place do. "
        "None raises AP.",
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

"""The conventions of average precision."""

from detspec.spec.boxes.iou import EPS, PIXEL_OFFSET
from detspec.spec.core.axes import UNSPECIFIED, Axis

COCO_CAP = 100

AXES = (
    Axis(
        "integration",
        {
            "101_points": "the envelope is averaged at 101 recalls, as in COCO",
            "all_points": "the area under the envelope, as in VOC from 2010",
            "11_points": "the envelope is averaged at 11 recalls, as in VOC 2007",
            "trapezoid": "trapezoids under a curve that ends at 0: a perfect detector scores 0.995",
            "no_envelope": "the raw precisions at the hits are summed, as for a classifier",
        },
        deviations=("trapezoid", "no_envelope"),
    ),
    Axis(
        "recall_grid",
        {
            "exact": "a recall that equals a point of the grid reaches it",
            "float64": "the grid of pycocotools and VOC's ports: 7 of 10 falls short of 0.7",
            "float32": "the grid of torchmetrics: 3 of 5 falls short of 0.6",
            UNSPECIFIED: "a recall that equals an inner point of the grid may fall short of it",
        },
    ),
    Axis(
        "match",
        {
            "best_unmatched": "a prediction takes the best object that is still free, as in COCO",
            "best_then_check": "a prediction misses if its best object is taken, as in VOC",
        },
    ),
    Axis(
        "iou_cmp",
        {">=": "an IoU equal to the threshold hits", ">": "an IoU equal to the threshold misses"},
    ),
    PIXEL_OFFSET,
    EPS,
    Axis(
        "gt_tie",
        {
            "last": "of objects with equal IoU, the last is taken",
            "first": "of objects with equal IoU, the first is taken",
            UNSPECIFIED: "of objects with equal IoU, any may be taken",
        },
    ),
    Axis(
        "max_dets",
        {
            "all": "every prediction counts",
            COCO_CAP: f"only the best {COCO_CAP} predictions of a class in an image count",
        },
        number=(int, "only this many predictions of a class in an image count"),
    ),
)

"""The conventions of matching and of average precision."""

from dataclasses import replace

from detspec.spec.boxes.iou import EPS, PIXEL_OFFSET
from detspec.spec.core.axes import UNSPECIFIED, Axis

COCO_CAP = 100

MATCHING_AXES = (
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
)
INTEGRATION = Axis(
    "integration",
    {
        "101_points": "the envelope is averaged at 101 recalls, as in COCO",
        "all_points": "the area under the envelope, as in VOC from 2010",
        "11_points": "the envelope is averaged at 11 recalls, as in VOC 2007",
        "trapezoid": "trapezoids under a curve that ends at 0: a perfect detector scores 0.995",
        "no_envelope": "the raw precisions at the hits are summed, as for a classifier",
    },
    deviations=("trapezoid", "no_envelope"),
)
RECALL_GRID = Axis(
    "recall_grid",
    {
        "exact": "a recall that equals a point of the grid reaches it",
        "float64": "the grid of pycocotools and VOC's ports: 7 of 10 falls short of 0.7",
        "float32": "the grid of torchmetrics: 3 of 5 falls short of 0.6",
        UNSPECIFIED: "a recall that equals an inner point of the grid may fall short of it",
    },
)
MAX_DETS = Axis(
    "max_dets",
    {
        "all": "every prediction counts",
        COCO_CAP: f"only the best {COCO_CAP} predictions of a class in an image count",
    },
    number=(int, "only this many predictions of a class in an image count"),
)


def _only(usual: str, axis: Axis) -> Axis:
    """The axis with every other value as a deviation."""
    others = tuple(value for value in axis.values if value != usual)
    return replace(axis, values={v: axis.values[v] for v in (usual, *others)}, deviations=others)


# On any other grid the figures cannot be compared with published ones.
COCO_AXES = (
    _only("101_points", INTEGRATION),
    _only("float64", RECALL_GRID),
    Axis(
        "iou_grid",
        {
            "float64": "the thresholds of pycocotools: an IoU of 3/5 reaches 0.6",
            "float32": "the thresholds of torchmetrics: an IoU of 3/5 falls short of 0.6",
            UNSPECIFIED: "an IoU that equals a threshold above 0.5 may fall short of it",
        },
        deviations=("float32", UNSPECIFIED),
    ),
    *MATCHING_AXES,
    Axis(
        "first_object",
        {
            "like_any": "the first object of the data set can be found like any other",
            "id_0": "the first object has annotation id 0, which also means unmatched, "
            "so the prediction that finds it is a miss",
        },
        deviations=("id_0",),
    ),
)

# These come with an option.
DIFFICULT = Axis(
    "difficult",
    {
        "competes": "any prediction whose best object is difficult is left out, as in VOC",
        "last_resort": "a difficult object excuses one prediction that finds no other, "
        "as COCO's ignored objects do",
    },
)
HEADLINE_CAP = Axis(
    "headline_cap",
    {
        "largest": "AP takes the largest of max_dets",
        COCO_CAP: f"AP is hard-wired to {COCO_CAP} detections, "
        f"and is -1 unless max_dets has {COCO_CAP}",
    },
    deviations=(COCO_CAP,),
)
PREDICTED_AREA = Axis(
    "predicted_area",
    {
        "mask": "a prediction's size is that of its mask",
        "box": "a prediction's size is that of its box, as in COCO results that carry both",
    },
)

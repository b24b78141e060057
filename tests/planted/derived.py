"""Functions that are right because another operation is."""

from tests.planted import Planted
from tests.planted.masks_encoded import box, decode
from tests.planted.masks_labels import ious, matrix, mean


def dice_from_iou(*call):
    scores = ious(matrix(*call))
    return mean(2 * scores / (1 + scores))


VARIANTS = [
    Planted("from the IoU", "mean_dice", dice_from_iou, conventions={"aggregation": "pooled"}),
    Planted(
        "through the mask",
        "rle_to_box",
        lambda counts, size: box(decode(counts, size), beyond=1),
        conventions={"pixel_offset": 0},
    ),
]

"""ultralytics' letterbox, and the function that undoes it."""

from typing import Any

import numpy as np

from detspec.libraries import Adapter, stay_offline
from detspec.subjects import Settings


def scale_boxes(boxes: Any, input_size: tuple[int, int], image_size: tuple[int, int]) -> Any:
    stay_offline()
    from ultralytics.utils import ops

    return ops.scale_boxes(input_size, boxes, image_size)


def follow_pixels(
    boxes: Any, input_size: tuple[int, int], image_size: tuple[int, int], auto: bool = False
) -> tuple[Any, tuple[int, int]]:
    """Letterbox a black image, see where it lands among the grey, and move the boxes with it."""
    stay_offline()
    from ultralytics.data.augment import LetterBox

    black = LetterBox(input_size, auto=auto)(image=np.zeros(image_size, np.uint8))[..., 0] == 0
    rows, columns = np.flatnonzero(black.any(axis=1)), np.flatnonzero(black.any(axis=0))
    gain = boxes.new_tensor([len(columns) / image_size[1], len(rows) / image_size[0]] * 2)
    return boxes * gain + boxes.new_tensor([columns[0], rows[0]] * 2), black.shape


def follow_pixels_to_the_stride(
    boxes: Any, input_size: tuple[int, int], image_size: tuple[int, int]
) -> tuple[Any, tuple[int, int]]:
    return follow_pixels(boxes, input_size, image_size, auto=True)


def letterbox_labels(boxes: Any, input_size: tuple[int, int], image_size: tuple[int, int]) -> Any:
    stay_offline()
    from ultralytics.data.augment import LetterBox
    from ultralytics.utils.instance import Instances

    outlines = np.zeros((0, 0, 2), boxes.dtype)
    instances = Instances(boxes, outlines, bbox_format="xyxy", normalized=False)
    labels = {"img": np.zeros(image_size, np.uint8), "instances": instances}
    return LetterBox(input_size)(labels)["instances"].bboxes


_SCALE_BOXES = "ultralytics.utils.ops.scale_boxes"
_IN_PLACE = Settings(arrays="torch", in_place=True)
_LETTERBOX = {"size_rounding": "nearest", "pad_split": "floor", "scale_up": True}

ADAPTERS = (
    Adapter("unletterbox", _SCALE_BOXES, scale_boxes, _IN_PLACE),
    Adapter(
        "unletterbox",
        f"{_SCALE_BOXES} after LetterBox(auto=False)",
        scale_boxes,
        _IN_PLACE | Settings(forward=follow_pixels),
    ),
    Adapter(
        "unletterbox",
        f"{_SCALE_BOXES} after LetterBox(auto=True)",
        scale_boxes,
        # The predictor makes the input a multiple of the model's stride.
        _IN_PLACE | Settings(forward=follow_pixels_to_the_stride, domain={"min_input_stride": 32}),
    ),
    Adapter(
        "letterbox", "ultralytics.data.augment.LetterBox", letterbox_labels, Settings(in_place=True)
    ),
)
CONVENTIONS = {
    "letterbox": {**_LETTERBOX, "gain": "ratio"},
    "unletterbox": {**_LETTERBOX, "inverse_gain": "per_axis", "clip": "size"},
}

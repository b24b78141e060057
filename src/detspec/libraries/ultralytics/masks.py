"""ultralytics' mask IoU."""

from typing import Any

from detspec.libraries import Adapter, stay_offline
from detspec.subjects import Settings


def mask_iou(masks1: Any, masks2: Any) -> Any:
    stay_offline()
    from ultralytics.utils import metrics

    return metrics.mask_iou(masks1.flatten(1), masks2.flatten(1))


# It multiplies matrices, so its validator gives it floats.
_FLOAT_MASKS = Settings(arrays="torch", dtypes=["float32"])

ADAPTERS = (Adapter("mask_iou", "ultralytics.utils.metrics.mask_iou", mask_iou, _FLOAT_MASKS),)
# Its 1e-7 in the divisor is within the rounding of float32.
CONVENTIONS = {"mask_iou": {"smoothing": 0, "both_empty": 0, "truth_empty": 0}}

"""The post-processing of kornia's RT-DETR."""

from typing import Any

from detspec.libraries import Adapter
from detspec.subjects import Settings


def rt_detr(logits: Any, boxes: Any, score_threshold: float, image_sizes: Any) -> Any:
    from kornia.models.rt_detr.post_processor import DETRPostProcessor

    processor = DETRPostProcessor(score_threshold, num_classes=logits.shape[-1])
    # A row is label, score, x, y, width, height.
    images = processor(logits, boxes, image_sizes)
    return [(corners(rows[:, 2:]), rows[:, 1], rows[:, 0]) for rows in images]


def corners(boxes: Any) -> Any:
    import torch

    return torch.cat([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]], dim=1)


_NAME = "kornia.models.rt_detr.post_processor.DETRPostProcessor"
# A threshold of 0 turns its filter off.
_FILTERING = Settings(arrays="torch", domain={"min_score_threshold": 0.001})

ADAPTERS = (Adapter("detr_postprocess", _NAME, rt_detr, _FILTERING),)
CONVENTIONS = {
    "detr_postprocess": {
        "scoring": "sigmoid",
        "score_cmp": ">",
        "multi_label": True,
        "max_candidates": 300,
        "clip": False,
        "output_order": "score",
    }
}

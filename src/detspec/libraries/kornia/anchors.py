"""The box decoder of kornia's YuNet."""

from typing import Any

from detspec.libraries import TORCH, Adapter


def decode_boxes(offsets: Any, anchors: Any) -> Any:
    """It takes centre-size anchors, and ten more offsets for the landmarks of a face."""
    import torch
    from kornia.models.yunet.processors import decode

    low, high = anchors[:, :2], anchors[:, 2:]
    priors = torch.cat([(low + high) / 2, high - low], dim=1)
    return decode(torch.nn.functional.pad(offsets, (0, 10)), priors, [0.1, 0.2])[:, :4]


_NAME = "kornia.models.yunet.processors.decode"

ADAPTERS = (Adapter("decode_boxes", _NAME, decode_boxes, TORCH),)
CONVENTIONS = {"decode_boxes": {"weights": "10,10,5,5", "clamp": "none", "pixel_offset": 0}}

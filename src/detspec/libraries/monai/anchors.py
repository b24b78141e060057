"""The anchors of MONAI's detectors."""

from typing import Any

from detspec.libraries import TORCH, Adapter
from detspec.libraries.monai import make_importable
from detspec.subjects import Settings


def encode_boxes(boxes: Any, anchors: Any, weights: Any = (1, 1, 1, 1)) -> Any:
    make_importable()
    from monai.apps.detection.utils.box_coder import BoxCoder

    return BoxCoder(weights).encode_single(boxes, anchors)


def decode_boxes(offsets: Any, anchors: Any, weights: Any = (1, 1, 1, 1)) -> Any:
    make_importable()
    from monai.apps.detection.utils.box_coder import BoxCoder

    return BoxCoder(weights).decode_single(offsets, anchors)


def anchor_grid(image_size: Any, stride: int, sizes: Any, aspect_ratios: Any) -> Any:
    make_importable()
    import torch
    from monai.apps.detection.utils.anchor_utils import AnchorGenerator

    # Only the shapes of the images and of the maps are read.
    maps = torch.empty(1, 0, *(-(-side // stride) for side in image_size), device=sizes.device)
    generator = AnchorGenerator([sizes.tolist()], [aspect_ratios.tolist()], indexing="xy")
    return generator(torch.empty(1, 0, *image_size), [maps])[0]


def hard_negatives(losses: Any, labels: Any, negatives_per_positive: int) -> Any:
    make_importable()
    from monai.apps.detection.utils.hard_negative_sampler import HardNegativeSampler

    # A batch with room for every positive, and a pool of only the hardest.
    shares = 1 + negatives_per_positive
    sampler = HardNegativeSampler(shares * (len(labels) + 1), 1 / shares, pool_size=1)
    return sampler.select_samples_per_img(labels, losses)[1].bool()


_UTILS = "monai.apps.detection.utils"
_WEIGHTED = Settings(arrays="torch", options=["weights"])

ADAPTERS = (
    Adapter("encode_boxes", f"{_UTILS}.box_coder.BoxCoder.encode_single", encode_boxes, _WEIGHTED),
    Adapter("decode_boxes", f"{_UTILS}.box_coder.BoxCoder.decode_single", decode_boxes, _WEIGHTED),
    Adapter("anchor_grid", f"{_UTILS}.anchor_utils.AnchorGenerator", anchor_grid, TORCH),
    Adapter(
        "hard_negatives",
        f"{_UTILS}.hard_negative_sampler.HardNegativeSampler",
        hard_negatives,
        TORCH,
    ),
)
CONVENTIONS = {
    # The weights are the caller's choice.
    "encode_boxes": {"pixel_offset": 0, "eps": 0},
    "decode_boxes": {"pixel_offset": 0, "clamp": "upper"},
    "anchor_grid": {
        "ratio": "h/w",
        "order": "ratio_outer",
        "rounding": "half_extents",
        "centre_offset": "floor",
        "stride": "derived",
    },
    "hard_negatives": {"min_positives": 1},
}

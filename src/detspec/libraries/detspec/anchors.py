"""detspec's anchors."""

from typing import Any

from detspec.libraries import Adapter
from detspec.subjects import Settings


def encode_boxes(boxes: Any, anchors: Any) -> Any:
    from detspec import implementations

    return implementations.encode_boxes(boxes, anchors)


def decode_boxes(offsets: Any, anchors: Any) -> Any:
    from detspec import implementations

    return implementations.decode_boxes(offsets, anchors)


def anchor_grid(image_size: Any, stride: int, sizes: Any, aspect_ratios: Any) -> Any:
    from detspec import implementations

    return implementations.anchor_grid(image_size, stride, sizes, aspect_ratios)


def default_boxes(image_size: Any, grid_size: Any, scales: Any, aspect_ratios: Any) -> Any:
    from detspec import implementations

    return implementations.default_boxes(image_size, grid_size, scales, aspect_ratios)


def match_anchors(ious: Any, high_threshold: float, low_threshold: float) -> Any:
    from detspec import implementations

    return implementations.match_anchors(ious, high_threshold, low_threshold)


def sample_anchors(labels: Any, batch_size: int, positive_fraction: float) -> Any:
    from detspec import implementations

    return implementations.sample_anchors(labels, batch_size, positive_fraction)


def hard_negatives(losses: Any, labels: Any, negatives_per_positive: int) -> Any:
    from detspec import implementations

    return implementations.hard_negatives(losses, labels, negatives_per_positive)


def cluster_anchors(sizes: Any, anchors: Any) -> Any:
    from detspec import implementations

    return implementations.cluster_anchors(sizes, anchors)


ADAPTERS = tuple(
    Adapter(f.__name__, f"detspec.implementations.{f.__name__}", f, Settings(arrays="torch"))
    for f in (
        encode_boxes,
        decode_boxes,
        anchor_grid,
        default_boxes,
        match_anchors,
        sample_anchors,
        hard_negatives,
        cluster_anchors,
    )
)
CONVENTIONS = {
    "encode_boxes": {"weights": "1,1,1,1", "pixel_offset": 0, "eps": 0},
    "decode_boxes": {"weights": "1,1,1,1", "pixel_offset": 0, "clamp": "upper"},
    "anchor_grid": {
        "ratio": "h/w",
        "order": "ratio_outer",
        "rounding": "none",
        "centre_offset": 0,
        "stride": "given",
    },
    "default_boxes": {"clip": "sides"},
    "match_anchors": {
        "high_cmp": ">=",
        "low_cmp": "<",
        "rescue": "all_ties",
        "rescue_target": "own_best",
        "rescue_floor": "overlap",
    },
    "sample_anchors": {"quota": "floor"},
    "hard_negatives": {"min_positives": 0},
    "cluster_anchors": {},
}

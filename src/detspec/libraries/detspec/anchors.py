"""detspec's anchors."""

from detspec.libraries.detspec import own

CONVENTIONS: dict[str, dict[str, object]] = {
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
ADAPTERS = (
    *map(own, CONVENTIONS),
    own("encode_boxes", options=["weights"]),
    own("decode_boxes", options=["weights"]),
    own("match_anchors", options=["allow_low_quality_matches"]),
)

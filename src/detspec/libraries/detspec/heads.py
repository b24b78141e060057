"""detspec's post-processors."""

from detspec.libraries.detspec import own
from detspec.libraries.detspec.suppression import GREEDY

_FILTER = {"score_cmp": ">", "multi_label": False, "output_order": "score"}
_DENSE = {**_FILTER, **GREEDY, "max_candidates": "all", "class_mode": "per_class", "top_k": "after"}

CONVENTIONS = {
    "postprocess": _DENSE,
    "yolo_postprocess": _DENSE,
    "detr_postprocess": {
        **_FILTER,
        "scoring": "softmax",
        "max_candidates": "queries",
        "clip": False,
    },
}
ADAPTERS = (
    *map(own, CONVENTIONS),
    own("postprocess", options=["classes", "class_agnostic", "multi_label", "max_candidates"]),
    own("detr_postprocess", options=["multi_label", "max_candidates"]),
)

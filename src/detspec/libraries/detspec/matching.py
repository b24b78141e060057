"""detspec's assignment and DETR matching."""

from detspec.libraries.detspec import own

CONVENTIONS: dict[str, dict[str, object]] = {
    "assignment": {},
    "padded_assignment": {},
    "detr_cost": {"class_cost": "softmax", "giou_form": "negated"},
    "detr_match": {"class_cost": "softmax"},
}
ADAPTERS = tuple(map(own, CONVENTIONS))

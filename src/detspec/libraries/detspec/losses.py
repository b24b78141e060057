"""detspec's losses."""

from detspec.libraries.detspec import own

CONVENTIONS: dict[str, dict[str, object]] = {
    "focal_loss": {"alpha_off": "negative"},
    "normalised_focal_loss": {"normaliser": "image", "alpha_off": "negative"},
    "smooth_l1_loss": {},
    "cross_entropy": {},
    "objectness_loss": {"objectness_target": "one"},
    "detection_loss": {"normaliser": "none"},
    "dice_loss": {"smoothing": 0, "squared": False},
    "mask_loss": {},
}
ADAPTERS = (
    *(own(name, "sigmoid_focal_loss" if name == "focal_loss" else name) for name in CONVENTIONS),
    own("focal_loss", "sigmoid_focal_loss", options=["reduction"]),
    own("smooth_l1_loss", options=["reduction", "target_gradient"]),
    own("dice_loss", options=["reduction", "smoothing", "squared"]),
)

"""Letterboxes, RoI pooling, crops and pasted masks."""

"""Anchors: their grids, their matching to objects, and the offsets between the two."""

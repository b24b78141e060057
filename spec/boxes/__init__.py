"""Boxes: their domain, the scenes that stress them, and their overlap."""

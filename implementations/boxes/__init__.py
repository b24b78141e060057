"""Boxes: formats and overlap."""

"""Whole post-processors."""

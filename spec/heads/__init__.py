"""Whole post-processors: a decoder, then a declared order of stages."""

"""Scoring a detector or a segmenter, from arrays or from files."""

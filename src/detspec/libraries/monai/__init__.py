"""MONAI."""

from detspec.libraries import Library

LIBRARY = Library("monai", __name__, ("torch", "monai"), extra="libraries", version="1.6.2")

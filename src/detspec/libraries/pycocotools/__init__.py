"""pycocotools."""

from detspec.libraries import Library

LIBRARY = Library("pycocotools", __name__, ("pycocotools",), extra="eval", version="2.0.11")

"""ultrafast-pycocotools."""

from detspec.libraries import Library

LIBRARY = Library(
    "ultrafast-pycocotools",
    __name__,
    ("ultrafast_pycocotools",),
    extra="libraries",
    version="0.1.14",
)

"""torchmetrics."""

from detspec.libraries import Library

LIBRARY = Library(
    "torchmetrics",
    __name__,
    ("torch", "torchmetrics", "pycocotools"),
    extra="libraries",
    version="1.9.0",
)

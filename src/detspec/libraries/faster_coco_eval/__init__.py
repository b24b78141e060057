"""faster-coco-eval."""

from detspec.libraries import Library

LIBRARY = Library(
    "faster-coco-eval", __name__, ("faster_coco_eval",), extra="libraries", version="1.8.1"
)

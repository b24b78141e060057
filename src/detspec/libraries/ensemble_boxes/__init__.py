"""ensemble-boxes."""

from detspec.libraries import Library

LIBRARY = Library(
    "ensemble-boxes", __name__, ("ensemble_boxes",), extra="libraries", version="1.0.9"
)

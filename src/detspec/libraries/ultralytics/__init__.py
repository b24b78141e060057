"""ultralytics."""

from detspec.libraries import Library

LIBRARY = Library(
    "ultralytics", __name__, ("torch", "ultralytics"), extra="libraries", version="8.4.190"
)

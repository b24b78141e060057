"""supervision."""

from detspec.libraries import Library

LIBRARY = Library("supervision", __name__, ("supervision",), extra="libraries", version="0.34.4")

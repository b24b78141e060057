"""kornia."""

from detspec.libraries import Library

LIBRARY = Library("kornia", __name__, ("torch", "kornia"), extra="libraries", version="0.10.0")

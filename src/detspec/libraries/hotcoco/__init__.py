"""hotcoco."""

from detspec.libraries import Library

LIBRARY = Library("hotcoco", __name__, ("hotcoco",), extra="libraries", version="1.3.0")

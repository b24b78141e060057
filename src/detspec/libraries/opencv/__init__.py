"""OpenCV."""

from detspec.libraries import Library

LIBRARY = Library("opencv", __name__, ("cv2",), extra="libraries", version="5.1.0")

"""torchvision."""

from detspec.libraries import Library
from detspec.subjects import Settings

LIBRARY = Library(
    "torchvision", __name__, ("torch", "torchvision"), extra="torch", version="0.29.2"
)

# Its documentation asks for 0 <= x1 < x2 and 0 <= y1 < y2.
DOCUMENTED_BOXES = Settings(arrays="torch", domain={"min_coordinate": 0, "zero_area": False})

"""powerboxes."""

from detspec.libraries import Library
from detspec.subjects import Settings

LIBRARY = Library("powerboxes", __name__, ("powerboxes",), extra="powerboxes", version="0.3.1")

# It refuses arrays without boxes, and says so.
NOT_EMPTY = Settings(domain={"min_boxes": 1})

"""powerboxes."""

from detspec.libraries import Library

LIBRARY = Library("powerboxes", __name__, ("powerboxes",), extra="powerboxes", version="0.3.1")

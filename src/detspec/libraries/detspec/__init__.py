"""detspec's own implementations."""

from detspec.libraries import Library

LIBRARY = Library("detspec", __name__, ("torch", "numba"), extra="torch", version="0.1.0")

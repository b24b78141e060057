"""Hugging Face transformers."""

from detspec.libraries import Library

LIBRARY = Library(
    "transformers", __name__, ("torch", "transformers"), extra="libraries", version="5.27.1"
)

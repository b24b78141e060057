"""The overlap of binary masks."""

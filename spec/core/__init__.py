"""The vocabulary that operations are written in. Nothing here knows an operation."""

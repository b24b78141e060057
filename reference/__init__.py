"""Every formula, slow and literal, in exact arithmetic.

Functions take nested sequences, NumPy arrays or tensors, and return lists of Fractions.
"""

from typing import Any

from detspec import exports


def __getattr__(name: str) -> Any:
    return exports.find(__name__, name)

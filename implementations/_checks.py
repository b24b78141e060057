"""Argument checks, for tensors and NumPy arrays alike. Every error names the argument."""

import operator
from collections.abc import Sequence
from numbers import Integral
from typing import Any


def check_shapes(**arguments: tuple[Any, tuple[str | int, ...]]) -> None:
    """Each argument is (array, shape). A letter is a size that must agree wherever it appears.

    All the arrays must also be on one device.
    """
    sizes: dict[str | int, int] = {}
    first = None
    for name, (array, shape) in arguments.items():
        actual = getattr(array, "shape", None)
        if actual is None:
            raise TypeError(f"{name} must be an array, not {type(array).__name__}")
        fits = len(actual) == len(shape)
        for size, wanted in zip(actual, shape if fits else ()):  # noqa: B905 (strict= is slow)
            if size != (sizes.setdefault(wanted, size) if type(wanted) is str else wanted):
                fits = False
        if not fits:
            wanted_text = ", ".join(str(sizes.get(wanted, wanted)) for wanted in shape)
            raise ValueError(f"{name} must have shape ({wanted_text}), not {tuple(actual)}")
        if first is None:
            first = name, array.device
        elif array.device != first[1]:
            raise ValueError(f"{name} is on {array.device!r}, but {first[0]} is on {first[1]!r}")


def check_range(name: str, value: float, low: float, high: float = float("inf")) -> None:
    """Both ends are included. NaN is outside every range."""
    if not low <= value <= high:
        bounds = f"at least {low}" if high == float("inf") else f"from {low} to {high}"
        raise ValueError(f"{name} must be {bounds}, not {value}")


def check_count(name: str, value: Any) -> int:
    """An integer of any type that is not negative, as a Python int."""
    try:
        count = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None
    check_range(name, count, 0)
    return count


def check_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def height_and_width(name: str, size: int | Sequence[int]) -> tuple[int, int]:
    """One number stands for both."""
    if type(size) is int and size > 0:
        return size, size
    sides = tuple(size) if isinstance(size, Sequence) else (size, size)
    if len(sides) != 2 or not all(isinstance(side, Integral) and side > 0 for side in sides):
        raise ValueError(f"{name} must be a positive integer or a pair of them, not {size!r}")
    return int(sides[0]), int(sides[1])

"""The parts of a case, described well enough to cast, check and shrink any of them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from detspec.spec.core.domain import Case
from detspec.spec.core.dtypes import INT64, Array, Dtype


@dataclass(frozen=True)
class Field:
    name: str
    shape: tuple[str | int, ...] = ()
    """A name stands for a size that varies. Fields that share a name shrink together."""
    role: Literal["corners", "centres", "scores", "labels", "values"] = "values"
    """Corner boxes, centre boxes, numbers that matter by order or by equality, or anything else."""
    type: Literal["main", "real", "integer", "choice"] = "main"
    """The dtype under test, the float format that goes with it, int64, or one of `simplest`."""
    plain: bool = False
    """Passed as a Python number or tuple, not as an array."""
    least: float = -np.inf
    most: float = np.inf
    simplest: tuple[Any, ...] = ()
    """If given, the only values that shrinking may move to, the simplest first."""

    def dtype(self, main: Dtype) -> Dtype:
        return main if self.type == "main" else main.real if self.type == "real" else INT64

    def hold(self, values: Any, main: Dtype) -> Any:
        """`values` as a case holds them: rounded to what the subject will be given."""
        if self.type == "choice":
            return tuple(values) if isinstance(values, list) else values
        if self.plain:
            number = np.asarray(values, np.int64 if self.type == "integer" else None).tolist()
            return tuple(number) if self.shape else number
        if self.type == "integer":
            return np.asarray(values, np.int64)
        return self.dtype(main).round(values)

    @np.errstate(all="ignore")
    def refuse_lossy(self, given: Any) -> None:
        """For a user's values, which `hold` must not turn into others. Raises ValueError."""
        numbers = np.asarray(given)
        if self.type == "choice" or numbers.dtype.kind in "biu":
            return
        if numbers.dtype.kind == "c" or not np.isfinite(numbers := numbers.astype(float)).all():
            raise ValueError(f"{self.name} must be real and finite")
        if self.type == "integer" and ((abs(numbers) >= 2.0**63) | (numbers % 1 != 0)).any():
            raise ValueError(f"{self.name} must be whole, and within 64 bits")

    def cast(self, held: Any, main: Dtype) -> Any:
        return held if self.plain else np.array(held, self.dtype(main).numpy, order="C")

    def is_valid(self, held: Any) -> bool:
        if self.type == "choice":
            return held in self.simplest
        if not self.shape:
            return bool(self.least <= held <= self.most and -np.inf < held < np.inf)
        values: Array = np.asarray(held)
        if values.size == 0:
            return True
        low, high = values.min(), values.max()
        if not (self.least <= low <= high <= self.most and -np.inf < low <= high < np.inf):
            return False
        if self.role == "corners":
            return bool((values[..., 2:] >= values[..., :2]).all())
        return self.role != "centres" or bool((values[..., 2:] >= 0).all())


def threshold(name: str) -> Field:
    return Field(name, type="real", plain=True, least=0, most=1, simplest=(0.5, 0.25, 0.75))


def size_field(name: str) -> Field:
    """A (height, width)."""
    return Field(name, (2,), type="integer", plain=True, least=1)


def integer(name: str, least: int) -> Field:
    return Field(name, type="integer", plain=True, least=least)


@dataclass(frozen=True)
class Layout:
    """How fields become arguments, where the two differ. A subject sees only the arguments."""

    arguments: tuple[str, ...]
    pack: Callable[[Case], tuple[Any, ...]]
    unpack: Callable[..., Case]

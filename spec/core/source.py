"""Where a builder's choices come from.

A builder is written once against `Source`. Hypothesis can then drive and shrink it, or a plain
random generator can drive it without Hypothesis' cost per draw. Choices shrink towards their
first option, so builders put the simplest first.
"""

import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np

_STEPS = 2**30


class Source(ABC):
    @abstractmethod
    def below(self, count: int) -> int:
        """One of 0 .. count - 1. Every other choice is made from this one."""

    def group[T](self, build: Callable[["Source"], T]) -> T:
        """Mark choices that belong together, so that a shrinker can drop them as one."""
        return build(self)

    def integer(self, low: int, high: int) -> int:
        return low + self.below(high - low + 1) if high > low else low

    def choice[T](self, options: Sequence[T]) -> T:
        return options[self.below(len(options)) if len(options) > 1 else 0]

    def chance(self, probability: float) -> bool:
        return self.below(32) >= min(32 * (1 - probability), 31 if probability else 32)

    def real(self, low: float, high: float) -> float:
        """A number that fills a float32's significand, unless it has been shrunk."""
        coarse, fine = self.below(16), self.below(_STEPS)
        return low + (high - low) * (coarse + fine / _STEPS) / 16

    def several[T](
        self, build: Callable[["Source"], T], low: int, high: int, more: float
    ) -> list[T]:
        """Between `low` and `high` items; each extra one comes with the chance `more`."""
        items = [self.group(build) for _ in range(low)]
        while len(items) < high and (
            extra := self.group(lambda source: [build(source)] if source.chance(more) else [])
        ):
            items += extra
        return items


class RandomSource(Source):
    """Seeded choices, recorded on a tape so that Hypothesis can take over from them."""

    def __init__(self, seed: str) -> None:
        self._random = random.Random(seed)
        self.tape: list[int] = []

    def below(self, count: int) -> int:
        value = int(self._random.random() * count)
        self.tape.append(value)
        return value

    def bulk(self) -> np.random.Generator:
        """A generator of whole arrays, for large cases."""
        return np.random.default_rng(self._random.getrandbits(64))

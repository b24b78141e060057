"""Builders as Hypothesis strategies."""

from collections.abc import Callable
from typing import TypeVar

from hypothesis import strategies as st

from detspec.spec.core.source import Source

T = TypeVar("T")


class _DrawnSource(Source):
    def __init__(self, draw: st.DrawFn) -> None:
        self._draw = draw

    def below(self, count: int) -> int:
        return self._draw(st.integers(0, count - 1))

    def group(self, build: Callable[[Source], T]) -> T:
        return self._draw(strategy(build))


@st.composite
def strategy(draw: st.DrawFn, build: Callable[[Source], T]) -> T:
    return build(_DrawnSource(draw))

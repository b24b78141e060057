"""Builders as Hypothesis strategies."""

from collections.abc import Callable

from hypothesis import strategies as st

from detspec.spec.core.source import Source


class _DrawnSource(Source):
    def __init__(self, draw: st.DrawFn) -> None:
        self._draw = draw

    def below(self, count: int) -> int:
        return self._draw(st.integers(0, count - 1))

    def group[T](self, build: Callable[[Source], T]) -> T:
        return self._draw(strategy(build))


@st.composite
def strategy[T](draw: st.DrawFn, build: Callable[[Source], T]) -> T:
    return build(_DrawnSource(draw))

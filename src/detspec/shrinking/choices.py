"""Hand a case that was built outside Hypothesis over to Hypothesis' shrinker."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import ContextVar
from random import Random
from typing import Any, NoReturn

from hypothesis import Phase, Verbosity, find, settings
from hypothesis.errors import HypothesisException
from hypothesis.internal.conjecture.providers import AVAILABLE_PROVIDERS, PrimitiveProvider

from detspec.spec.core.domain import Case
from detspec.spec.core.drawing import strategy
from detspec.spec.core.source import Source

_MOST_CALLS = 150
_tape: ContextVar[Sequence[int]] = ContextVar("tape")


class _Replay(PrimitiveProvider):
    """A Hypothesis backend whose only idea is the tape. Builders draw nothing but integers."""

    lifetime = "test_case"

    def __init__(self, data: Any, /) -> None:
        super().__init__(data)
        self._choices = iter(_tape.get())

    def draw_integer(self, *_: Any, **__: Any) -> int:
        return next(self._choices, 0)

    def _unused(self, *_: Any, **__: Any) -> NoReturn:
        raise NotImplementedError

    draw_boolean = draw_float = draw_string = draw_bytes = _unused


class _Enough(BaseException):
    """Stops Hypothesis at a number of calls, where its own limit is a time."""


AVAILABLE_PROVIDERS["detspec-replay"] = _Replay


def shrink_choices(
    build: Callable[[Source], Case], tape: Sequence[int], attempt: Callable[[Case], bool]
) -> None:
    """Offer `attempt` ever simpler cases, starting with the one that `tape` builds."""
    calls = 0

    def fails(case: Case) -> bool:
        nonlocal calls
        if (calls := calls + 1) > _MOST_CALLS:
            raise _Enough
        return attempt(case)

    _tape.set(tape)
    options = settings(
        settings.get_profile("default"),
        backend="detspec-replay",
        max_examples=2,
        phases=(Phase.generate, Phase.shrink),
        database=None,
        deadline=None,
        derandomize=False,
        verbosity=Verbosity.quiet,
    )
    # A subject that does not answer alike twice makes Hypothesis give up, which does no harm.
    with suppress(_Enough, HypothesisException):
        find(strategy(build), fails, settings=options, random=Random(0))

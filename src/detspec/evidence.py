"""What a search saw, kept for the inquest that follows it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from detspec.calling import Reply
from detspec.shrinking.domain import LARGE, size
from detspec.spec.core.domain import Case, Restriction, Space

# Telling a wrong answer's kind takes further calls, so a flood of like ones is only sampled.
_MOST_EXAMINED_ALIKE = 6
_MOST_ECHOES = 3
_MOST_KEPT = 2000


class Exchange(NamedTuple):
    case: Case
    reply: Reply
    tape: Sequence[int] | None = None
    """The choices that built the case, if `Operation.build` did."""


@dataclass
class Evidence:
    space: Space
    probes: list[Exchange] = field(default_factory=list)
    history: list[Case] = field(default_factory=list)
    """Every case, in the order of the calls."""
    right: list[Exchange] = field(default_factory=list)
    wrong: list[Exchange] = field(default_factory=list)
    sampled: list[Exchange] = field(default_factory=list)
    """A few of `wrong` for each rule and each kind of input."""
    misconduct: list[Exchange] = field(default_factory=list)
    """Crashes, hangs, overwritten inputs and unreadable outputs."""
    _alike: Counter[tuple[object, frozenset[Restriction]]] = field(default_factory=Counter)
    _echoes: Counter[object] = field(default_factory=Counter)

    def add(self, exchange: Exchange, broken_rule: str | None) -> None:
        case, reply, _ = exchange
        _keep(self.history, case)
        if not reply.answered or reply.overwritten:
            conduct = (reply.crash or "").partition(":")[0], reply.overwritten, bool(reply.hang)
            if self._is_worth_examining(case, conduct) or len(self.misconduct) < _MOST_KEPT:
                self.misconduct.append(exchange)
        if broken_rule:
            _keep(self.wrong, exchange)
            if self._is_worth_examining(case, broken_rule):
                self.sampled.append(exchange)
        elif reply.answered and not reply.overwritten:
            _keep(self.right, exchange)

    def _is_worth_examining(self, case: Case, symptom: object) -> bool:
        traits = self.space.traits(case)
        if size(case) <= LARGE:
            self._alike[symptom, traits] += 1
            return self._alike[symptom, traits] <= _MOST_EXAMINED_ALIKE
        # Large cases are dear, and seldom add to an earlier one that needs no more than they have.
        earlier = [own for other, own in self._alike if other == symptom and own <= traits]
        self._alike[symptom, traits] += 1
        self._echoes[symptom] += bool(earlier)
        return not earlier or (traits not in earlier and self._echoes[symptom] <= _MOST_ECHOES)


def _keep[T](items: list[T], item: T) -> None:
    if len(items) < _MOST_KEPT:
        items.append(item)

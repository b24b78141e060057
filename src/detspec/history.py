"""Faults that need earlier calls, because the subject keeps state between them."""

from collections.abc import Sequence
from dataclasses import replace

from detspec.faults import Examiner, Fault
from detspec.spec.core.domain import Case

_MOST_RESTARTS = 24
_RECENT_CALLS, _REPEATS = (1, 2, 4, 16), 8


def after(examiner: Examiner, earlier: Sequence[Case], case: Case) -> list[Fault]:
    """The faults of `case` when a fresh subject gets the `earlier` calls first."""
    examiner.call.restart()
    for other in earlier:
        examiner.reply(other)
    return [replace(fault, earlier=tuple(earlier)) for fault in examiner.faults_as_seen(case)]


def needing_history(examiner: Examiner, fault: Fault, history: Sequence[Case]) -> Fault | None:
    """The fault with few earlier calls that bring it about, or None if it needs none, or if no
    history shows it again."""
    place = next((n for n, case in enumerate(history) if n and case is fault.case), len(history))
    if not examiner.call.restart():
        return _without_restarts(examiner, fault.case, history[:place])
    if examiner.faults_as_seen(fault.case):
        return None
    found = after(examiner, history[:place], fault.case)
    for _ in range(_MOST_RESTARTS // 2):
        if not found or len(earlier := found[0].earlier) < 2:
            break
        halves = earlier[len(earlier) // 2 :], earlier[: len(earlier) // 2]
        shorter = next(filter(None, (after(examiner, half, fault.case) for half in halves)), None)
        if shorter is None:
            break
        found = shorter
    return found[0] if found else None


def _without_restarts(examiner: Examiner, case: Case, history: Sequence[Case]) -> Fault | None:
    """An unrelated call stands in for a restart, which shows state that later calls replace."""
    unrelated = history[:1]
    for count in _RECENT_CALLS:
        earlier, found = history[-count:], []
        for _ in range(_REPEATS):  # so that a random function is not taken for one with state
            if after(examiner, unrelated, case):
                return None
            if not (found := after(examiner, [*unrelated, *earlier], case)):
                break
        if found:
            return replace(found[0], earlier=tuple(earlier))
    return None

"""From many failing cases to one small case for each cause."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from detspec.faults import Fault
from detspec.shrinking.domain import LARGE, Shrinker, size
from detspec.spec.core.domain import Case, Restriction, Space
from detspec.spec.core.operation import Operation

_SMALL_ENOUGH = 2
_MOST_DEAR_REPLIES = 15
_MOST_CAUSES_PER_SYMPTOM = 3
_MOST_SHRINKS_PER_SYMPTOM = 5


@dataclass(frozen=True)
class Sighting:
    fault: Fault
    tape: Sequence[int] | None = None
    """The choices that built the case, if `Operation.build` did."""


def shrink(
    record: Operation,
    space: Space,
    sighting: Sighting,
    faults: Callable[[Case], list[Fault]],
    *,
    only_drop: bool = False,
) -> Fault:
    """The simplest case found that has the same symptom. `only_drop` leaves its numbers alone."""
    seen, dear = {id(sighting.fault.case): sighting.fault}, 0

    def fails(case: Case) -> bool:
        nonlocal dear
        found = faults(case) if dear < _MOST_DEAR_REPLIES else []
        dear += any(fault.reply.dear for fault in found)
        same = [fault for fault in found if fault.symptom == sighting.fault.symptom]
        seen.update((id(case), fault) for fault in same)
        return bool(same)

    shrinker = Shrinker(record, space, sighting.fault.case, fails)
    if only_drop:
        return seen[id(shrinker.drop())]
    case = shrinker.run()
    # Hypothesis costs several times as much, but can leave a corner that the domain pass is
    # stuck in, since it changes the structure that the case was built from.
    if sighting.tape is not None and max(record.sizes(case).values(), default=0) > _SMALL_ENOUGH:
        from detspec.shrinking.choices import shrink_choices

        second = Shrinker(record, space, sighting.fault.case, fails)
        shrink_choices(lambda source: record.build(source, space), sighting.tape, second.offer)
        case = min(case, second.run(), key=second.simplicity)
    return seen[id(case)]


class Causes:
    """Collects sightings and sorts them by symptom, then by what the input needs to show it.

    One symptom can have two causes, and a flood of one must not hide the other. So a failing case
    counts as explained only if it has every trait that a shrunk case could not do without.
    """

    def __init__(self, record: Operation, space: Space) -> None:
        self._record, self._space = record, space
        self._smallest: dict[tuple[str, ...], dict[frozenset[Restriction], Sighting]] = {}

    def add(self, sighting: Sighting) -> None:
        case, symptom = sighting.fault.case, sighting.fault.symptom
        by_traits, traits = self._smallest.setdefault(symptom, {}), self._space.traits(case)
        if traits not in by_traits or size(case) < size(by_traits[traits].fault.case):
            by_traits[traits] = sighting

    def shrunk(
        self, faults: Callable[[Case], list[Fault]] | None
    ) -> Iterator[tuple[Fault, frozenset[Restriction]]]:
        """Each cause, with the restrictions of the domain under which it was not seen.

        Without `faults` to try cases with, nothing is shrunk.
        """
        for by_traits in self._smallest.values():
            found: dict[frozenset[Restriction], Fault] = {}
            shrinks = 0
            for traits, sighting in sorted(by_traits.items(), key=lambda i: size(i[1].fault.case)):
                if not any(needed <= traits for needed in found):
                    fault = sighting.fault
                    if faults:
                        fault = shrink(self._record, self._space, sighting, faults)
                    needed = self._space.traits(fault.case)
                    found = {t: other for t, other in found.items() if not needed <= t}
                    found[needed] = fault
                    # Shrinking a case that stays large is dear, and seldom shows a second cause.
                    cheap = size(fault.case) < LARGE and not fault.reply.dear
                    shrinks += 1 if cheap else _MOST_SHRINKS_PER_SYMPTOM
                one = sighting.fault.kind == "precision" or not faults
                most = 1 if one else _MOST_CAUSES_PER_SYMPTOM
                if len(found) == most or shrinks >= _MOST_SHRINKS_PER_SYMPTOM:
                    break
            for needed, fault in found.items():
                unexplained = [t for t in by_traits if not any(other <= t for other in found)]
                yield fault, needed.intersection(*unexplained)

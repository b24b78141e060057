"""Whether a failing case has the cause of a known one, or only breaks the same rule."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from detspec.causes import Sighting, shrink
from detspec.encoding import to_text
from detspec.faults import Fault
from detspec.shrinking.domain import size
from detspec.spec.core.domain import Case, Space
from detspec.spec.core.operation import Operation

_MOST_REDUCED = 150
_MOST_SHRUNK_ALIKE = 2


def new_causes(
    record: Operation,
    space: Space,
    sightings: Sequence[Sighting],
    known: Sequence[Fault],
    faults: Callable[[Case], list[Fault]],
) -> Iterator[Fault]:
    """Each sighting is cut down to the entries that it needs, which is cheap. Only if that looks
    unlike every known case is it shrunk, and if it still does, it is new."""
    explaining = [(_outline(record, fault), space.traits(fault.case)) for fault in known]

    def is_known(fault: Fault) -> bool:
        outline, traits = _outline(record, fault), space.traits(fault.case)
        return any(outline == other and needed <= traits for other, needed in explaining)

    shrunk: Counter[object] = Counter()
    by_size = sorted(sightings, key=lambda sighting: size(sighting.fault.case))
    for sighting in by_size[:: len(by_size) // _MOST_REDUCED + 1]:
        if is_known(sighting.fault):
            continue
        core = shrink(record, space, sighting, faults, only_drop=True)
        look = _outline(record, core), space.traits(core.case)
        shrunk[look] += 1
        if is_known(core) or shrunk[look] > _MOST_SHRUNK_ALIKE:
            continue
        if not is_known(fault := shrink(record, space, Sighting(core, sighting.tape), faults)):
            explaining.append((_outline(record, fault), space.traits(fault.case)))
            yield fault


def _outline(record: Operation, fault: Fault) -> tuple[object, ...]:
    """What two minimal cases of one cause have in common."""
    case, reply = fault.case, fault.reply
    if fault.kind != "violation" or not reply.answered:
        return fault.symptom, re.sub(r"[-\d.]+", "", reply.crash or ""), reply.overwritten
    counts = [np.searchsorted([0, 1, 2, 8], count) for count in record.sizes(case).values()]
    classes = [len(np.unique(case[f.name])) > 1 for f in record.fields if f.role == "labels"]
    corners = [case[f.name].reshape(-1, 4) for f in record.fields if f.role == "corners"]
    unreal = bool(re.search("nan|inf", to_text(reply.output)))
    return fault.symptom, *counts, *classes, bool(corners) and _overlap(np.vstack(corners)), unreal


def _overlap(boxes: np.ndarray) -> bool:
    """Whether all of them share some area."""
    return len(boxes) > 1 and bool((boxes[:, :2].max(0) < boxes[:, 2:].min(0)).all())

"""Small inputs that show a convention: right under the subject's value, wrong under another."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from detspec.causes import Sighting, shrink
from detspec.evidence import Exchange
from detspec.faults import Examiner, Fault
from detspec.identification import Hypotheses
from detspec.spec.core.axes import Axis, Value
from detspec.spec.core.domain import Case, Space


def contrast(own: Examiner, other: Hypotheses, exchange: Exchange) -> list[Fault]:
    """The objection of `other` to an answer that is right under `own`, if it has one."""
    case, reply, _ = exchange
    if not reply.answered or not (failure := replace(own, hypotheses=other).failure(case, reply)):
        return []
    return [] if own.failure(case, reply) else [Fault("violation", failure, case, reply)]


def rivals(own: Hypotheses, axis: Axis, values: Sequence[Value]) -> tuple[Hypotheses, ...]:
    """`own` with other values on one axis. The more telling comes first: a witness against it
    is wrong under each of `values`, whatever else is open."""
    return own.with_values(axis, values), own.where([0]).with_values(axis, values[:1])


def find_witness(
    own: Examiner,
    others: Iterable[Hypotheses],
    seen: Sequence[Exchange],
    space: Space | None,
) -> tuple[Fault, Hypotheses] | None:
    """It is shrunk within `space`, if that is given."""
    for other in others:

        def faults(case: Case, other: Hypotheses = other) -> list[Fault]:
            return contrast(own, other, Exchange(case, own.reply(case)))

        for first in (fault for exchange in seen for fault in contrast(own, other, exchange)):
            return shrink(
                own.call.record, space, Sighting(first), faults
            ) if space else first, other
    return None

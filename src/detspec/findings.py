"""Turning a shrunk fault into a finding that a person can act on."""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from detspec.encoding import to_text
from detspec.faults import Fault
from detspec.identification import Hypotheses, Mismatch
from detspec.reports.script import standalone_test
from detspec.results import Finding, Part
from detspec.shrinking.domain import LARGE, size
from detspec.spec.core.domain import Restriction, Space
from detspec.spec.core.verdicts import Trial
from detspec.subjects import Subject

# The reference is literal, and would take minutes on a case with thousands of boxes.
_MOST_NUMBERS_FOR_THE_REFERENCE = 1500


@dataclass(frozen=True)
class Describer:
    subject: Subject
    space: Space

    def fault(
        self, fault: Fault, hypotheses: Hypotheses, avoided_by: frozenset[Restriction]
    ) -> Finding:
        finding = self._finding(fault, hypotheses, *self._remarks(fault, hypotheses))
        if size(fault.case) > LARGE:
            # Its values were hardly shrunk, so only its counts are known to matter.
            counts = {
                one.key
                for one in self.space.limits
                if type(one.default) is int and not one.is_lower
            }
            avoided_by = frozenset(pair for pair in avoided_by if pair[0] in counts)
        mildest = {
            limit.key: next(bound for bound in limit.narrower if (limit.key, bound) in avoided_by)
            for limit in self.space.limits
            if any(key == limit.key for key, _ in avoided_by)
        }
        return replace(finding, avoided_by=mildest)

    def mismatch(
        self, fault: Fault, wanted: Hypotheses, mismatch: Mismatch, explains_all: bool
    ) -> Finding:
        axis, found = mismatch.axis, mismatch.found
        follows, instead = (
            f"{axis.name}={value} ({axis.meaning(value)})" for value in (found, mismatch.wanted[0])
        )
        if found not in axis.deviations:
            own = axis.name in self.subject.conventions
            source = "is declared" if own else f"is what {self.subject.like} follows"
            remark = f"The answer fits {follows}, but {axis.name}={mismatch.wanted[0]} {source}."
            finding = self._finding(fault, wanted, remark)
        elif explains_all:
            remark = f"Every answer fits the known variant {follows}."
            finding = replace(self._finding(fault, wanted, remark), kind="deviation")
        else:
            finding = self._finding(fault, wanted)
        if not explains_all:
            return finding
        setting = shlex.quote(f"{axis.name}={found}")
        fix = f"Follow {instead}. If it is meant, declare it: --convention {setting}."
        return replace(finding, diagnosis=f"The function follows {follows}.", fix=fix)

    def strided(self, fault: Fault, hypotheses: Hypotheses) -> Finding:
        return replace(
            self._finding(fault, hypotheses),
            diagnosis="The function takes its arrays to be contiguous: it is right when they are.",
            fix="Honour the strides, or make a contiguous copy first.",
        )

    def stateful(self, fault: Fault, hypotheses: Hypotheses) -> Finding:
        return replace(
            self._finding(fault, hypotheses),
            diagnosis="The function keeps state: without the earlier calls it is right.",
            fix="Reset that state in each call, or key a cache by all that its value depends on.",
        )

    def _remarks(self, fault: Fault, hypotheses: Hypotheses) -> Iterator[str]:
        if fault.kind == "precision":
            loss = "rounding" if self.space.dtype.is_float else "truncation"
            yield f"The cause is {loss} or overflow, beyond what {self.space.dtype.name} explains."
        if fault.kind != "violation" or not fault.reply.answered:
            return
        trial = Trial(fault.case, fault.reply.output, self.space.dtype)
        for axis in hypotheses.record.axes:
            for value in (value for value in axis.values if value not in axis.deviations):
                if not hypotheses.with_values(axis, [value]).failure(trial):
                    held = hypotheses.conventions()[axis.name]
                    yield (
                        f"This one answer would fit {axis.name}={value}, "
                        f"but the function is held to {axis.name}={held} by its other answers "
                        "or its declaration."
                    )
                    return

    def _finding(self, fault: Fault, hypotheses: Hypotheses, *remarks: str) -> Finding:
        record, reply = self.subject.record, fault.reply
        dtype, conventions = self.space.dtype, hypotheses.conventions()
        # With no output to go by, only the domain bounds the size that a case asks for.
        bounded = reply.answered or self.space.admits(fault.case)
        affordable, right = bounded and size(fault.case) <= _MOST_NUMBERS_FOR_THE_REFERENCE, None
        if fault.kind == "mutation":
            expected, actual = "the inputs as they were", f"changed {', '.join(reply.overwritten)}"
        else:
            expected = "an answer that keeps the rule"
            if affordable:
                with suppress(OverflowError):  # a user's own numbers may be beyond the reference
                    answer = record.answer(fault.case, conventions)
                    right = record.returns.read(answer, **record.returns.options(fault.case))
                    expected = to_text(right)
            actual = reply.crash or reply.malformed or "no answer"
            actual = to_text(reply.output) if reply.answered else actual
        return Finding(
            rule=record.rule_id(fault.failure.rule),
            kind=fault.kind,
            statement=fault.failure.rule.statement,
            message=" ".join((fault.failure.message, *remarks)),
            dtype=self.space.dtype.name,
            input=record.arguments(fault.case, self.space.dtype),
            expected=expected,
            actual=actual,
            script=standalone_test(self.subject, fault, self.space.dtype),
            conventions=conventions,
            strided=reply.strided,
            earlier=[record.arguments(case, dtype) for case in fault.earlier],
            parts=[
                Part(f.name, f.role, f.shape, f.cast(fault.case[f.name], dtype))
                for f in record.fields
            ],
            expected_value=right,
            actual_value=reply.output if fault.kind != "mutation" else None,
            output_role=record.returns.role,
            curves=record.curves(fault.case, conventions) if record.curves and affordable else {},
        )

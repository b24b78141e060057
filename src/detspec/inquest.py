"""From the evidence of a search to findings: one small case for each cause, named if possible."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from detspec import history
from detspec.causes import Causes, Sighting
from detspec.diagnosis import Doctor
from detspec.evidence import Evidence, Exchange
from detspec.faults import Examiner, Fault, faults_of_conduct, ran_out, same_answer
from detspec.findings import Describer
from detspec.identification import Hypotheses, Identification, Mismatch
from detspec.novelty import new_causes
from detspec.results import Finding
from detspec.shrinking.domain import LARGE, size
from detspec.spec.core.domain import Case
from detspec.spec.core.operation import Mistake
from detspec.witnesses import contrast, find_witness, rivals

_MOST_STRIDED = 40


class Inquest:
    """Wrong answers are examined only now, when the hypotheses are as few as they get."""

    def __init__(
        self,
        examiner: Examiner,
        identified: Identification,
        evidence: Evidence,
        shrink: bool,
        diagnose: bool = True,
    ) -> None:
        self.examiner, self.identified = examiner, identified
        self.evidence, self.shrink, self.diagnose = evidence, shrink, diagnose
        self.record, self.space = examiner.call.record, evidence.space
        self.describe = Describer(examiner.call.subject, self.space)
        self.known: list[tuple[Fault, Finding]] = []
        self.unreported = identified.settled_mismatches()

    def replay(self, saved: Sequence[Finding]) -> tuple[list[Finding], list[Finding]]:
        """The saved findings that still fail, as they fail now, and those that do not."""
        again = [(finding, self._again(finding)) for finding in saved]
        return [now for _, now in again if now], [before for before, now in again if not now]

    def new_findings(self, *, wary: bool) -> list[Finding]:
        """`wary` looks harder for further causes under a rule, as a baseline must."""
        if stateful := self._stateful():
            return stateful  # state has spoilt the conventions too
        findings = self._ordinary(wary)
        # A recognised variant is named only if it explains every wrong answer.
        explains_all = all(finding.kind != "violation" for finding in findings)
        for mismatch in self.unreported:
            space = self.space if self.shrink else None
            found = find_witness(self.examiner, self._rivals(mismatch), self.evidence.probes, space)
            assert found or self.evidence.wrong, "only a fault can blur a mismatch's witness"
            if found and (explains_all or not self._is_a_symptom(mismatch, found[0])):
                # Beside a fault it may be only a symptom, so it comes last.
                place = 0 if explains_all else len(findings)
                findings.insert(place, self.describe.mismatch(*found, mismatch, explains_all))
        return findings

    def strided_findings(self) -> tuple[str | None, list[Finding]]:
        """Cases that were answered rightly, again in arrays that are not contiguous. Also gives
        the exception with which the subject refuses such arrays outright, if it does."""
        strided = replace(self.examiner, strided=True, hurried=True)
        causes = Causes(self.record, self.space)

        def faults(case: Case) -> list[Fault]:
            found = [fault for fault in strided.faults_as_seen(case) if not ran_out(fault.reply)]
            return [] if not found or self.examiner.faults_as_seen(case) else found

        if self.examiner.call.subject.is_foreign or any(
            fault.reply.strided for fault, _ in self.known
        ):
            return None, []
        for number, (case, _, tape) in enumerate(self.evidence.right[:_MOST_STRIDED]):
            for fault in faults(case) if size(case) <= 10 * LARGE else ():
                if fault.kind == "crash" and not fault.reply.died and not number:
                    return fault.reply.crash, []
                causes.add(Sighting(fault, tape))
        shrunk = causes.shrunk(faults if self.shrink else None)
        return None, [self.describe.strided(f, strided.hypotheses) for f, _ in shrunk][:1]

    def _is_a_symptom(self, mismatch: Mismatch, witness: Fault) -> bool:
        """A named mistake can look like a wrong variant, which is then no second finding."""
        if mismatch.found not in mismatch.axis.deviations or not self._mistake:
            return False
        return self._doctor.may_explain(self._mistake, Exchange(witness.case, witness.reply))

    def _rivals(self, mismatch: Mismatch) -> tuple[Hypotheses, ...]:
        return rivals(self.identified.likely, mismatch.axis, mismatch.wanted)

    def _again(self, saved: Finding) -> Finding | None:
        names, dtype = self.record.argument_names, self.space.dtype
        *earlier, case = (
            self.record.case_from([call[name] for name in names if name in call], dtype)
            for call in (*saved.earlier, saved.input)
        )
        examiner = replace(self.examiner, strided=saved.strided, hurried=False)
        faults = history.after(examiner, earlier, case) if earlier else examiner.faults(case)
        same = [f for f in faults if self.record.rule_id(f.failure.rule) == saved.rule]
        now = None
        for fault in (same or faults)[:1]:
            self.known.append((fault, saved))
            now = self.describe.fault(fault, examiner.hypotheses, frozenset())
            now = replace(now, avoided_by=saved.avoided_by)
            now = self._diagnosed(now) if saved.diagnosis else now
        for mismatch in () if now else self.unreported:
            exchange = Exchange(case, examiner.reply(case))
            for other in self._rivals(mismatch):
                for fault in () if now else contrast(examiner, other, exchange):
                    now = self.describe.mismatch(fault, other, mismatch, saved.kind == "deviation")
                    self.unreported = [one for one in self.unreported if one is not mismatch]
        return replace(now, known=saved.known) if now and _fails_alike(saved, now) else now

    def _stateful(self) -> list[Finding]:
        """State would mislead the shrinker, so it is ruled out first."""
        if any(fault.earlier for fault, _ in self.known) or not self.shrink:
            return []
        failing = [*self.evidence.sampled, *self.evidence.misconduct]
        failing = [one for one in failing if not one.reply.dear]
        for case, reply, _ in sorted(failing, key=lambda one: size(one.case))[:1]:
            for seen in self.examiner.faults_in(case, reply)[:1]:
                if fault := history.needing_history(self.examiner, seen, self.evidence.history):
                    return [self.describe.stateful(fault, self.examiner.hypotheses)]
        return []

    def _ordinary(self, wary: bool) -> list[Finding]:
        if any(fault.earlier for fault, _ in self.known):
            return []  # state spoils every answer, so nothing can be told from it
        usual, plausible = self.examiner, self.identified.plausible
        blurred = len(plausible.rows) > len(usual.hypotheses.rows)
        cautious = replace(usual, runners_up=plausible) if blurred else usual
        findings = list(self._causes(cautious, self.evidence.misconduct, wary))
        firm = [*findings, *(saved for _, saved in self.known)]
        if blurred and all(finding.kind not in ("violation", "precision") for finding in firm):
            # Nothing is wrong under every plausible convention, but no one explains all answers.
            findings += self._causes(usual, [], wary)
        return [self._diagnosed(finding) for finding in findings]

    def _causes(
        self, examiner: Examiner, misconduct: Sequence[Exchange], wary: bool
    ) -> Iterator[Finding]:
        wary = wary and self.shrink
        sightings = [
            Sighting(fault, tape)
            for case, reply, tape in misconduct
            for fault in faults_of_conduct(case, reply)
        ] + [
            Sighting(fault, tape)
            for case, reply, tape in (self.evidence.wrong if wary else self.evidence.sampled)
            for fault in examiner.wrong_answer(case, reply)
        ]
        faults = examiner.faults if self.shrink else None
        found = [fault for fault, _ in self.known]
        causes, symptoms = Causes(self.record, self.space), {fault.symptom for fault in found}
        for sighting in sightings:
            if sighting.fault.symptom not in symptoms:
                causes.add(sighting)
        for fault, avoided_by in causes.shrunk(faults):
            fault = examiner.confirmed(fault, [one.fault for one in sightings])
            found.append(fault)
            yield self.describe.fault(fault, examiner.hypotheses, avoided_by)
        if wary:
            for fault in self._hidden_causes(examiner, sightings, found):
                yield self.describe.fault(fault, examiner.hypotheses, frozenset())

    def _hidden_causes(
        self, examiner: Examiner, sightings: Sequence[Sighting], found: Sequence[Fault]
    ) -> Iterator[Fault]:
        named = {saved.diagnosis for _, saved in self.known}
        mistakes = [one for one in self._doctor.mistakes() if one.words in named]

        def is_explained(fault: Fault) -> bool:
            if fault.kind not in ("violation", "precision") or not fault.reply.answered:
                return fault.reply.dear
            exchange = Exchange(fault.case, fault.reply)
            return bool(self._mistake) or any(
                self._doctor.may_explain(m, exchange) for m in mistakes
            )

        def unexplained(case: Case) -> list[Fault]:
            return [fault for fault in examiner.faults(case) if not is_explained(fault)]

        left = [sighting for sighting in sightings if not is_explained(sighting.fault)]
        # What a named mistake does not explain is new, however alike it looks.
        alike = [fault for fault in found if not (mistakes and is_explained(fault))]
        return new_causes(self.record, self.space, left, alike, unexplained)

    @cached_property
    def _doctor(self) -> Doctor:
        """A mistake that shows in small cases may have spoilt what the probes said."""
        spoilt = any(size(one.case) <= LARGE for one in self.evidence.wrong)
        anew = Hypotheses.allowed(self.record, {}) if spoilt else None
        return Doctor(anew or self.examiner.hypotheses, self.space.dtype)

    @cached_property
    def _mistake(self) -> Mistake | None:
        if not self.evidence.wrong or not self.diagnose:
            return None
        return self._doctor.diagnose(self.evidence.wrong, self.evidence.right)

    def _diagnosed(self, finding: Finding) -> Finding:
        wrong_answer = finding.kind in ("violation", "precision")
        if wrong_answer and finding.actual_value is not None and self._mistake:
            return replace(finding, diagnosis=self._mistake.words, fix=self._mistake.fix)
        return finding


def _fails_alike(saved: Finding, now: Finding) -> bool:
    """The same rule by the same answer, but for the last digits, which differ between machines."""
    if saved.rule != now.rule:
        return False
    unknown = saved.actual_value is None or now.actual_value is None
    return unknown or same_answer(saved.actual_value, now.actual_value, share=1e-3)

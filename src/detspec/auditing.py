"""Judging answers that were given elsewhere: by a device to our vectors, or in a real model."""

import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn, Unpack, cast

from detspec import spec
from detspec.answering import read_reply
from detspec.calling import Caller, Reply
from detspec.commands import FORMAT, as_computed, error_text
from detspec.encoding import arrays_in
from detspec.evidence import Evidence, Exchange
from detspec.faults import Examiner
from detspec.hearing import Hearing
from detspec.inquest import Inquest
from detspec.pinning import parse_fixed
from detspec.recordings import entries, recording
from detspec.results import Finding, Result, Run
from detspec.shrinking.domain import size
from detspec.spec.core.domain import Case, Space
from detspec.spec.core.dtypes import Dtype
from detspec.spec.core.errors import UsageError
from detspec.subjects import Settings, Subject, as_subject
from detspec.verification import blank_result, why_inconclusive

_Entry = tuple[str, dict[str, Any]]
_OF_AN_ANSWER = {"output", "error"}


def audit(
    *files: str | os.PathLike[str], operation: str | None = None, **settings: Unpack[Settings]
) -> Result:
    """Judge the cases in `files`, each by the output that it holds or by the answer with its id.

    Nothing can be shrunk, so a finding is the smallest failing case of its cause. Cases without
    exactly one answer make the result an error. Raises UsageError if a file cannot be read.
    """
    start, paths = time.perf_counter(), [os.fspath(file) for file in files]
    found = [entry for path in paths for entry in entries(path)]
    cases = [entry for entry in found if not _is_bare_answer(entry[1], operation)]
    answers = [entry for entry in found if _is_bare_answer(entry[1], operation)]
    if not cases:
        raise UsageError("The files hold no case. Name the vectors as well as the answers.")
    settings.setdefault("name", " ".join(paths))
    subject = _subject(operation, cases, settings)
    answered, problem = _paired(cases, answers)
    result = blank_result(subject)
    for space, recorded in _by_dtype(subject, answered).items():
        run, findings = _judged(subject, space, recorded)
        result.runs.append(run)
        result.findings.extend(findings)
    return replace(
        result,
        error=problem or _why_incomplete(cases) or why_inconclusive(subject, result),
        settings={**result.settings, "target": None},
        seconds=round(time.perf_counter() - start, 3),
    )


def your_function(*arguments: Any, **keywords: Any) -> NoReturn:
    raise NotImplementedError("Call your implementation here.")


def _is_bare_answer(entry: dict[str, Any], operation: str | None) -> bool:
    first = spec.operation(operation).argument_names[0] if operation else "input"
    return "id" in entry and not entry.keys() & {"input", first}


def _subject(operation: str | None, cases: Sequence[_Entry], settings: Settings) -> Subject:
    for place, entry in cases:
        if entry.get("format", FORMAT) != FORMAT:
            raise UsageError(f"{place} is not in format {FORMAT}: it needs another detspec.")
    first = cases[0][1]
    if not isinstance(operation := operation or first.get("operation"), str):
        raise UsageError("The cases name no operation: write detspec audit OPERATION FILE.")
    # An input that was recorded and ignored could get a right answer blamed.
    named = {name for _, entry in cases for name in _names_in(entry)}
    found = [option.name for option in spec.operation(operation).options if option.name in named]
    settings["options"] = [*dict.fromkeys([*settings.get("options", ()), *found])]
    return as_subject(operation, your_function, **settings)


def _names_in(entry: dict[str, Any]) -> Iterator[str]:
    if isinstance(about := entry.get("set"), dict) and isinstance(about.get("options"), list):
        yield from map(str, about["options"])
        return
    for name, value in entry.items():
        if name not in _OF_AN_ANSWER:
            yield name
            for item in value if isinstance(value, list) else [value]:
                yield from _names_in(item) if isinstance(item, dict) else ()


def _paired(cases: Sequence[_Entry], answers: Sequence[_Entry]) -> tuple[list[_Entry], str | None]:
    """The cases that have an answer, with it; and the first thing wrong with the others."""
    by_id: dict[str, list[_Entry]] = {}
    for place, answer in answers:
        by_id.setdefault(repr(answer["id"]), []).append((place, answer))
    paired, missing, problems = [], [], []
    for place, case in cases:
        given = [(place, case), *by_id.pop(repr(case.get("id")), [])]
        given = [(at, one) for at, one in given if "output" in one or one.get("error")]
        if len(given) > 1:
            problems.append(f"{place} has two answers: {given[0][0]} and {given[1][0]}.")
        for _, answer in given[:1]:
            paired.append((place, case | {key: answer[key] for key in _OF_AN_ANSWER & {*answer}}))
        missing += [place] * (not given)
    for strays in by_id.values():
        problems.append(f"{strays[0][0]} has the id of no case. Does it answer other vectors?")
    if missing:
        problems.append(
            f"No output is given for {len(missing)} of {len(cases)} cases. "
            f"The first is {missing[0]}."
        )
    return paired, next(iter(problems), None)


def _why_incomplete(cases: Sequence[_Entry]) -> str | None:
    sets = [entry for _, entry in cases if isinstance(entry.get("set"), dict)]
    distinct = len({repr(entry.get("id")) for entry in sets})
    if sets and not (whole := sets[0]["set"].get("cases")) == distinct == len(sets):
        return (
            f"These are not one whole set of vectors: it has {whole!s:.20} cases, not {distinct}."
        )
    return None


@dataclass(frozen=True)
class _Recorded:
    probes: list[Exchange]
    others: list[Exchange]


def _by_dtype(subject: Subject, answered: Sequence[_Entry]) -> dict[Space, _Recorded]:
    # What is fixed only stands in for arguments that were left out.
    record = replace(subject, fixed={}).record
    defaults, groups = parse_fixed(record, subject.fixed), dict[Dtype, _Recorded]()
    for place, entry in answered:
        one, name = recording(place, entry, record, defaults), entry.get("dtype")
        if not isinstance(name, str):
            typed = any(array.size for array in arrays_in(one.arguments))
            name = None if typed else subject.spaces()[0].dtype.name
        case, dtype = one.case(record, record.space(name).dtype if name else None)
        if entry.get("error"):
            reply = Reply(crash=error_text(entry["error"]))
        else:
            reply = read_reply(record, case, as_computed(entry["output"], dtype.name == "float64"))
        group = groups.setdefault(dtype, _Recorded([], []))
        (group.probes if entry.get("probe") else group.others).append(Exchange(case, reply))
    return {record.space(dtype.name): group for dtype, group in groups.items()}


class _Absent:
    """In the place of a `Caller`, for a subject that cannot be asked anything more."""

    def __init__(self, subject: Subject) -> None:
        self.subject, self.record = subject, subject.record

    def __call__(self, case: Case, dtype: Dtype, **manner: bool) -> Reply:
        return Reply(crash="This call was not recorded.")


def _judged(subject: Subject, space: Space, recorded: _Recorded) -> tuple[Run, list[Finding]]:
    replies = [exchange.reply for exchange in (*recorded.probes, *recorded.others)]
    if all(reply.crash for reply in replies):
        return Run(space.dtype.name, unsupported=replies[0].crash), []
    # Only the first few of a kind are examined, so the smallest come first.
    others = sorted(recorded.others, key=lambda exchange: size(exchange.case))
    subject, evidence = replace(subject, fixed={}), Evidence(space, recorded.probes or others)
    hearing = Hearing(subject, evidence, evidence.probes)
    for probe in recorded.probes:
        hearing.judge_probe(probe)
    for exchange in others:
        hearing.judge(exchange)
    examiner = Examiner(cast(Caller, _Absent(subject)), space.dtype, hearing.identified.likely)
    inquest = Inquest(examiner, hearing.identified, evidence, shrink=False)
    return hearing.summary(), inquest.new_findings(wary=False)

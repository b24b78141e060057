"""What `identify` and `compare` found, as lines of text."""

from collections.abc import Iterator
from typing import Any

from detspec.comparison import Comparison
from detspec.encoding import to_source, to_text
from detspec.identity import Identity
from detspec.reports.text import Line


def identity_lines(identity: Identity) -> Iterator[Line]:
    yield f"{identity.operation}  {identity.subject}  in {identity.dtype}", "bold"
    if identity.unexplained:
        yield (
            f"  {identity.unexplained} answers fit no convention, so these are only the best fit. "
            "`detspec verify` shows the fault.",
            "bold red",
        )
    if not identity.traits:
        yield "  This operation has no conventions: there is one way to be right.", ""
    for trait in identity.traits:
        setting = f"{trait.axis} = {' or '.join(map(str, trait.values))}: {trait.meaning}"
        wrong = " (a recognised wrong variant)" * trait.deviation
        yield f"\n  {setting}{wrong}", "bold red" if wrong else "bold"
        if trait.input is not None:
            yield from _input_lines(trait.input)
            others = " or ".join(map(str, trait.rules_out))
            yield f"    gives {to_text(trait.output)}, which {trait.axis} = {others} would not", ""
    if identity.libraries:
        yield f"\nBehaves like: {', '.join(identity.alike) or 'no known library'}", "bold"
    for name, theirs in sorted(identity.libraries.items(), key=lambda item: len(item[1])):
        if theirs:
            yield f"  {name} has {', '.join(f'{a} = {v}' for a, v in theirs.items())}", ""


def comparison_lines(comparison: Comparison) -> Iterator[Line]:
    names, count = comparison.subjects, len(comparison.differences)
    yield f"{comparison.operation}  {names[0]}  against  {names[1]}  in {comparison.dtype}", "bold"
    for difference in comparison.differences:
        title = ": ".join(filter(None, (difference.kind, difference.topic)))
        yield f"\n  {title}", "bold red" if difference.kind == "fault" else "bold yellow"
        yield f"    {difference.message}", ""
        yield from _input_lines(difference.input)
        for name, output in zip(names, difference.outputs, strict=True):
            yield f"    {name} gives {to_text(output)}", ""
    summary = f"{count or 'No'} difference{'s' * (count > 1)} in {comparison.cases} case"
    yield f"\n{summary}{'s' * (comparison.cases != 1)}", "bold" if count else "bold green"


def _input_lines(arguments: dict[str, Any]) -> Iterator[Line]:
    return ((f"    {name} = {to_source(value)}", "cyan") for name, value in arguments.items())

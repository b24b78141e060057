"""Write the pages that come from the records in `spec`: python docs/generate.py"""

import ast
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import detspec
from detspec import spec
from detspec.encoding import to_source, to_text
from detspec.identification import Hypotheses
from detspec.libraries import libraries
from detspec.reports.pictures import svg_file
from detspec.shrinking.domain import size
from detspec.spec.core.operation import Operation

DOCS = Path(__file__).parent
ROOT = DOCS.parent
NOTICE = "<!-- Written by docs/generate.py from the records in spec. Do not edit. -->"
_MOST_NUMBERS_IN_AN_EXAMPLE = 120


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    cells = ([str(cell).replace("|", "\\|").replace("\n", " ") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def example(record: Operation) -> Iterator[str]:
    """The first probe that is small enough to read, with the reference's answer."""
    space = record.space()
    cases = [record.settle(case, space.dtype) for case in record.probes(space)]
    for case in [case for case in cases if size(case) <= _MOST_NUMBERS_IN_AN_EXAMPLE][:1]:
        right = record.answer(case, Hypotheses.all_of(record, {}).conventions())
        arguments = record.arguments(case, space.dtype)
        lines = [f"{name} = {to_source(value)}" for name, value in arguments.items()]
        lines.append(f"output = {to_text(right)}")
        lines.append(f'detspec.assert_correct("{record.name}", [{", ".join(arguments)}], output)')
        yield "\n".join(["```python", *lines, "```"])


def operation_section(record: Operation) -> Iterator[str]:
    yield f"## {record.name}"
    yield f"{record.summary}\n\n```text\n{record.signature}\n{record.formula}\n```"
    yield f"Returns {record.returns.description}. Dtypes: {', '.join(record.dtypes)}."
    rules = dict.fromkeys([*record.rules, *(record.round_trip.rules if record.round_trip else ())])
    yield table(["Rule", "Statement"], ([f"`{record.rule_id(r)}`", r.statement] for r in rules))
    if record.axes:
        values = (
            [f"`{axis.name}`" * (not position), value, meaning]
            for axis in record.axes
            for position, (value, meaning) in enumerate(axis.choices())
        )
        yield table(["Axis", "Value", "Meaning"], values)
    if record.options:
        yield table(["Option", "Meaning"], ([f"`{o.name}`", o.meaning] for o in record.options))
    limits = ([f"`{one.key}`", str(one.default).lower(), one.meaning] for one in record.limits)
    yield table(["Domain key", "Default", "Meaning"], limits)
    yield from example(record)


def index_page() -> Iterator[str]:
    yield "# Specification"
    yield (
        "`detspec explain OPERATION` prints the same records. The first value of an axis and the "
        "first dtype are the usual ones. Examples follow the usual conventions, and assume "
        "`import detspec` and `import numpy as np`. These rules hold for every operation:"
    )
    record = next(iter(spec.operations().values()))
    common = (rule for rule in record.all_rules if rule not in record.rules)
    yield table(["Rule", "Statement"], ([f"`OPERATION.{r.name}`", r.statement] for r in common))
    rows = []
    for family, records in spec.families().items():
        for name in (record.name for record in records):
            offering = [
                library.name
                for library in libraries().values()
                if any(adapter.operation == name for adapter in library.adapters)
            ]
            alike = [one.name for one in libraries().values() if name in one.conventions]
            rows.append([f"[`{name}`]({family}.md#{name})", ", ".join(offering), ", ".join(alike)])
    yield table(["Operation", "Built-in subjects", "`like` accepts"], rows)
    versions = ", ".join(f"{one.name} {one.version}" for one in libraries().values())
    yield f"The conventions behind `like` were taken from {versions}."


def claim_tests() -> dict[str, list[str]]:
    """For each claim id, links to the tests that are marked with it."""
    found: dict[str, list[str]] = {}
    for path in sorted((ROOT / "tests").rglob("test_*.py")):
        for node in ast.parse(path.read_text()).body:
            for mark in getattr(node, "decorator_list", ()):
                if isinstance(mark, ast.Call) and ast.unparse(mark.func) == "pytest.mark.claim":
                    link = f"[`{node.name}`](../{path.relative_to(ROOT).as_posix()})"
                    for claim in mark.args:
                        found.setdefault(ast.literal_eval(claim), []).append(link)
    return found


def claims_page() -> Iterator[str]:
    yield "# Claims"
    yield (
        "What is commonly said about the maths of detection, and the test that holds each "
        "statement to the reference. Where a statement is false, loose or conditional, the "
        "correction says what does hold."
    )
    tests = claim_tests()

    def catalogue_order(claim):
        topic, _, number = claim.id.partition("-")
        return topic, int(number)

    rows = (
        [
            claim.id,
            claim.statement,
            claim.correction,
            f"`{claim.function.__module__.removeprefix('detspec.')}.{claim.function.__qualname__}`",
            "<br>".join(tests.get(claim.id, [])),
        ]
        for claim in sorted(spec.claims(), key=catalogue_order)
    )
    yield table(["Id", "Claim", "Correction", "Reference", "Test"], rows)


def counterexample() -> str:
    target = f"{ROOT / 'examples' / 'numpy_nms.py'}:nms_without_clamp"
    in_the_readme = [[2, 2, 3, 3], [0, 0, 1, 1]], [0.5, 1], 0.5
    result = detspec.verify("nms", target, cases=[in_the_readme], isolate=False)
    return svg_file(result.findings[0])


def pages() -> dict[Path, str]:
    blocks = {
        DOCS / "claims.md": [*claims_page()],
        DOCS / "specification" / "README.md": [*index_page()],
    }
    for family, records in spec.families().items():
        sections = (block for record in records for block in operation_section(record))
        blocks[DOCS / "specification" / f"{family}.md"] = [f"# {family.capitalize()}", *sections]
    texts = {path: "\n\n".join([NOTICE, *page]) + "\n" for path, page in blocks.items()}
    return texts | {DOCS / "counterexample.svg": counterexample()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)

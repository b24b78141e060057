"""An evaluation as text."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from detspec.evaluation.explanation import Comparison
from detspec.evaluation.outcome import UNDEFINED, Evaluation
from detspec.reports.text import one_line

_MOST_CLASS_FIGURES = 3
# A change below this is the rounding of a mean.
_NO_CHANGE = 1e-12


def lines(evaluation: Evaluation, *, per_class: bool) -> Iterator[str]:
    settings = evaluation.settings
    name = " ".join(filter(None, (settings["protocol"], settings.get("iou_type"))))
    yield f"{name}: {evaluation.images} images, {len(evaluation.classes)} classes"
    yield ""
    yield from _table([name, _figure(value)] for name, value in evaluation.items())
    if per_class and evaluation.classes:
        shown = list(evaluation.classes[0].metrics)[:_MOST_CLASS_FIGURES]
        support = "pixels" if settings["protocol"] == "semantic" else "objects"
        rows = [
            [one_line(one.name), str(one.support), *(_figure(one.metrics[key]) for key in shown)]
            for one in evaluation.classes
        ]
        yield ""
        yield from _table([["class", support, *shown], *rows])
    if evaluation.explanation:
        yield ""
        header = ["Other evaluators, and what moves them", *evaluation.explanation[0].metrics]
        yield from _table([header, *(row for one in evaluation.explanation for row in _rows(one))])
    if evaluation.notes:
        yield ""
        yield from (f"Note: {one_line(note)}" for note in evaluation.notes)


def _rows(comparison: Comparison) -> Iterator[list[str]]:
    yield [comparison.evaluator, *map(_figure, comparison.metrics.values())]
    for step in comparison.steps:
        if any(abs(change) > _NO_CHANGE for change in step.change.values()):
            yield [f"  {step.axis}: {step.ours} -> {step.theirs}", *_changes(step.change)]


def _changes(changes: Mapping[str, float]) -> list[str]:
    return [f"{change:+.6f}" if abs(change) > _NO_CHANGE else "0" for change in changes.values()]


def _figure(value: float) -> str:
    return "n/a" if value == UNDEFINED else f"{value:.6f}"


def _table(rows: Iterable[Sequence[str]]) -> Iterator[str]:
    rows = list(rows)
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for name, *cells in rows:
        yield "  ".join([name.ljust(first), *map(str.rjust, cells, widths)])

"""Further inputs, which a subject gets only if it declares them."""

from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from detspec.spec.core.axes import Conventions, Value
from detspec.spec.core.domain import Case, Space
from detspec.spec.core.fields import Field, Layout, integer
from detspec.spec.core.operation import Operation, Option
from detspec.spec.core.source import RandomSource, Source


def with_argument(
    record: Operation,
    field: Field,
    draw: Callable[[Source, Space, Case], Any],
    *,
    by_keyword: bool = True,
) -> Operation:
    """`record` with a last argument, which `draw` adds to each built case.

    The probes get the first of the field's `simplest` values, or else one drawn. The first probe
    is also tried with each of the others.
    """

    def probes(space: Space) -> Iterator[Case]:
        source = RandomSource(field.name)
        for number, case in enumerate(record.probes(space)):
            for value in field.simplest[: 1 if number else None] or [draw(source, space, case)]:
                yield case | {field.name: value}

    def build(source: Source, space: Space) -> Case:
        case = record.build(source, space)
        return case | {field.name: draw(source, space, case)}

    def build_large(source: RandomSource, space: Space) -> Iterator[Case]:
        for case in record.build_large(source, space):
            yield case | {field.name: draw(source, space, case)}

    return replace(
        record,
        fields=(*record.fields, field),
        keywords=(*record.keywords, *[field.name] * by_keyword),
        layout=record.layout and _passing_on(record.layout, field.name),
        probes=probes,
        build=build,
        build_large=build_large,
    )


def _passing_on(layout: Layout, name: str) -> Layout:
    def unpack(**arguments: Any) -> Case:
        value = arguments.pop(name)
        return layout.unpack(**arguments) | {name: value}

    return Layout((*layout.arguments, name), lambda case: (*layout.pack(case), case[name]), unpack)


def without(case: Case, *names: str) -> Case:
    return {name: value for name, value in case.items() if name not in names}


def keyword(field: Field, meaning: str, draw: Callable[[Source, Space, Case], Any]) -> Option:
    """An argument that the operation's judge and answer look for in the case."""
    return Option(field.name, meaning, lambda record: with_argument(record, field, draw))


def axis_keyword(name: str, meaning: str, axis: str, values: dict[Any, Value]) -> Option:
    """An argument that chooses a convention call by call. `values` maps it to the axis' value."""
    given = tuple(values)

    def chosen(case: Case, conventions: Conventions) -> Conventions:
        value = values.get(case[name], case[name])
        return ChainMap({axis: value}, cast(dict[str, Any], conventions))

    def extend(record: Operation) -> Operation:
        field = Field(name, np.shape(given[0]), type="choice", plain=True, simplest=given)
        # Where the axis takes any number, so does the argument in a user's own case.
        if number := next((one.number for one in record.axes if one.name == axis), None):
            field = replace(field, type="integer" if number[0] is int else "real", least=0)
        return replace(
            with_argument(record, field, lambda source, space, case: source.choice(given)),
            axes=tuple(other for other in record.axes if other.name != axis),
            judge=lambda trial, conventions: record.judge(trial, chosen(trial.case, conventions)),
            answer=lambda case, conventions: record.answer(
                without(case, name), chosen(case, conventions)
            ),
        )

    return Option(name, meaning, extend)


def in_batches(
    make_metric: Callable[..., Any],
    forward: None,
    predictions: Sequence[Any],
    targets: Sequence[Any],
    *arguments: Any,
    batch_size: int,
    **keywords: Any,
) -> Any:
    metric = make_metric(*arguments, **keywords)
    for start in range(0, len(targets), batch_size):
        batch = slice(start, start + batch_size)
        metric.update(predictions[batch], targets[batch])
    return metric.compute()


def _stateful(record: Operation) -> Operation:
    field = replace(integer("batch_size", 1), simplest=(1000, 1))
    sizes = (1, 2, 3, 1000)
    extended = with_argument(record, field, lambda source, space, case: source.choice(sizes))
    return replace(extended, driver=in_batches)


BATCHES = Option(
    "batches",
    "The subject makes a metric object from the arguments after the first two. That gets "
    "update(predictions, targets) batch by batch, then compute(). A class needs no declaration.",
    _stateful,
)

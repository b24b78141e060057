"""The further keys of the targets that a subject may declare."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from detspec.spec.core.axes import Axis
from detspec.spec.core.domain import Case, Space
from detspec.spec.core.fields import Field
from detspec.spec.core.operation import Mistake, Operation, Option
from detspec.spec.precision import axes, cells, scenes


def _flag(name: str, meaning: str, *new_axes: Axis) -> Option:
    ignored = Mistake(
        f"The key {name} of the targets is ignored.",
        f"Leave such objects out of the count, or do not declare the option {name}.",
        lambda case: {name: 0 * case[name]},
    )

    def extend(record: Operation) -> Operation:
        def probes(space: Space) -> Iterator[Case]:
            yield from record.probes(space)
            yield from (scenes.in_order([cell], space, flag=name) for cell in cells.FLAGGED)

        return replace(
            record,
            fields=(*record.fields, Field(name, ("boxes",), type="integer", least=0, most=1)),
            axes=(*record.axes, *new_axes),
            probes=probes,
            mistakes=(*record.mistakes, ignored),
            hard_cases=tuple(dict.fromkeys((*record.hard_cases, "an excused prediction"))),
        )

    return Option(name, meaning, extend)


ISCROWD = _flag(
    "iscrowd",
    "Targets have `iscrowd`, 0 or 1. A crowd is not an object to find. It excuses any number of "
    "predictions that find no object, if the share of each that lies in it reaches the threshold.",
)
DIFFICULT = _flag(
    "difficult",
    "Targets have `difficult`, 0 or 1. Such an object need not be found, "
    "and a prediction that matches it is neither a hit nor a miss.",
    axes.DIFFICULT,
)
AREA = Option(
    "area",
    "Targets have `area`, which decides an object's size in the place of its box or mask.",
    lambda record: replace(
        record, fields=(*record.fields, Field("area", ("boxes",), type="real", least=0))
    ),
)


def _with_flat_empties(record: Operation) -> Operation:
    layout = record.layout
    assert layout

    def pack(case: Case) -> tuple[Any, ...]:
        arguments = layout.pack(case)
        for image in (*arguments[0], *arguments[1]):
            if len(image["boxes"]) == 0:
                image["boxes"] = image["boxes"].reshape(0)
        return arguments

    return replace(record, layout=replace(layout, pack=pack))


FLAT_EMPTIES = Option(
    "flat_empties",
    "An image without boxes has them in shape (0,), as an empty list gives, and not (0, 4).",
    _with_flat_empties,
)

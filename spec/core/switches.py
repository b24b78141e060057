"""Flags that leave a subject its own conventions by default, and overrule some when turned."""

from collections import ChainMap
from dataclasses import replace
from typing import Any, cast

from detspec.spec.core.axes import Conventions
from detspec.spec.core.domain import Case
from detspec.spec.core.fields import Field
from detspec.spec.core.operation import Operation, Option
from detspec.spec.core.options import with_argument, without


def switch(name: str, meaning: str, usual: bool, **otherwise: Any) -> Option:
    """`otherwise` are the axis values that hold when the flag is not `usual`."""
    field = Field(name, type="choice", plain=True, simplest=(usual, not usual))

    def chosen(case: Case, conventions: Conventions) -> Conventions:
        overruled = {} if case[name] == usual else otherwise
        return ChainMap(overruled, cast(dict[str, Any], conventions))

    def extend(record: Operation) -> Operation:
        return replace(
            with_argument(record, field, lambda source, space, case: source.choice(field.simplest)),
            judge=lambda trial, conventions: record.judge(trial, chosen(trial.case, conventions)),
            answer=lambda case, own: record.answer(without(case, name), chosen(case, own)),
        )

    return Option(name, meaning, extend)

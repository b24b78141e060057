"""The record that specifies one operation."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from detspec.spec.core.axes import Axis, Conventions, Value
from detspec.spec.core.domain import Case, Limit, Space
from detspec.spec.core.dtypes import DTYPES, NUMBERS, Dtype
from detspec.spec.core.errors import UsageError, pick
from detspec.spec.core.fields import Field, Layout
from detspec.spec.core.outputs import Returns, as_array
from detspec.spec.core.source import RandomSource, Source
from detspec.spec.core.verdicts import (
    NO_CRASH,
    NO_HANG,
    NO_MUTATION,
    WELL_FORMED,
    Rule,
    Trial,
    Verdict,
)


@dataclass(frozen=True)
class Mistake:
    """A recognised way to get an operation wrong. It is named if it explains every answer.

    The answers of a function that makes it pass `judge` on the misread case.
    """

    words: str
    fix: str
    misread: Callable[[Case], Case] = lambda case: {}
    """Gives the fields that change."""
    judge: Callable[[Trial, Conventions], Verdict] | None = None
    """By default the operation's own. It says "undecided" where it cannot tell."""


@dataclass(frozen=True)
class Option:
    """A further input, which only subjects that declare it are given."""

    name: str
    meaning: str
    extend: Callable[["Operation"], "Operation"]


@dataclass(frozen=True, kw_only=True)
class Operation:
    """Builders may return plain lists and unrounded numbers, and may stray from the domain:
    `settle` rounds each case, and the search leaves out those that do not belong."""

    name: str
    summary: str
    formula: str
    fields: tuple[Field, ...]
    returns: Returns
    axes: tuple[Axis, ...] = ()
    rules: tuple[Rule, ...]
    limits: tuple[Limit, ...]
    probes: Callable[[Space], Iterable[Case]]
    """Fixed cases that tell the axes' values apart. The first is an ordinary one, whose sizes all
    differ: it is the call that shows a wiring mistake."""
    build: Callable[[Source, Space], Case]
    build_large: Callable[[RandomSource, Space], Iterable[Case]]
    """A few cases that reach the large end of each dimension."""
    judge: Callable[[Trial, Conventions], Verdict]
    answer: Callable[[Case, Conventions], Any]
    """One right output, from the reference, in the form that a subject would return."""
    hard_cases: tuple[str, ...] = ()
    """What a thorough search must meet, as the judge names it in `Verdict.reached`."""
    dtypes: tuple[str, ...] = NUMBERS
    """The first is the default."""
    precondition: Callable[[Case], bool] = lambda case: True
    """What makes a case valid, beyond what its fields say."""
    layout: Layout | None = None
    round_trip: "Operation | None" = None
    """The record to use instead when the subject names its own `forward` step."""
    driver: Callable[..., Any] | None = None
    """Makes the call, as `driver(function, forward, *arguments)`. Standalone tests embed it."""
    curves: Callable[[Case, Conventions], Mapping[str, Sequence[tuple[float, float]]]] | None = None
    """Curves that explain the right answer, by title. Reports draw them."""
    mistakes: tuple[Mistake, ...] = ()
    """Recognised ways to get it wrong, beyond the misreadings that follow from its fields."""
    options: tuple[Option, ...] = ()
    keywords: tuple[str, ...] = ()
    """The arguments that are passed by name."""

    def with_options(self, names: Iterable[str]) -> "Operation":
        known = {option.name: option for option in self.options}
        chosen = [pick(f"option of {self.name}", name, known) for name in names]
        record = self
        for option in (option for option in self.options if option in chosen):
            record = option.extend(record)
        return record

    def split(self, arguments: Mapping[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        """Those that are passed by position, and those passed by name."""
        named = {name: arguments[name] for name in self.keywords}
        return [value for name, value in arguments.items() if name not in named], named

    @property
    def argument_names(self) -> tuple[str, ...]:
        return self.layout.arguments if self.layout else tuple(f.name for f in self.fields)

    @property
    def signature(self) -> str:
        shown = (name + "=..." * (name in self.keywords) for name in self.argument_names)
        return f"{self.name}({', '.join(shown)})"

    @property
    def all_rules(self) -> tuple[Rule, ...]:
        return (*self.rules, WELL_FORMED, NO_CRASH, NO_HANG, NO_MUTATION)

    def rule_id(self, rule: Rule) -> str:
        return f"{self.name}.{rule.name}"

    def space(self, dtype: str | None = None, domain: Mapping[str, object] | None = None) -> Space:
        known = {name: DTYPES[name] for name in self.dtypes}
        chosen = pick(f"dtype for {self.name}", dtype or self.dtypes[0], known)
        return Space(chosen, self.limits, domain or {})

    def parse_conventions(self, given: Mapping[str, object]) -> dict[str, Value]:
        known = {axis.name: axis for axis in self.axes}
        return {
            name: pick(f"axis of {self.name}", name, known).parse(value)
            for name, value in given.items()
        }

    def settle(self, built: Case, dtype: Dtype) -> Case:
        return {field.name: field.hold(built[field.name], dtype) for field in self.fields}

    def is_valid(self, case: Case) -> bool:
        return all(f.is_valid(case[f.name]) for f in self.fields) and self.precondition(case)

    def belongs(self, case: Case, space: Space) -> bool:
        return self.is_valid(case) and space.admits(case)

    def sizes(self, case: Case) -> dict[str, int]:
        """The size of each named dimension."""
        return {
            dimension: size
            for field in self.fields
            if field.shape
            for dimension, size in zip(field.shape, np.shape(case[field.name]), strict=True)
            if isinstance(dimension, str)
        }

    def arguments(self, case: Case, dtype: Dtype) -> dict[str, Any]:
        """What a subject is called with, in order, as fresh NumPy arrays."""
        cast = {field.name: field.cast(case[field.name], dtype) for field in self.fields}
        if self.layout:
            return dict(zip(self.layout.arguments, self.layout.pack(cast), strict=True))
        return cast

    def _fields_of(self, arguments: Sequence[Any]) -> Case:
        if len(arguments) != len(self.argument_names):
            raise ValueError(f"it has {len(arguments)} arguments")
        named = dict(zip(self.argument_names, map(_off_device, arguments), strict=True))
        return self.layout.unpack(**named) if self.layout else named

    def dtype_of(self, arguments: Sequence[Any]) -> Dtype:
        """The dtype of the main arrays among a call's arguments."""
        with self._blaming_the_case():
            fields = self._fields_of(arguments)
        main = (fields[f.name] for f in self.fields if f.type == "main" and not f.plain)
        name = next((str(array.dtype) for array in main if hasattr(array, "dtype")), None)
        return self.space(name).dtype

    def case_from(self, arguments: Sequence[Any], dtype: Dtype) -> Case:
        """The inverse of `arguments`, for a user's own data."""
        with self._blaming_the_case():
            given = self._fields_of(arguments)
            for field in self.fields:
                field.refuse_lossy(given[field.name])
            case = self.settle(given, dtype)
            sizes = self.sizes(case)
            for field in self.fields:
                shape = tuple(sizes[d] if isinstance(d, str) else d for d in field.shape)
                if field.type == "choice" and not field.is_valid(case[field.name]):
                    raise ValueError(f"{field.name} can be judged only at {field.simplest}")
                if np.shape(case[field.name]) != shape or not field.is_valid(case[field.name]):
                    raise ValueError(f"{field.name} has a wrong shape or an impossible value")
            if not self.precondition(case):
                raise ValueError("the arguments do not fit each other")
        return case

    def refuse_undeclared(self, arguments: Sequence[Any]) -> None:
        """For a call that someone else made: its answer may depend on what a case leaves out."""
        with self._blaming_the_case():
            given = self._fields_of(arguments)
        declared = {field.name for field in self.fields}
        for name in (option.name for option in self.options if option.name not in declared):
            if np.any(given.get(name, 0)):
                raise UsageError(f"The call has {name}: declare that option, or leave it out.")

    @contextmanager
    def _blaming_the_case(self) -> Iterator[None]:
        try:
            with np.errstate(invalid="raise"):
                yield
        except (ValueError, TypeError, LookupError, ArithmeticError) as error:
            raise UsageError(f"A given case does not fit {self.signature}: {error}.") from None


def _off_device(value: Any) -> Any:
    """Tensors as NumPy arrays of the same dtype, wherever they are nested."""
    if isinstance(value, dict):
        return {key: _off_device(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_off_device(item) for item in value]
    if hasattr(value, "detach"):
        return as_array(value).astype(DTYPES[str(value.dtype).removeprefix("torch.")].numpy)
    return value

"""The verifier's case builders as Hypothesis strategies, for use in your own tests."""

from collections.abc import Mapping, Sequence
from typing import Any

from hypothesis import strategies as st

from detspec import spec
from detspec.encoding import to_source
from detspec.spec.core.drawing import strategy

__all__ = ["Arguments", "arguments"]


class Arguments(dict[str, Any]):
    """A call's arguments by name, in order. Printing them loses no bit, unlike printing arrays."""

    def __repr__(self) -> str:
        return to_source(dict(self))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))


def arguments(
    operation: str,
    *,
    dtype: str | None = None,
    domain: Mapping[str, object] | None = None,
    options: Sequence[str] = (),
) -> st.SearchStrategy[Arguments]:
    """Small, hard, valid inputs of `operation`, as NumPy arrays. They shrink by their structure."""
    record = spec.operation(operation).with_options(options)
    space = record.space(dtype, domain)
    return (
        strategy(lambda source: record.settle(record.build(source, space), space.dtype))
        .filter(lambda case: record.belongs(case, space))
        .map(lambda case: Arguments(record.arguments(case, space.dtype)))
    )

"""Judging one answer, for tests that make their own calls."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from detspec import spec
from detspec.identification import Hypotheses
from detspec.spec.core.axes import Value
from detspec.spec.core.operation import Operation
from detspec.spec.core.verdicts import WELL_FORMED, Failure, Trial
from detspec.subjects import declared_conventions


def assert_correct(
    operation: str,
    arguments: Mapping[str, Any] | Sequence[Any],
    output: Any,
    *,
    like: str | None = None,
    conventions: Mapping[str, object] | None = None,
    options: Sequence[str] = (),
) -> None:
    """Raise AssertionError unless `output` is a legal answer to `arguments`.

    One answer cannot identify conventions, so on each axis that is not declared it may follow any
    legal value. Declare them to be strict. `options` names the further inputs that the call has.
    """
    __tracebackhide__ = True
    record = _record(operation, tuple(options))
    if isinstance(arguments, Mapping):
        arguments = [arguments[name] for name in record.argument_names if name in arguments]
    record.refuse_undeclared(arguments)
    dtype = record.dtype_of(arguments)
    case = record.case_from(arguments, dtype)
    declared = declared_conventions(record, like, conventions or {})
    failure: Failure | None
    try:
        read = record.returns.read(output, **record.returns.options(case))
    except (ValueError, TypeError) as error:
        failure = Failure(WELL_FORMED, f"The output cannot be read: {error}.")
    else:
        hypotheses = _allowed(operation, tuple(options), tuple(declared.items()))
        failure = hypotheses.failure(Trial(case, read, dtype))
    if failure:
        rule = failure.rule
        raise AssertionError(f"{record.rule_id(rule)}: {rule.statement}\n{failure.message}")


@cache
def _record(operation: str, options: tuple[str, ...]) -> Operation:
    return spec.operation(operation).with_options(options)


@cache
def _allowed(
    operation: str, options: tuple[str, ...], declared: tuple[tuple[str, Value], ...]
) -> Hypotheses:
    return Hypotheses.allowed(_record(operation, options), dict(declared))

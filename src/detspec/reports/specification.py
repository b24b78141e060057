"""An operation's record as text."""

from collections.abc import Iterator

from detspec.reports.text import Line
from detspec.spec.core.operation import Operation


def operation_lines(record: Operation) -> Iterator[Line]:
    yield record.signature, "bold"
    yield f"  {record.summary}\n  {record.formula}\n  Returns {record.returns.description}.", ""
    yield f"  Dtypes: {', '.join(record.dtypes)}", ""
    yield "\nRules", "bold"
    for rule in record.all_rules:
        yield f"  {record.rule_id(rule)}", "cyan"
        yield f"    {rule.statement}", ""
    if record.axes:
        yield "\nConventions (--convention AXIS=VALUE)", "bold"
    for axis in record.axes:
        yield f"  {axis.name}", "cyan"
        for value, meaning in axis.choices():
            yield f"    {value}: {meaning}", ""
    if record.options:
        yield "\nOptions (--option NAME)", "bold"
    for option in record.options:
        yield f"  {option.name}: {option.meaning}", ""
    yield "\nDomain (--domain KEY=VALUE)", "bold"
    for limit in record.limits:
        yield f"  {limit.key}={str(limit.default).lower()}: {limit.meaning}", ""

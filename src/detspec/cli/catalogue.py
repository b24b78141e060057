"""`detspec explain` and `detspec list`."""

import click


@click.command()
@click.argument("operation")
def explain(operation: str) -> None:
    """Show an operation's formula, rules, conventions and domain."""
    from detspec import spec
    from detspec.reports import specification, terminal

    terminal.show(specification.operation_lines(spec.operation(operation)))


@click.command("list")
def list_everything() -> None:
    """List the operations and the libraries with built-in subjects."""
    from detspec import spec
    from detspec.libraries import libraries
    from detspec.reports import terminal

    lines = []
    for family, records in spec.families().items():
        lines += [(family, "bold"), *((f"  {record.signature}", "") for record in records)]
    lines.append(("\nLibraries", "bold"))
    for library in libraries().values():
        operations = dict.fromkeys(adapter.operation for adapter in library.adapters)
        lines.append((f"  {library.name}: {', '.join(operations)}", ""))
    terminal.show(lines)


COMMANDS = (explain, list_everything)

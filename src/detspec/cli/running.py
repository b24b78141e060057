"""Verifying subjects one after another, for the commands that do."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import click

from detspec.cli.groups import option_group

if TYPE_CHECKING:
    from detspec.results import Result
    from detspec.search import Budget
    from detspec.subjects import Subject

_FILE = click.Path(exists=True, dir_okay=False)

seed_option = click.option("--seed", default=0, show_default=True, help="It fixes every case.")
examples_option = click.option(
    "--examples", default=1000, show_default=True, help="How many small cases."
)
case_options = option_group(
    seed_option,
    examples_option,
    click.option("--seconds", type=float, help="Search each subject this long instead."),
    click.option(
        "--cases", type=_FILE, help="Your own inputs instead: .npz, JSON lines or COCO results."
    ),
    click.option("--truth", type=_FILE, help="The COCO annotations that go with such results."),
)


def take_search_options(options: dict[str, Any]) -> dict[str, Any]:
    """Remove the `case_options` from a command's options."""
    return {name: options.pop(name) for name in ("seed", "examples", "seconds", "cases", "truth")}


def planned(
    subject: "Subject", cases: str | None, truth: str | None, **limits: Any
) -> "tuple[Subject, Budget]":
    """A subject that names no dtype gets that of the given cases. Raises UsageError."""
    from detspec.search import Budget
    from detspec.spec.core.errors import UsageError

    if truth and not cases:
        raise UsageError("--truth goes with --cases RESULTS.json.")
    if not cases:
        return subject, Budget(**limits)
    from detspec.own_data import with_own_cases

    subject, given = with_own_cases(subject, cases, truth)
    return subject, Budget(cases=given, **limits)


def verified(plans: "Iterable[tuple[Subject, Budget]]") -> "Iterator[Result]":
    """Ctrl-C ends them with what the current one had found."""
    from detspec.reports import terminal
    from detspec.verification import Interrupted, verify_subject

    try:
        for subject, budget in plans:
            with terminal.progress_bar(subject.name) as progress:
                result = verify_subject(subject, budget, progress)
            yield result
    except Interrupted as stop:
        yield stop.result

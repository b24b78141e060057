"""The planted faults: how many are found, and how small and how fast they are made."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from benchmarks.power.running import Plan, by_family, print_list, print_table, share
from detspec.search import Budget
from detspec.verification import verify_subject
from tests.planted import Planted, collect


@dataclass(frozen=True)
class Outcome:
    operation: str
    label: str
    success: bool
    amount: float
    """Calls, or seconds."""


def _detect(fault: Planted, seed: int) -> Outcome:
    """A search that stops at its first finding is a prefix of the default one."""
    result = verify_subject(fault.subject, Budget(seed, stop_at_first=True, shrink=False))
    return Outcome(fault.operation, f"{fault}, seed {seed}", result.status == "fail", result.calls)


def _shrink(fault: Planted, seed: int) -> Outcome:
    """The first failing case is shrunk, which is quicker and harder than to start from the
    smallest of a whole search. Only where that falls short is the whole search run."""
    first = _shrink_after(fault, Budget(seed, stop_at_first=True))
    return first if first.success else _shrink_after(fault, Budget(seed))


def _shrink_after(fault: Planted, budget: Budget) -> Outcome:
    """The time runs from the end of the search until the findings are described."""
    seconds, since = 0.0, None

    def watch(stage: str, done: float) -> None:
        nonlocal seconds, since
        now = time.process_time()
        seconds += now - (since or now)
        since = now if stage == "shrinking" else None

    result = verify_subject(fault.subject, budget, watch)
    watch("done", 1)
    smallest = any(map(fault.is_smallest, fault.expected_among(result.findings)))
    each = seconds / max(len(result.findings), 1)
    return Outcome(fault.operation, f"{fault}, seed {budget.seed}", smallest, each)


def report(outcomes: list[Outcome], header: list[str], digits: int, failures: str) -> None:
    rows = [
        [
            family,
            share(sum(one.success for one in own), len(own)),
            f"{statistics.median(one.amount for one in own):,.{digits}f}",
        ]
        for family, own in by_family(outcomes, lambda one: one.operation).items()
    ]
    print_table(["Family", *header], rows)
    print_list(failures, (one.label for one in outcomes if not one.success))


def each_seed(
    plan: Plan, measure: Callable[[Planted, int], Outcome], faults: list[Planted]
) -> list[Outcome]:
    print(f"{len(faults)} faults in {len({one.operation for one in faults})} operations, ", end="")
    print(f"{plan.seeds} seeds each.\n")
    return [*plan.run([partial(measure, f, seed) for f in faults for seed in range(plan.seeds)])]


def detection(plan: Plan) -> None:
    """The share of planted faults that the default budget finds."""
    outcomes = each_seed(plan, _detect, plan.chosen(collect("FAULTS")))
    report(outcomes, ["Found", "Median calls"], 0, "Missed")


def shrinking(plan: Plan) -> None:
    """The share of findings that reach the smallest size known."""
    faults = [fault for fault in plan.chosen(collect("FAULTS")) if fault.shrinks_to]
    outcomes = each_seed(plan, _shrink, faults)
    report(outcomes, ["Smallest known", "Median CPU seconds a finding"], 2, "Left larger")

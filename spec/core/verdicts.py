"""What a judge is given, and what it says."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from detspec.spec.core.bounded import Bounded, Interval
from detspec.spec.core.domain import Case
from detspec.spec.core.dtypes import FLOAT32, Array, Dtype

type Kind = Literal["violation", "precision", "deviation", "crash", "hang", "mutation"]


@dataclass(frozen=True)
class Rule:
    """Its id is `<operation>.<name>`."""

    name: str
    statement: str


# These four hold for every operation.
WELL_FORMED = Rule("output-is-well-formed", "The output has the documented structure and shape.")
NO_CRASH = Rule("accepts-valid-input", "A valid input raises no exception.")
NO_HANG = Rule("terminates", "A valid input gets an answer.")
NO_MUTATION = Rule("leaves-inputs-unchanged", "The caller's arrays are not overwritten.")


@dataclass(frozen=True)
class Trial:
    """A case, the subject's answer as `Returns.read` gave it, and the dtype to judge it by."""

    case: Case
    output: Any
    dtype: Dtype

    def no_finer_than(self, *outputs: Array) -> Dtype:
        """The dtype, or float32 where the subject answers a float64 input in float32."""
        single = any(output.dtype == np.float32 for output in outputs)
        return FLOAT32 if single and self.dtype.bits > FLOAT32.bits else self.dtype


@dataclass(frozen=True)
class Failure:
    rule: Rule
    message: str
    """What is wrong with this answer, with the numbers that show it."""
    check: str = ""
    """A Python expression over `actual` that is false now and true for every right answer."""
    helpers: tuple[Callable[..., Any], ...] = ()
    """Functions that `check` calls. Their source goes into the standalone test."""


@dataclass(frozen=True)
class Verdict:
    failure: Failure | None = None
    undecided: bool = False
    """Rounding left the right answer open, so passing proves little."""
    reached: frozenset[str] = frozenset()
    """Which of the operation's `hard_cases` this was."""


def judge_values(
    rule: Rule,
    actual: Array,
    expected: Bounded,
    name: Callable[..., str],
    *,
    legal: Interval | None = None,
    resolution: Any = 0.25,
    reached: frozenset[str] = frozenset(),
    source: str = "actual",
) -> Verdict:
    """Hold each element to `legal`, by default the interval of `expected`.

    `name` takes an element's indices and says what it is. An element whose interval is wider
    than `resolution` says little, and a case made mostly of those is undecided. `source` is how
    a standalone test gets at `actual`, where that is a part of the output.
    """
    legal = legal or expected.interval()
    wrong = np.argwhere(~legal.holds(actual))
    if len(wrong) == 0:
        vague = np.count_nonzero(~(legal.high - legal.low <= resolution))
        return Verdict(undecided=bool(2 * vague > actual.size), reached=reached)
    index = tuple(wrong[0].tolist())
    low, high = float(legal.low[index]), float(legal.high[index])
    digits = 17 if expected.dtype.bits > FLOAT32.bits else 9
    message = (
        f"{name(*index)} is {float(expected.value[index]):.{digits}g}, but the function returned "
    )
    message += f"{float(actual[index])!r}."
    if low < high:
        message += f" Anything from {low:.{digits}g} to {high:.{digits}g} would be accepted."
    element = f"float({source}{list(index) if index else ''})"
    return Verdict(Failure(rule, message, f"{low!r} <= {element} <= {high!r}"))


def tags(**conditions: Any) -> frozenset[str]:
    """The names whose condition holds, with spaces for underscores."""
    return frozenset(name.replace("_", " ") for name, holds in conditions.items() if holds)

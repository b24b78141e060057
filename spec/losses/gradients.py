"""What every loss shares: a call that also takes the gradient, and a judge of both.

The gradient is that of the output's sum, by the first argument. Standalone tests embed
`with_gradient` and `read_loss`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from detspec.spec.core.axes import Conventions
from detspec.spec.core.bounded import Bounded
from detspec.spec.core.domain import Case
from detspec.spec.core.dtypes import FLOATS, Array, Dtype
from detspec.spec.core.operation import Operation
from detspec.spec.core.outputs import Returns, read_array
from detspec.spec.core.verdicts import Failure, Rule, Trial, Verdict, judge_values

IS_DERIVATIVE = Rule(
    "gradient-is-the-derivative",
    "The gradient is the derivative of the loss, times the gradient that reaches the loss.",
)
IS_FINITE = Rule("gradient-is-finite", "Where the derivative is a number, the gradient is one.")

_GRADIENT = "a gradient"


def with_gradient(function: Callable[..., Any], forward: None, first: Any, *rest: Any) -> Any:
    """The function's value and, if autograd can follow it, its gradient by `first`."""
    if not (hasattr(first, "requires_grad_") and first.is_floating_point()):
        return function(first, *rest)
    leaf = first.detach().clone().requires_grad_()
    given = leaf.clone()  # a leaf could not be overwritten
    try:
        value = function(given, *rest)
    except RuntimeError as error:
        if "requires grad" not in str(error):
            raise
        return function(first, *rest)
    first.copy_(given.detach())  # so that the caller sees it, if it was
    if getattr(value, "grad_fn", None) is None:
        return value
    # Any weight but 1 exposes a backward pass that ignores it.
    value.backward(value.new_full(value.shape, 2))
    gradient = leaf.new_zeros(leaf.shape) if leaf.grad is None else leaf.grad / 2
    return {"value": value.detach(), "gradient": gradient}


def read_loss(output: Any, value: tuple[int, ...], gradient: tuple[int, ...]) -> dict[str, Array]:
    """A bare value, or a dict of "value" and perhaps "gradient", given the shape of each."""
    parts = output if isinstance(output, dict) else {"value": output}
    shapes = {"value": value, "gradient": gradient}
    if not {"value"} <= set(parts) <= set(shapes):
        raise ValueError(f"expected the keys 'value' and 'gradient', got {list(parts)}")
    return {name: read_array(part, shapes[name]) for name, part in parts.items()}


@dataclass(frozen=True)
class Expected:
    """Where the formula says nothing, such as at 0/0, the error is infinite."""

    value: Bounded
    gradient: Callable[[], Bounded]
    """Worked out only for a subject that has one."""
    reached: frozenset[str] = frozenset()
    unspecified: Any = False
    """Which values are open by the formula, and not by rounding."""


def widened(number: Bounded, floor: Any) -> Bounded:
    """With an error of at least `floor`: what another arrangement of the formula may lose."""
    error = np.maximum(number.error, floor)
    return Bounded(number.value, np.broadcast_to(error, number.value.shape), number.dtype)


def reshaped(number: Bounded, shape: tuple[int, ...]) -> Bounded:
    return Bounded(number.value.reshape(shape), number.error.reshape(shape), number.dtype)


def grand_total(terms: Bounded) -> Bounded:
    return reshaped(reshaped(terms, (-1,)).total(), ())


def _judge_part(rule: Rule, part: str, output: Any, right: Bounded, unspecified: Any) -> Verdict:
    def name(*index: int) -> str:
        return f"The {part}" + (f" at {list(index)}" if index else "")

    return judge_values(
        rule,
        output[part],
        right,
        name,
        legal=right.interval(floor=right.dtype.tiniest),
        resolution=np.where(unspecified, np.inf, np.maximum(abs(right.value), 1) / 2),
        source=f"actual[{part!r}]",
    )


def _judge_gradient(output: Any, right: Bounded) -> Verdict:
    lost = ~np.isfinite(output["gradient"]) & np.isfinite(right.interval().high)
    for index in np.argwhere(lost)[:1].tolist():
        message = f"The gradient at {index} is {float(right.value[tuple(index)]):.9g}, "
        message += f"but the function's is {float(output['gradient'][tuple(index)])}."
        return Verdict(Failure(IS_FINITE, message, f"np.isfinite(actual['gradient']{index})"))
    return _judge_part(IS_DERIVATIVE, "gradient", output, right, unspecified=False)


def loss_operation(
    *,
    rule: Rule,
    returns: str,
    shapes: Callable[[Case], tuple[tuple[int, ...], tuple[int, ...]]],
    expect: Callable[[Case, Dtype, Conventions], Expected],
    answer: Callable[[Case, Conventions], tuple[Any, Any]],
    hard_cases: tuple[str, ...],
    dtypes: tuple[str, ...] = FLOATS,
    **record: Any,
) -> Operation:
    """`shapes` and `answer` speak of the value, then of the gradient. `rule` is the value's."""
    parts = ("value", "gradient")

    def judge(trial: Trial, conventions: Conventions) -> Verdict:
        output = trial.output
        expected = expect(trial.case, trial.no_finer_than(*output.values()), conventions)
        value = _judge_part(rule, "value", output, expected.value, expected.unspecified)
        if value.failure or "gradient" not in output:
            return replace(value, reached=expected.reached)
        gradient = _judge_gradient(output, expected.gradient())
        reached = expected.reached | (set() if gradient.undecided else {_GRADIENT})
        return Verdict(gradient.failure, value.undecided and gradient.undecided, reached)

    return Operation(
        returns=Returns(
            returns, read_loss, lambda case: dict(zip(parts, shapes(case), strict=True))
        ),
        rules=(rule, IS_DERIVATIVE, IS_FINITE),
        judge=judge,
        answer=lambda case, conventions: dict(zip(parts, answer(case, conventions), strict=True)),
        hard_cases=(*hard_cases, _GRADIENT),
        dtypes=dtypes,
        driver=with_gradient,
        **record,
    )

"""What every loss shares: a call that also takes the gradient, and a judge of both.

The gradient is that of the output's sum, by the first argument. Standalone tests embed
`with_gradient` and `read_loss`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from detspec.reference.losses import reduced
from detspec.spec.core.axes import Conventions
from detspec.spec.core.bounded import Bounded
from detspec.spec.core.domain import Case
from detspec.spec.core.dtypes import FLOATS, Array, Dtype
from detspec.spec.core.fields import Field
from detspec.spec.core.operation import Operation, Option
from detspec.spec.core.options import keyword, without
from detspec.spec.core.outputs import Returns, read_array
from detspec.spec.core.verdicts import Failure, Rule, Trial, Verdict, judge_values

IS_DERIVATIVE = Rule(
    "gradient-is-the-derivative",
    "The gradient is the derivative of the loss, times the gradient that reaches the loss.",
)
IS_FINITE = Rule("gradient-is-finite", "Where the derivative is a number, the gradient is one.")

_GRADIENT = "a gradient"


def with_gradient(
    function: Callable[..., Any], forward: None, first: Any, *rest: Any, **keywords: Any
) -> Any:
    """The function's value and, if autograd can follow it, its gradient by `first`."""
    if not (hasattr(first, "requires_grad_") and first.is_floating_point()):
        return function(first, *rest, **keywords)
    leaf = first.detach().clone().requires_grad_()
    given = leaf.clone()  # a leaf could not be overwritten
    try:
        value = function(given, *rest, **keywords)
    except RuntimeError as error:
        if "requires grad" not in str(error):
            raise
        return function(first, *rest, **keywords)
    first.copy_(given.detach())  # so that the caller sees it, if it was
    if getattr(value, "grad_fn", None) is None:
        return value
    # Any weight but 1 exposes a backward pass that ignores it.
    value.backward(value.new_full(value.shape, 2))
    gradient = leaf.new_zeros(leaf.shape) if leaf.grad is None else leaf.grad / 2
    return {"value": value.detach(), "gradient": gradient}


def with_both_gradients(
    function: Callable[..., Any],
    forward: None,
    first: Any,
    second: Any,
    *rest: Any,
    **keywords: Any,
) -> Any:
    """As `with_gradient`, and with the "target_gradient" by `second`."""
    output = with_gradient(function, None, first, second, *rest, **keywords)
    if not isinstance(output, dict) or not hasattr(second, "grad"):
        return output
    other = with_gradient(lambda targets: function(first, targets, *rest, **keywords), None, second)
    return output | {
        "target_gradient": other["gradient"] if isinstance(other, dict) else 0 * second
    }


def read_loss(output: Any, value: tuple[int, ...], gradient: tuple[int, ...]) -> dict[str, Array]:
    """A bare value, or a dict of "value" and perhaps "gradient", given the shape of each."""
    parts = output if isinstance(output, dict) else {"value": output}
    shapes = {"value": value, "gradient": gradient, "target_gradient": gradient}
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


def _reduced(expected: Expected, reduction: str) -> Expected:
    if reduction == "none":
        return expected
    count = expected.value.value.size
    divisor = max(count, 1) if reduction == "mean" else 1
    # The mean of no losses is 0/0: NaN in torch, and 0 in torchvision.
    is_open = np.any(expected.unspecified) or (reduction == "mean" and count == 0)
    total = grand_total(expected.value)
    # A mean that fits the dtype may be taken through a sum that does not.
    overflows = np.isinf(total.interval().high)

    def gradient() -> Bounded:
        # The share that reaches each loss is rounded, and may be too small for the dtype.
        share = Bounded.exactly(1, total.dtype) / divisor
        return expected.gradient() * share

    value = widened(total / divisor, np.inf if overflows or (is_open and count == 0) else 0)
    return Expected(value, gradient, expected.reached, is_open)


REDUCTION = keyword(
    Field("reduction", type="choice", plain=True, simplest=("none", "sum", "mean")),
    'Whether the output is each loss ("none"), their "sum" or their "mean".',
    lambda source, space, case: source.choice(("none", "sum", "mean", "mean")),
)


def _by_targets_too(record: Operation) -> Operation:
    """For a loss that is symmetric in its first two arguments."""
    first, second = record.argument_names[:2]

    def swapped(case: Case) -> Case:
        return case | {first: case[second], second: case[first]}

    def judge(trial: Trial, conventions: Conventions) -> Verdict:
        verdict, output = record.judge(trial, conventions), trial.output
        if verdict.failure or "target_gradient" not in output:
            return verdict
        mirrored = {"value": output["value"], "gradient": output["target_gradient"]}
        failure = record.judge(
            Trial(swapped(trial.case), mirrored, trial.dtype), conventions
        ).failure
        if not failure:
            return verdict
        message = failure.message.replace("The gradient", f"The gradient by {second}", 1)
        check = failure.check.replace("'gradient'", "'target_gradient'")
        return Verdict(replace(failure, message=message, check=check))

    def answer(case: Case, conventions: Conventions) -> Any:
        by_targets = record.answer(swapped(case), conventions)["gradient"]
        return record.answer(case, conventions) | {"target_gradient": by_targets}

    return replace(record, judge=judge, answer=answer, driver=with_both_gradients)


TARGET_GRADIENT = Option(
    "target_gradient",
    "No argument: the gradient also flows to the targets, and is judged there too.",
    _by_targets_too,
)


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
    expect_both: Callable[[Case, Dtype, Conventions], Expected] | None = None,
    dtypes: tuple[str, ...] = FLOATS,
    **record: Any,
) -> Operation:
    """`shapes` and `answer` speak of the value, then of the gradient. `rule` is the value's.

    `expect_both` is for a subject with a gradient, where one pass gives the value too.
    """
    parts = ("value", "gradient")

    def reduction(case: Case) -> str:
        return str(case.get(REDUCTION.name, "none"))

    def shape_of_each(case: Case) -> dict[str, tuple[int, ...]]:
        value, gradient = shapes(case)
        return {"value": value if reduction(case) == "none" else (), "gradient": gradient}

    def right(case: Case, conventions: Conventions) -> dict[str, Any]:
        each = answer(without(case, REDUCTION.name), conventions)
        return dict(zip(parts, reduced(*each, reduction(case)), strict=True))

    def judge(trial: Trial, conventions: Conventions) -> Verdict:
        output = trial.output
        work_out = expect_both if expect_both and "gradient" in output else expect
        expected = work_out(trial.case, trial.no_finer_than(*output.values()), conventions)
        expected = _reduced(expected, reduction(trial.case))
        value = _judge_part(rule, "value", output, expected.value, expected.unspecified)
        if value.failure or "gradient" not in output:
            return replace(value, reached=expected.reached)
        gradient = _judge_gradient(output, expected.gradient())
        reached = expected.reached | (set() if gradient.undecided else {_GRADIENT})
        return Verdict(gradient.failure, value.undecided and gradient.undecided, reached)

    return Operation(
        returns=Returns(returns, read_loss, shape_of_each),
        rules=(rule, IS_DERIVATIVE, IS_FINITE),
        judge=judge,
        answer=right,
        hard_cases=(*hard_cases, _GRADIENT),
        dtypes=dtypes,
        driver=with_gradient,
        **record,
    )

"""Races of one of our functions against its equivalent in torch or torchvision."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch

from benchmarks.timing import Entry, Race, on
from detspec.encoding import arrays_in, map_arrays

Function = Callable[..., Any]


def normal(*shape: int) -> Any:
    return np.random.default_rng(sum(shape)).standard_normal(shape, np.float32)


def integers(low: int, high: int, *shape: int) -> Any:
    return np.random.default_rng(0).integers(low, high, shape)


def close(actual: Any, expected: Any) -> bool:
    """Sums in another order round differently. The verifier, not a race, is the strict judge."""
    slack = 1e-4 * abs(expected).max(initial=0)
    return actual.shape == expected.shape and np.allclose(actual, expected, 0, slack)


def _flat(output: Any) -> Any:
    parts = [torch.as_tensor(part).flatten() for part in arrays_in(output)]
    return parts[0] if len(parts) == 1 else torch.cat(parts)


def _call(function: Function, device: str, passes: str, *arguments: Any) -> Callable[[], Any]:
    first, *rest = map_arrays(lambda array: on(device, array)[0], list(arguments))
    if passes == "forward":
        return partial(function, first, *rest)
    leaves = [leaf.requires_grad_() for leaf in arrays_in(first)]
    output = function(first, *rest)
    gradient = torch.linspace(0, 1, output.numel()).view(output.shape).to(output)
    if passes == "backward":
        return partial(torch.autograd.grad, output, leaves, gradient, retain_graph=True)
    return lambda: torch.autograd.grad(function(first, *rest), leaves, gradient)


def duel(
    ours: Function,
    theirs: Function | None,
    arguments: Callable[[], Sequence[Any]],
    *,
    passes: str = "forward",
    peer: str = "torchvision",
    must_reach: tuple[float | None, float | None] = (None, None),
    agree: Callable[[Any, Any], bool] = close,
    others: Callable[[], Sequence[Entry]] = tuple,
) -> Callable[[str], Race]:
    """`passes` is "forward", "backward" or "both", with the gradient by the first argument.

    `must_reach` is for the CPU, then for a GPU, where a race that has one is also run against
    `torch.compile`. `others` are further entries on the CPU.
    """

    def race(device: str) -> Race:
        functions = {"detspec": ours, peer: theirs}
        ratio = must_reach[device != "cpu"]
        if ratio and device != "cpu":
            functions[f"{peer}, compiled"] = torch.compile(theirs)
        entries = [
            Entry(name, partial(_call, function, device, passes), _flat)
            for name, function in functions.items()
            if function
        ]
        # cuDNN would round float32 to 10 bits.
        torch.backends.cudnn.allow_tf32 = False
        return Race(
            [arguments()],
            [*entries, *(others() if device == "cpu" else ())],
            lambda *given: _flat(_call(theirs or ours, device, passes, *given)()),
            agree,
            ratio,
        )

    return race

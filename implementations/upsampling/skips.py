"""At which input sizes an encoder and a decoder stop lining up.

FCN adds its skips and U-Net concatenates them. Either way, a decoder stage must give back the
size that its encoder stage was given.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import torch

from detspec.implementations.upsampling.sizes import TooSmallError, check_integers

__all__ = ["SkipReport", "check_skips", "size_through"]

type Stage = Callable[[int], int]
"""The side of a stage's output, from the side of its input."""

_MOST_SHOWN = 6


@dataclass(frozen=True)
class SkipReport:
    """Print it for a summary."""

    fitting: Sequence[int]
    problems: Mapping[int, str]
    """For each of the other sizes, the first thing that goes wrong."""

    def at_least(self, size: int) -> int:
        """The size to pad an input to: the next one checked that lines up."""
        if not (larger := [one for one in self.fitting if one >= size]):
            raise ValueError(f"size must not exceed every fitting size checked, as {size} does")
        return larger[0]

    def __str__(self) -> str:
        count = len(self.fitting) + len(self.problems)
        if not self.problems:
            return f"The skips line up at all {count} sizes checked."
        text = f"The skips line up at {len(self.fitting)} of {count} sizes checked"
        text += f": {_listed(self.fitting)}." if self.fitting else "."
        size = max(self.problems)
        return f"{text} At {size}, {self.problems[size]}."


def _listed(sizes: Sequence[int]) -> str:
    """Regular steps as one phrase, and otherwise the first few runs."""
    steps = {b - a for a, b in pairwise(sizes)}
    if len(steps) == 1 and len(sizes) > 2:
        return f"{sizes[0]} to {sizes[-1]} in steps of {steps.pop()}"
    fitting = set(sizes)
    starts = [size for size in sizes if size - 1 not in fitting]
    ends = [size for size in sizes if size + 1 not in fitting]
    runs = [f"{a}" if a == b else f"{a} to {b}" for a, b in zip(starts, ends, strict=True)]
    return ", ".join(runs[:_MOST_SHOWN] + ["..."] * (len(runs) > _MOST_SHOWN))


def _problem(encoder: Sequence[Stage], decoder: Sequence[Stage], size: int) -> str | None:
    skips = []
    try:
        for stage in encoder:
            skips.append(size)
            if (size := stage(size)) < 1:
                return f"encoder[{len(skips) - 1}] leaves no cell"
        for index, stage in enumerate(decoder):
            size, skip = stage(size), skips.pop()
            if size != skip:
                return f"decoder[{index}] gives {size}, but encoder[{len(skips)}] was given {skip}"
    except TooSmallError as error:
        return f"a stage has no output: {error}"
    return None


def check_skips(
    encoder: Sequence[Stage], decoder: Sequence[Stage], sizes: Iterable[int] = range(1, 1025)
) -> SkipReport:
    """Follow each of `sizes` down the encoder and back up the decoder.

    A stage is a function of the side, such as `partial(conv_size, kernel=3, stride=2, padding=1)`,
    `lambda side: 2 * side` or `size_through(module, channels)`. Both lists are in the order in
    which they run, so `decoder[0]` undoes `encoder[-1]`. A decoder may stop early, as FCN's does.
    """
    if not 0 < len(decoder) <= len(encoder):
        raise ValueError(f"decoder must have from 1 to {len(encoder)} stages, not {len(decoder)}")
    for name, stages in (("encoder", encoder), ("decoder", decoder)):
        if any(isinstance(stage, torch.nn.Module) for stage in stages):
            raise TypeError(f"{name} holds a module: wrap it as size_through(module, channels)")
    problems = {}
    for size in sorted(sizes):
        check_integers(sizes=size)
        problems[size] = _problem(encoder, decoder, size)
    if not problems:
        raise ValueError("sizes must not be empty")
    return SkipReport(
        [size for size, problem in problems.items() if not problem],
        {size: problem for size, problem in problems.items() if problem},
    )


def size_through(module: torch.nn.Module, channels: int) -> Stage:
    """The stage that `module` is, found by running it on square maps that hold no data.

    Its weights and statistics are left alone. It must accept a side of 1024.
    """
    check_integers(channels=channels)
    named = dict((*module.named_parameters(), *module.named_buffers()))
    hollow = {name: tensor.detach().to("meta") for name, tensor in named.items()}
    dtype = next((tensor.dtype for tensor in module.parameters()), torch.float32)

    def run(size: int) -> int:
        # Two images, since batch normalisation refuses a single value for each channel.
        maps = torch.empty(2, channels, size, size, device="meta", dtype=dtype)
        return int(torch.func.functional_call(module, hollow, maps).shape[-1])

    @cache
    def stage(size: int) -> int:
        try:
            return run(size)
        except (RuntimeError, ValueError) as error:
            raise TooSmallError(str(error).partition("\n")[0]) from None

    run(1024)  # so that wrong channels are an error, and not a problem at every size
    return stage

"""A convolution's kernel, stride, padding and dilation, along one axis or two."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from detspec.reference import upsampling as reference
from detspec.spec.core.domain import Case, Limit, Space
from detspec.spec.core.source import Source

LEAST = {"size": 1, "kernel": 1, "stride": 1, "padding": 0, "output_padding": 0, "dilation": 1}


class Geometry(NamedTuple):
    size: int
    kernel: int
    stride: int = 1
    padding: int = 0
    output_padding: int = 0
    dilation: int = 1

    @property
    def span(self) -> int:
        return reference.span(self.kernel, self.dilation)

    @property
    def convolves(self) -> bool:
        return self.size + 2 * self.padding >= self.span

    @property
    def transposes(self) -> bool:
        unambiguous = self.output_padding < max(self.stride, self.dilation)
        return unambiguous and reference.conv_transpose_size(*self) >= 1

    def within(self, space: Space) -> "Geometry":
        """The nearest that the domain allows."""
        bounds = (space.bounds.get(f"max_{name}", 0) for name in self._fields)
        cut = Geometry(*map(min, self, bounds))
        wide = space.bounds.get("output_padding_past_stride")
        most = max(cut.stride, cut.dilation if wide else 1) - 1
        return cut._replace(output_padding=min(cut.output_padding, most))


def draw(source: Source, space: Space, size: int, *, transposed: bool) -> Geometry:
    kernel, stride = source.integer(1, 5), source.choice((1, 2, 2, 3, 4))
    dilation = source.choice((1, 1, 2, 3))
    drawn = Geometry(size, kernel, stride, source.below(4), source.below(4), dilation).within(space)
    if transposed:
        uncut = reference.conv_transpose_size(*drawn._replace(padding=0))
        return drawn._replace(padding=min(drawn.padding, (uncut - 1) // 2))
    return drawn._replace(size=max(drawn.size, drawn.span - 2 * drawn.padding))


def limits(
    of: Callable[[Case], Sequence[Geometry]], *, size: int, transposed: bool
) -> tuple[Limit, ...]:
    """`of` gives a case's geometry along each of its axes."""

    def most(name: str, default: int, *narrower: int) -> Limit:
        def measure(case: Case) -> Any:
            return np.max([getattr(axis, name) for axis in of(case)])

        meaning = f"the largest {name.replace('_', ' ')}"
        return Limit(f"max_{name}", default, meaning, measure, narrower)

    shared = (
        most("size", size),
        most("kernel", 16),
        most("stride", 8, 1),
        most("padding", 8, 0),
        most("dilation", 4, 1),
    )
    past_stride = Limit(
        "output_padding_past_stride",
        False,
        "whether output_padding may reach the stride, as torch allows below the dilation",
        lambda case: any(axis.output_padding >= axis.stride for axis in of(case)),
        narrower=(False,),
    )
    return (*shared, most("output_padding", 7, 0), past_stride) if transposed else shared


def largest(space: Space) -> Geometry:
    return Geometry(*(space.bounds.get(f"max_{name}", 0) for name in LEAST)).within(space)

"""The sizes that a convolution and its transpose give, along one axis."""

from collections.abc import Callable, Iterator

from detspec.reference import upsampling as reference
from detspec.spec.core.axes import Conventions
from detspec.spec.core.domain import Case, Space
from detspec.spec.core.fields import integer
from detspec.spec.core.operation import Operation
from detspec.spec.core.outputs import array_of
from detspec.spec.core.source import RandomSource, Source
from detspec.spec.core.verdicts import Failure, Rule, Trial, Verdict, tags
from detspec.spec.upsampling import geometry
from detspec.spec.upsampling.geometry import Geometry

FOLLOWS_THE_FORMULA = Rule("follows-the-size-formula", "The result is the formula's integer.")


def _operation(function: Callable[..., int], summary: str, formula: str) -> Operation:
    transposed = function is reference.conv_transpose_size
    names = [name for name in geometry.LEAST if transposed or name != "output_padding"]

    def judge(trial: Trial, conventions: Conventions) -> Verdict:
        expected, axis = function(**trial.case), Geometry(**trial.case)
        if trial.output != expected:
            message = f"{formula} gives {expected}, but the function returned {trial.output:g}."
            return Verdict(Failure(FOLLOWS_THE_FORMULA, message, f"actual == {expected}"))
        spare = reference.restoring_output_padding(*axis[:4], axis.dilation)
        return Verdict(
            reached=tags(
                a_dilated_kernel=axis.span > axis.kernel,
                cells_left_over=axis.output_padding if transposed else spare,
            )
        )

    def probes(space: Space) -> Iterator[Case]:
        for axis in (Geometry(7, 4, 3, 1), Geometry(11, 5, 4, 1, 3, 2), Geometry(2, 2, 2)):
            yield axis.within(space)._asdict()

    def build(source: Source, space: Space) -> Case:
        size = source.integer(1, source.choice((8, 64, space["max_size"])))
        return geometry.draw(source, space, size, transposed=transposed)._asdict()

    def build_large(source: RandomSource, space: Space) -> Iterator[Case]:
        largest = geometry.largest(space)
        for less in range(largest.stride):
            yield largest._replace(size=largest.size - less)._asdict()

    return Operation(
        name=function.__name__,
        summary=summary,
        formula=formula,
        fields=tuple(integer(name, geometry.LEAST[name]) for name in names),
        precondition=lambda case: (
            Geometry(**case).transposes if transposed else Geometry(**case).convolves
        ),
        dtypes=("int64",),
        returns=array_of("an integer", lambda case: ()),
        rules=(FOLLOWS_THE_FORMULA,),
        limits=geometry.limits(lambda case: [Geometry(**case)], size=4096, transposed=transposed),
        probes=probes,
        build=build,
        build_large=build_large,
        judge=judge,
        answer=lambda case, conventions: function(**case),
        hard_cases=("a dilated kernel", "cells left over"),
    )


OPERATIONS = (
    _operation(
        reference.conv_size,
        "The side of a convolution's output.",
        "floor((size + 2 padding - dilation (kernel - 1) - 1) / stride) + 1",
    ),
    _operation(
        reference.conv_transpose_size,
        "The side of a transposed convolution's output.",
        "stride (size - 1) + dilation (kernel - 1) + 1 - 2 padding + output_padding",
    ),
    _operation(
        reference.restoring_output_padding,
        "The output_padding with which a convolution's transpose restores its input's size.",
        "(size + 2 padding - dilation (kernel - 1) - 1) mod stride",
    ),
)

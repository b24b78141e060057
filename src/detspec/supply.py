"""The cases of one operation in one dtype and domain. A seed fixes them all."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from detspec.spec.core.domain import Case, Space
from detspec.spec.core.errors import UsageError
from detspec.spec.core.operation import Operation
from detspec.spec.core.siblings import sibling
from detspec.spec.core.source import RandomSource
from detspec.spec.core.trimming import at_boundaries

_MOST_STRAYS_IN_A_ROW = 1000
_BUILT_FOR_A_SIBLING = 2


@dataclass(frozen=True)
class Supply:
    record: Operation
    space: Space
    seed: int

    def probes(self) -> Iterator[Case]:
        return self._inside(self.record.probes(self.space))

    def large(self) -> Iterator[Case]:
        large = [*self._inside(self.record.build_large(self._source("large"), self.space))]
        yield from large
        yield from at_boundaries(self.record, self.space, large)

    def small(self) -> Iterator[tuple[Case, Sequence[int] | None]]:
        """Cases without end, each with the choices that built it. A sibling has none."""
        source, earlier = self._source("siblings"), None
        for number, (case, tape) in enumerate(self._built(), start=1):
            yield case, tape
            if earlier and number % _BUILT_FOR_A_SIBLING == 0:
                changed = sibling(self.record, source, self.space.dtype, case, earlier)
                yield from zip(self._inside([changed]), itertools.repeat(None))
            earlier = case

    def _built(self) -> Iterator[tuple[Case, Sequence[int]]]:
        strays = 0
        for number in itertools.count():
            source = self._source(number)
            strays += 1
            for case in self._inside([self.record.build(source, self.space)]):
                strays = 0
                yield case, source.tape
            if strays == _MOST_STRAYS_IN_A_ROW:
                raise UsageError("The domain is too narrow: no case can be built inside it.")

    def _source(self, lane: object) -> RandomSource:
        return RandomSource(f"{self.seed} {self.record.name} {self.space.dtype.name} {lane}")

    def _inside(self, built: Iterable[Case]) -> Iterator[Case]:
        settled = (self.record.settle(case, self.space.dtype) for case in built)
        return (case for case in settled if self.record.belongs(case, self.space))

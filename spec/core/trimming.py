"""Large cases, cut down to the sizes at which implementations change algorithm or misread a shape.

A builder has to reach only the large end of each dimension. The sizes below it come from here.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from detspec.spec.core.domain import Case, Space
from detspec.spec.core.operation import Operation

# A count that equals the length of a row, such as 4 + 1 + 1, can be taken for that row.
_ROW_LENGTHS = (4, 5, 6, 7)
_BLOCKS = (8, 16, 32, 64, 128, 256, 1000, 1024)
BOUNDARIES = (*_ROW_LENGTHS, *(block + past for block in _BLOCKS for past in (0, 1)))
_FEW = 3


def at_boundaries(record: Operation, space: Space, large: Sequence[Case]) -> Iterator[Case]:
    """A case for each boundary and each dimension that none of `large` has at that size."""
    sizes = [record.sizes(case) for case in large]
    for dimension in sizes[0] if sizes else ():
        counts = [own[dimension] for own in sizes]
        for wanted in (size for size in BOUNDARIES if size not in counts):
            longer = [(count, index) for index, count in enumerate(counts) if count > wanted]
            if longer:
                built = _cuts(record, space, large[min(longer)[1]], dimension, wanted)
                cuts = (record.settle(cut, space.dtype) for cut in built)
                yield from next(([cut] for cut in cuts if record.belongs(cut, space)), ())


def _cuts(
    record: Operation, space: Space, case: Case, dimension: str, wanted: int
) -> Iterator[Case]:
    """The cheapest first. Labels and equal sides tie dimensions together, so some are invalid."""
    sizes = record.sizes(case)
    few = {name: max(_FEW, space.bounds.get(f"min_{name}", 0)) for name in sizes}
    alike = {name: wanted for name, size in sizes.items() if size == sizes[dimension]}
    for kept in (few | {dimension: wanted}, few | alike, {dimension: wanted}):
        cut = _cut(record, case, kept)
        yield cut
        for classes in (wanted, _FEW):
            labels = (field.name for field in record.fields if field.role == "labels")
            yield cut | {name: np.fmod(cut[name], classes) for name in labels}


def _cut(record: Operation, case: Case, kept: Mapping[str, int]) -> Case:
    return case | {
        field.name: np.asarray(case[field.name])[*(slice(kept.get(str(n))) for n in field.shape)]
        for field in record.fields
        if any(size in kept for size in field.shape)
    }

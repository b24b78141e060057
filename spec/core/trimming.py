"""Large cases, cut down to the sizes at which implementations change algorithm or misread a shape.

A builder has to reach only the large end of each dimension. The sizes below it come from here.
"""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from detspec.spec.core.domain import Case, Space
from detspec.spec.core.operation import Operation

# A count that equals the length of a row, such as 4 + 1 + 1, can be taken for that row.
_ROW_LENGTHS = (4, 5, 6, 7)
_BLOCKS = (8, 16, 32, 64, 128, 256, 1000, 1024)
BOUNDARIES = (*_ROW_LENGTHS, *(block + past for block in _BLOCKS for past in (0, 1)))
# The other dimensions stay as long as is cheap: a sparse case hides a lost entry among zeros.
_OTHER_SIZES = (128, 32, 8, 3)
_MOST_NUMBERS = _MOST_PAIRS = 6000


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
    """Labels and equal sides tie dimensions together, so some of these are invalid."""
    sizes = record.sizes(case)
    for most in _OTHER_SIZES:
        ends = {
            name: slice(-max(most, space.bounds.get(f"min_{name}", 0)), None) for name in sizes
        } | {dimension: slice(wanted)}
        if _is_cheap(record, _cut(record, case, ends)):
            break
    alike = {name: slice(wanted) for name, size in sizes.items() if size == sizes[dimension]}
    labels = [field.name for field in record.fields if field.role == "labels"]
    for kept in (ends, ends | alike, {dimension: slice(wanted)}):
        yield (cut := _cut(record, case, kept))
        yield from (cut | {name: np.fmod(cut[name], n) for name in labels} for n in (wanted, most))


def _is_cheap(record: Operation, case: Case) -> bool:
    pairs = math.prod(sorted(record.sizes(case).values())[-2:])
    return pairs <= _MOST_PAIRS and sum(map(np.size, case.values())) <= _MOST_NUMBERS


def _cut(record: Operation, case: Case, kept: Mapping[str, slice]) -> Case:
    return case | {
        field.name: np.asarray(case[field.name])[
            *(kept.get(str(n), slice(None)) for n in field.shape)
        ]
        for field in record.fields
        if any(size in kept for size in field.shape)
    }

"""Cases for decoders of a grid. Every number differs, so that any mix-up of axes shows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from detspec.spec.core.domain import Case, Limit, Space, count_limits
from detspec.spec.core.dtypes import Array
from detspec.spec.core.fields import Field
from detspec.spec.core.source import RandomSource, Source

_MOST = {"images": 8, "anchors": 5, "bins": 17, "classes": 91, "rows": 80, "columns": 80}
_ORDINARY = {"images": 2, "anchors": 3, "bins": 16, "classes": 6, "rows": 4, "columns": 7}
_SMALL = {
    "images": (1, 1, 2),
    "anchors": (1, 2, 3),
    "bins": (1, 2, 4, 16),
    "classes": (1, 2, 3),
    "rows": (1, 2),
    "columns": (1, 2, 3),
}
_WITH_OBJECTNESS = 5
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Grids:
    arrays: Sequence[Field]
    """The network's outputs: logits, unless the field is bounded."""
    settings: Callable[[Source, Mapping[str, int]], Case]
    """Builds the other fields, given the size of each dimension."""

    @property
    def _dimensions(self) -> dict[str, tuple[str, int]]:
        """For each, a field that has it and its position there."""
        return {
            name: (field.name, axis)
            for field in self.arrays
            for axis, name in enumerate(field.shape)
            if isinstance(name, str)
        }

    @property
    def _logits(self) -> list[str]:
        return [field.name for field in self.arrays if field.most == np.inf]

    def limits(self) -> Iterator[Limit]:
        def counter(field: str, axis: int) -> Callable[[Case], list[int]]:
            return lambda case: [case[field].shape[axis]]

        def largest(case: Case) -> float:
            return float(max(abs(case[name]).max() for name in self._logits))

        for name, place in self._dimensions.items():
            yield from count_limits(name, counter(*place), 1, _MOST[name], narrower=(1,))
        if self._logits:
            yield Limit("max_logit", 120.0, "the largest |logit|", largest, (16,))

    def _case(
        self,
        source: Source,
        space: Space,
        wanted: Mapping[str, int],
        shares: Callable[[int], Array],
    ) -> Case:
        """`shares` gives that many numbers from 0 to 1."""
        sizes = {name: space.count(name, wanted[name]) for name in self._dimensions}
        case = self.settings(source, sizes)
        for field in self.arrays:
            shape = [sizes[size] if isinstance(size, str) else size for size in field.shape]
            values = shares(int(np.prod(shape))).reshape(shape)
            logits = field.name in self._logits
            case[field.name] = (2 * values - 1) * min(3, space["max_logit"]) if logits else values
        return case

    def probes(self, space: Space) -> Iterator[Case]:
        def probe(**sizes: int) -> Case:
            return self._case(RandomSource("probe"), space, _ORDINARY | sizes, _spread(0))

        yield probe()
        if self.arrays[0].shape[-1] != _WITH_OBJECTNESS:
            return
        # Trivial scores, then trivial boxes: a fault in one must not hide the other's conventions.
        certain = probe(classes=1)
        sure = min(30, space["max_logit"]) if self._logits else 1
        certain["boxes"][..., -1], certain["classes"][:] = sure, sure
        yield certain
        neutral = probe(anchors=1, rows=1, columns=1)
        neutral["boxes"][..., :-1] = 0
        yield neutral

    def build(self, source: Source, space: Space) -> Case:
        wanted = {name: source.choice(_SMALL[name]) for name in self._dimensions}
        if space.dtype.is_coarse and "bins" in wanted and not source.chance(0.2):
            wanted["bins"] = min(wanted["bins"], 3)  # each adds to the rounding of their mean
        case = self._case(source, space, wanted, _spread(source.below(16) / 16))

        def extreme(source: Source) -> None:
            name = source.choice(self.arrays).name
            value = source.choice((0.0, 1.0))
            if name in self._logits:
                most = space["max_logit"]
                value = source.choice((1, -1)) * min(source.choice((0, 5, 12, 17, most)), most)
            case[name].flat[source.below(case[name].size)] = value

        source.several(extreme, 0, 4, more=0.6)
        return case

    def build_large(self, source: RandomSource, space: Space) -> Iterator[Case]:
        few = dict.fromkeys(_ORDINARY, 2)
        for names in (("rows", "columns"), ("images", "anchors", "bins", "classes")):
            wanted = few | {name: space.bounds.get(f"max_{name}", 1) for name in names}
            yield self._case(source, space, wanted, source.bulk().random)
        real = _ORDINARY | {"classes": 80, "rows": 13, "columns": 20}
        yield self._case(source, space, real, source.bulk().random)


def _spread(start: float) -> Callable[[int], Array]:
    return lambda count: (start + _GOLDEN * np.arange(1, count + 1) ** 1.5) % 1

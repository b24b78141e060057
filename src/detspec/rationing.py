"""Going on with a subject that hangs or runs out of memory, without waiting for it each time."""

from dataclasses import dataclass, field

from detspec.calling import Reply
from detspec.faults import ran_out

_MOST_DEAR_REPLIES = 16


@dataclass
class Rationing:
    """A case's size is how many numbers it holds."""

    hurried: bool = False
    """Time or memory has run out once, so calls get less of it."""
    _dear_sizes: list[int] = field(default_factory=list)
    _cheap_sizes: set[int] = field(default_factory=set)

    def note(self, size: int, reply: Reply) -> None:
        self.hurried |= ran_out(reply)
        if reply.dear:
            self._dear_sizes.append(size)
        else:
            self._cheap_sizes.add(size)

    def is_likely_dear(self, size: int) -> bool:
        if not self._dear_sizes or size in self._cheap_sizes:
            return False
        beyond = [own for own in self._dear_sizes if own > max(self._cheap_sizes, default=own)]
        return size in self._dear_sizes or (len(beyond) > 1 and size >= min(beyond))

    @property
    def is_spent(self) -> bool:
        return len(self._dear_sizes) >= _MOST_DEAR_REPLIES

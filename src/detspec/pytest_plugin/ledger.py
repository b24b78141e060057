"""Who searches which shard, and what came of it.

There is one ledger, in the controller. xdist workers reach it through a channel of their own, so
they need no file system in common.
"""

import threading
from dataclasses import dataclass, field
from typing import Any

type Key = tuple[str, ...]
"""The operation and the name of a subject, then whatever tells its searches apart."""

_DIED = "A worker died during the search."


@dataclass
class Entry:
    seed: int
    shards: int
    owners: list[str] = field(default_factory=list)
    """The worker of each shard that has been claimed."""
    ends: dict[int, dict[str, Any]] = field(default_factory=dict)
    """For each shard that is over, its JSON result or only an `error`."""

    def in_order(self) -> list[dict[str, Any]]:
        unfinished = {"error": "The run ended before every shard of the search did."}
        return [self.ends.get(shard, unfinished) for shard in range(self.shards)]


class Ledger:
    def __init__(self) -> None:
        self.entries: dict[Key, Entry] = {}
        self._lock = threading.Lock()  # each worker's requests arrive in a thread

    def claim(self, key: Key, seed: int, shards: int, worker: str) -> int | None:
        """A shard that nobody has begun, if one is left."""
        with self._lock:
            owners = self.entries.setdefault(key, Entry(seed, shards)).owners
            if len(owners) == shards:
                return None
            owners.append(worker)
            return len(owners) - 1

    def finish(self, key: Key, shard: int, end: dict[str, Any]) -> None:
        self.entries[key].ends[shard] = end

    def ends(self, key: Key) -> list[dict[str, Any]] | None:
        """None while some shard is being searched."""
        entry = self.entries[key]
        return entry.in_order() if len(entry.ends) == entry.shards else None

    def write_off(self, worker: str) -> None:
        """End the shards of a worker that is gone, so that nobody waits for them."""
        with self._lock:
            for entry in self.entries.values():
                for shard, owner in enumerate(entry.owners):
                    if owner == worker:
                        entry.ends.setdefault(shard, {"error": _DIED})

    def serve(self, request: tuple[str, tuple[Any, ...], Any]) -> None:
        method, arguments, reply = request
        reply.send(getattr(self, method)(*arguments))


class RemoteLedger:
    """A worker's handle on the controller's ledger."""

    def __init__(self, channel: Any) -> None:
        self._channel = channel

    def __getattr__(self, method: str) -> Any:
        def ask(*arguments: Any) -> Any:
            # On a channel of its own, the reply to an interrupted request misleads no later one.
            reply = self._channel.gateway.newchannel()
            self._channel.send((method, arguments, reply))
            return reply.receive()

        return ask

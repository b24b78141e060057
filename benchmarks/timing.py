"""Races entries against each other: interleaved, on rotating inputs, with their results compared.

On one CPU thread the clock is the process's CPU time. On several threads or a GPU it is wall time,
launches and synchronisation included. A figure is the minimum over the rounds of the mean over
the inputs.
"""

import argparse
import importlib.util
import json
import platform
import time
from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from benchmarks.memory import peak_mebibytes, pin_allocator

_ROUNDS = 25
_FEWEST_ROUNDS = 3
_SHORTEST_ROUND = 0.001  # seconds
_OURS, _COMPILED = "detspec", ", compiled"
# A race with no `must_reach` is lost by trailing the fastest peer by more than both.
_SLACK_RATIO, _SLACK_MS = 1.1, 0.02
_COLUMNS = "Workload", "Entry", "ms", "Fastest peer", "ms", "Ratio", "Must reach", "MiB", "Peer MiB"


class Entry(NamedTuple):
    name: str
    """Ours start with "detspec". A peer that ends in ", compiled" is listed, but sets no ratio."""
    prepare: Callable[..., Callable[[], Any]]
    """From a workload's arrays to the timed call. Converting formats is thus not timed."""
    read: Callable[[Any], Any] = lambda output: output
    """From the call's output to an array that is comparable with the expected one."""


class Race(NamedTuple):
    inputs: Sequence[Sequence[Any]]
    entries: Sequence[Entry]
    expected: Callable[..., Any]
    agree: Callable[[Any, Any], bool] = np.array_equal
    must_reach: float | None = None
    """The ratio to the fastest peer that each entry of ours has to reach."""


Races = Mapping[str, Callable[[str], Race]]
"""By workload, a function from the device to its race."""
Row = dict[str, dict[str, Any]]


def installed(module: str) -> bool:
    return importlib.util.find_spec(module) is not None


def on(device: str, *arrays: Any) -> list[torch.Tensor]:
    return [torch.from_numpy(array).to(device) for array in arrays]


def graphed(call: Callable[[], Any]) -> Callable[[], Any]:
    """The replay of a CUDA graph of `call`."""
    call()  # kernels cannot compile during a capture
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        output = call()

    def replay(_inputs: Any = call) -> Any:  # the graph holds only the inputs' addresses
        graph.replay()
        return output

    return replay


def _host(output: Any) -> Any:
    return output.numpy(force=True) if isinstance(output, torch.Tensor) else np.asarray(output)


def _now(device: str) -> float:
    if device != "cpu":
        torch.accelerator.synchronize(device)
    elif torch.get_num_threads() == 1:
        return time.process_time()
    return time.perf_counter()


def _times(calls: Mapping[str, list[Any]], device: str, seconds: float) -> dict[str, float]:
    """Each entry's milliseconds. One that has used its `seconds` sits rounds out."""
    best, spent = dict.fromkeys(calls, np.inf), dict.fromkeys(calls, 0.0)
    for turn in range(_ROUNDS):
        for name, own in calls.items():
            if spent[name] < seconds * (_FEWEST_ROUNDS if turn < _FEWEST_ROUNDS else 1):
                repeated = own * (1 + int(_SHORTEST_ROUND / max(best[name] * len(own), 1e-6)))
                start = _now(device)
                for call in repeated:
                    call()
                taken = _now(device) - start
                best[name], spent[name] = (
                    min(best[name], taken / len(repeated)),
                    spent[name] + taken,
                )
    return {name: 1000 * best[name] for name in calls}


def _fastest_peer(row: Row) -> str | None:
    peers = (name for name in row if not name.startswith(_OURS) and not name.endswith(_COMPILED))
    return min(peers, key=lambda name: row[name]["ms"], default=None)


def measure(race: Race, device: str, seconds: float) -> Row:
    """Each entry's time and agreement. Ours and the fastest peer also get their peak memory."""
    expected = [_host(race.expected(*arrays)) for arrays in race.inputs]
    calls, row = {}, {}
    for entry in race.entries:
        calls[entry.name] = [entry.prepare(*arrays) for arrays in race.inputs]
        outputs = (_host(entry.read(call())) for call in calls[entry.name])
        row[entry.name] = {"equal": all([*map(race.agree, outputs, expected)])}
    for name, ms in _times(calls, device, seconds).items():
        row[name]["ms"] = ms
    peer = _fastest_peer(row)
    for name, result in row.items():
        if device == "cpu" and (name == peer or name.startswith(_OURS)):
            result["MiB"] = peak_mebibytes(calls[name][0])
        if peer and name.startswith(_OURS):
            ms, theirs = result["ms"], row[peer]["ms"]
            keeps_up = ms <= max(theirs * _SLACK_RATIO, theirs + _SLACK_MS)
            result["ratio"], result["must_reach"] = theirs / ms, race.must_reach
            result["reached"] = theirs / ms >= race.must_reach if race.must_reach else keeps_up
    return row


def _line(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def _lines(workload: str, row: Row, every_peer: bool) -> list[str]:
    def figure(name: str | None, key: str, form: str) -> str:
        value = row[name].get(key) if name else None
        return "" if value is None else form.format(value)

    def timed(name: str | None) -> tuple[str, str]:
        differs = " (RESULT DIFFERS)" if name and not row[name]["equal"] else ""
        return (name or "") + differs, figure(name, "ms", "{:.4g}")

    lines = []
    for name in row:
        peer = _fastest_peer(row) if name.startswith(_OURS) else None
        missed = "" if row[name].get("reached", True) else " (MISSED)"
        ratios = figure(name, "ratio", "{:.1f}x") + missed, figure(name, "must_reach", "{:g}x")
        memory = figure(name, "MiB", "{:.1f}"), figure(peer, "MiB", "{:.1f}")
        if every_peer or name.startswith(_OURS) or name.endswith(_COMPILED):
            lines.append(_line(workload, *timed(name), *timed(peer), *ratios, *memory))
    return lines


def machine(device: str) -> dict[str, str]:
    hardware = platform.processor() or platform.machine()
    packages = ("torch", "torchvision", "triton", "numba", "numpy")
    return {
        "device": torch.cuda.get_device_name(device) if device.startswith("cuda") else hardware,
        "python": platform.python_version(),
        **{name: importlib.import_module(name).__version__ for name in filter(installed, packages)},
    }


def main(description: str | None, races: Races | Callable[[list[str]], Races]) -> None:
    """The command line of a benchmark. It fails if a result of detspec's is not as expected.

    `races` may be a function of the names given, so that only their modules are imported.
    """
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("only", nargs="*", metavar="NAME", help="a workload; * is a wildcard")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--threads", type=int, default=1, help="above 1, the clock is wall time")
    parser.add_argument(
        "--seconds", type=float, default=0.2, help="for each entry in each workload"
    )
    parser.add_argument("--json", type=Path, help="rewritten after each workload")
    parser.add_argument("--peers", action="store_true", help="list every peer")
    parser.add_argument("--check", action="store_true", help="also fail if a ratio is missed")
    options = parser.parse_args()
    if not (options.seconds > 0 and options.threads > 0):
        parser.error("--seconds and --threads must be positive")
    races = races(options.only) if callable(races) else races
    chosen = {}
    for pattern in options.only or ["*"]:
        names = [name for name in races if fnmatch(name, pattern) or fnmatch(name, f"{pattern}/*")]
        if not names:
            parser.error(f"no workload is named {pattern}: choose from {', '.join(races)}")
        chosen |= {name: races[name] for name in names}
    torch.set_num_threads(options.threads)
    setting = {"threads": str(options.threads), "allocator": pin_allocator()}
    rows: dict[str, Row] = {}
    document = {"machine": machine(options.device) | setting, "workloads": rows}
    print(", ".join(f"{key}: {value}" for key, value in document["machine"].items()), end="\n\n")
    print(_line(*_COLUMNS), _line(*["---"] * len(_COLUMNS)), sep="\n")
    for name, race in chosen.items():
        rows[name] = measure(race(options.device), options.device, options.seconds)
        print(*_lines(name, rows[name], options.peers), sep="\n", flush=True)
        if options.json:
            options.json.write_text(json.dumps(document, indent=1))
    ours = [row[name] for row in rows.values() for name in row if name.startswith(_OURS)]
    if not all(result["equal"] for result in ours):
        raise SystemExit("A result of detspec's differs from the expected one.")
    if options.check and not all(result.get("reached", True) for result in ours):
        raise SystemExit("detspec missed a ratio.")

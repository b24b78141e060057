"""Races entries against each other: interleaved, on rotating inputs, with their results compared.

On the CPU the clock is the process's CPU time, on one thread. On a GPU it is wall time, launches
and synchronisation included. A figure is the minimum over the rounds of the mean over the inputs.
"""

import argparse
import importlib.util
import json
import platform
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

_ROUNDS = 25
_FEWEST_ROUNDS = 3
_OURS = "detspec"


class Entry(NamedTuple):
    name: str
    prepare: Callable[..., Callable[[], Any]]
    """From a workload's arrays to the timed call. Converting formats is thus not timed."""
    read: Callable[[Any], Any] = lambda output: output
    """From the call's output to an array that is comparable with the expected one."""


class Race(NamedTuple):
    inputs: Sequence[Sequence[Any]]
    entries: Sequence[Entry]
    expected: Callable[..., Any]
    agree: Callable[[Any, Any], bool] = np.array_equal


def installed(module: str) -> bool:
    return importlib.util.find_spec(module) is not None


def on(device: str, *arrays: Any) -> list[torch.Tensor]:
    return [torch.from_numpy(array).to(device) for array in arrays]


def _host(output: Any) -> Any:
    return output.numpy(force=True) if isinstance(output, torch.Tensor) else np.asarray(output)


def _now(device: str) -> float:
    if device == "cpu":
        return time.process_time()
    torch.accelerator.synchronize(device)
    return time.perf_counter()


def measure(race: Race, device: str, seconds: float) -> dict[str, dict[str, Any]]:
    """Each entry's milliseconds and agreement. One that has used its `seconds` sits rounds out."""
    expected = [_host(race.expected(*arrays)) for arrays in race.inputs]
    calls, equal = {}, {}
    for entry in race.entries:
        calls[entry.name] = [entry.prepare(*arrays) for arrays in race.inputs]
        outputs = (_host(entry.read(call())) for call in calls[entry.name])
        equal[entry.name] = all([*map(race.agree, outputs, expected)])
    times: dict[str, list[float]] = {name: [] for name in calls}
    for turn in range(_ROUNDS):
        for name, own in calls.items():
            if turn < _FEWEST_ROUNDS or sum(times[name]) < seconds:
                start = _now(device)
                for call in own:
                    call()
                times[name].append(_now(device) - start)
    return {
        name: {"ms": 1000 * min(times[name]) / len(race.inputs), "equal": equal[name]}
        for name in calls
    }


def _table(title: str, row: Mapping[str, Mapping[str, Any]]) -> str:
    fastest_peer = min(result["ms"] for name, result in row.items() if not name.startswith(_OURS))
    lines = [title]
    for name, result in row.items():
        ratio = f"{fastest_peer / result['ms']:6.1f}x the fastest peer" * name.startswith(_OURS)
        differs = "" if result["equal"] else "  RESULT DIFFERS"
        lines.append(f"  {name:<28}{result['ms']:11.4f} ms{ratio}{differs}")
    return "\n".join(lines)


def machine(device: str) -> dict[str, str]:
    hardware = platform.processor() or platform.machine()
    packages = ("torch", "torchvision", "triton", "numba", "numpy")
    return {
        "device": torch.cuda.get_device_name(device) if device.startswith("cuda") else hardware,
        "python": platform.python_version(),
        **{name: importlib.import_module(name).__version__ for name in filter(installed, packages)},
    }


def main(description: str | None, races: Mapping[str, Callable[[str], Race]]) -> None:
    """The command line of a benchmark. It fails if a result of detspec's is not as expected."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("only", nargs="*", help="run the workloads that have one of these names")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seconds", type=float, default=1, help="for each entry in each workload")
    parser.add_argument("--json", type=Path, help="rewritten after each workload")
    options = parser.parse_args()
    if unknown := set(options.only) - set(races):
        parser.error(f"no workload is named {unknown.pop()}: choose from {', '.join(races)}")
    torch.set_num_threads(1)
    rows: dict[str, Any] = {}
    document = {"machine": machine(options.device), "workloads": rows}
    print(document["machine"])
    for name in options.only or races:
        rows[name] = measure(races[name](options.device), options.device, options.seconds)
        print(_table(name, rows[name]), flush=True)
        if options.json:
            options.json.write_text(json.dumps(document, indent=1))
    if not all(row[name]["equal"] for row in rows.values() for name in row if _OURS in name):
        raise SystemExit("A result of detspec's differs from the expected one.")

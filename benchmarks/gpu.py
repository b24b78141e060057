"""Runs every GPU check and benchmark within a time limit, from a checkout that is not installed.

    python benchmarks/gpu.py                  everything, on CUDA
    python benchmarks/gpu.py --device cpu     a rehearsal, on small inputs

Each step is a process of its own, so that a crash or a hang costs that step alone. Checks run side
by side, and beside them each benchmark runs once to fill the compilers' caches. Benchmarks are then
timed one at a time. Logs and summary.json are written as the run goes.
"""

import argparse
import importlib.util
import json
import os
import re
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[1]
_CHECKS = "benchmarks/gpu_checks.py"
# For each step, the workloads of `python -m benchmarks`, and the one that stands in on the CPU.
BENCHMARKS = {
    "postprocess": (["postprocess/padded-8", "postprocess/batch-8"], "postprocess/padded-1"),
    "nms": (["nms/padded-*", "nms/1000", "nms/10000"], "nms/padded-8x1000"),
    "matching": (["anchors/match-201600x50"], "anchors/match-100x3"),
    "iou": (["iou/2000x2000-float32", "iou/201600x50-float32"], "iou/100x100-float32"),
    "roi_align": (["regions/multiscale-2x512*"], "regions/multiscale-small"),
    "mask_iou": (
        ["masks/iou-100x*", "masks/boxes-100x*", "masks/confusion-uint8"],
        "masks/iou-?x*",
    ),
}
_NEEDED = ("torch", "torchvision", "numba", "scipy", "pytest", "hypothesis", "mpmath", "msgspec")
_SHARDS = 6
_SHARE_FOR_CHECKS = 0.65
_TAKES_A_DEVICE = re.compile(r"def test_\w+\([^)]*\bdevice\b")
_NEEDS_PYCOCOTOOLS = re.compile(r"(from|import) pycocotools")


class Step(NamedTuple):
    name: str
    arguments: list[str]
    """Those of `python -m`."""
    shard: str = "0/1"


def checks(device: str) -> Iterator[Step]:
    pytest = ["pytest", "-v", "-s", "--tb=short", "-p", "no:cacheprovider", "--device", device]
    yield Step("kernels", [*pytest, _CHECKS, "-k", "test_kernels"])
    folders: dict[str, list[str]] = {}
    for path in sorted(ROOT.glob("tests/**/test_*.py")):
        source = path.read_text("utf-8")
        if _NEEDS_PYCOCOTOOLS.search(source) and not importlib.util.find_spec("pycocotools"):
            continue
        # The subjects below are verified more thoroughly than tests/libraries does it.
        if path.parent.name != "libraries" and _TAKES_A_DEVICE.search(source):
            folders.setdefault(path.parent.name, []).append(str(path.relative_to(ROOT)))
    for folder, paths in folders.items():
        chosen = f"{device.partition(':')[0]} and not pycocotools"
        yield Step(f"tests-{folder}", [*pytest, *paths, "-k", chosen])
    for shard in range(_SHARDS):
        arguments = [*pytest, _CHECKS, "-k", "test_subject"]
        yield Step(f"subjects-{shard}", arguments, f"{shard}/{_SHARDS}")


def benchmarks(stage: str, device: str, out: Path) -> Iterator[Step]:
    """`stage` is "compile", whose figures mean nothing, or "benchmark"."""
    for name, (workloads, stand_in) in BENCHMARKS.items():
        chosen = [stand_in] if device == "cpu" else workloads
        timed = ["--seconds", "0.3", "--peers", "--json", str(out / f"{name}.json")]
        options = timed if stage == "benchmark" else ["--seconds", "1e-9"]
        yield Step(f"{stage}-{name}", ["benchmarks", *chosen, "--device", device, *options])


class Run:
    def __init__(self, out: Path, device: str, steps: list[Step]) -> None:
        self.out, self.device, self.lock = out, device, threading.Lock()
        self.results: dict[str, Any] = {step.name: {"status": "not run"} for step in steps}
        self._save()

    def _save(self) -> None:
        summary = {"device": self.device, "steps": self.results}
        (self.out / "summary.json").write_text(json.dumps(summary, indent=1))

    def step(self, step: Step, deadline: float) -> None:
        start = time.monotonic()
        if start >= deadline:
            return
        paths = [str(ROOT / "src"), str(ROOT), *filter(None, [os.environ.get("PYTHONPATH")])]
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(paths),
            "DETSPEC_SHARD": step.shard,
            "OMP_NUM_THREADS": "1",
            "TRITON_INTERPRET": "0",
        }
        with (self.out / f"{step.name}.log").open("w") as log:
            try:
                finished = subprocess.run(
                    [sys.executable, "-u", "-m", *step.arguments],
                    cwd=ROOT,
                    env=environment,
                    stdout=log,
                    stderr=subprocess.STDOUT,
                    timeout=deadline - start,
                )
                status = "failed" if finished.returncode else "passed"
            except subprocess.TimeoutExpired:
                status = "out of time"
        seconds = round(time.monotonic() - start, 1)
        with self.lock:
            self.results[step.name] = {"status": status, "seconds": seconds}
            self._save()
            print(f"{step.name:<28}{status:<12}{seconds:6} s", flush=True)


def main() -> None:
    start = time.monotonic()
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("only", nargs="*", help="run the steps whose names start like this")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--out", type=Path, default=ROOT / "gpu-results")
    parser.add_argument("--seconds", type=float, default=560, help="the limit for the whole run")
    parser.add_argument("--jobs", type=int, default=min(os.cpu_count() or 1, 16))
    options = parser.parse_args()
    out, wanted = options.out.resolve(), tuple(options.only) or ""
    together, alone = (
        [step for step in steps if step.name.startswith(wanted)]
        for steps in (
            chain(benchmarks("compile", options.device, out), checks(options.device)),
            benchmarks("benchmark", options.device, out),
        )
    )
    if not together + alone:
        parser.error(f"no step's name starts with {' or '.join(wanted)}")
    if missing := [name for name in _NEEDED if not importlib.util.find_spec(name)]:
        parser.error(f"these must be installed first: {', '.join(missing)}")

    import torch

    if options.device.startswith("cuda") and not torch.cuda.is_available():
        parser.error("CUDA is not available. For a rehearsal, pass --device cpu.")
    out.mkdir(parents=True, exist_ok=True)
    run = Run(out, options.device, together + alone)
    deadline = start + options.seconds * (_SHARE_FOR_CHECKS if alone else 1)
    with ThreadPoolExecutor(options.jobs) as pool:
        list(pool.map(lambda step: run.step(step, deadline), together))
    for step in alone:
        run.step(step, start + options.seconds)
    if left := [name for name, result in run.results.items() if result["status"] != "passed"]:
        raise SystemExit(f"Did not pass: {', '.join(left)}. The logs are in {out}.")
    print(f"Every step passed on {options.device}. The results are in {out}.")


if __name__ == "__main__":
    main()

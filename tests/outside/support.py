"""Running the command, in this process where that shows enough."""

import json
import shlex
import subprocess
import sys

from click.testing import CliRunner

from detspec.cli import main

QUICK = ("--examples", "40", "--domain", "max_boxes=40")

# A program that needs no NumPy, and so starts at once. The placeholder sees each request.
PROGRAM = """
import json, sys

def iou(a, b):
    width, height = (max(min(a[i + 2], b[i + 2]) - max(a[i], b[i]), 0) for i in (0, 1))
    union = sum((c[2] - c[0]) * (c[3] - c[1]) for c in (a, b)) - width * height
    return width * height / union if union else 0

for line in sys.stdin:
    request = json.loads(line)
    boxes, scores = (request["input"][name]["data"] for name in ("boxes", "scores"))
    kept = []
    for i in sorted(range(len(boxes)), key=lambda i: -scores[i]):
        if all(iou(boxes[i], boxes[k]) <= request["input"]["iou_threshold"] for k in kept):
            kept.append(i)
    answer = {"id": request["id"], "output": kept}
    MISBEHAVIOUR
    print(json.dumps(answer), flush=True)
"""


def program(folder, misbehaviour="pass"):
    """The words of a command that does NMS."""
    (folder / "my nms.py").write_text(PROGRAM.replace("MISBEHAVIOUR", misbehaviour))
    return [sys.executable, "-SI", str(folder / "my nms.py")]


def detspec(*arguments):
    return CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)


def result_of(*arguments):
    """The exit status and the one result."""
    run = detspec(*arguments, "--json", "-")
    (result,) = json.loads(run.stdout)["results"]
    return run.exit_code, result


def verify_command(words, *more):
    return result_of("verify", "nms", "--command", shlex.join(map(str, words)), *QUICK, *more)


def script_fails(script):
    """Run a standalone test where detspec cannot be imported."""
    source = "import sys; sys.modules['detspec'] = None\n" + script
    run = subprocess.run([sys.executable, "-B", "-c", source], capture_output=True, text=True)
    assert run.returncode == 0 or "AssertionError" in run.stderr, run.stderr
    return run.returncode != 0

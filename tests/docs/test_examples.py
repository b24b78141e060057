"""Every command and example of the manual runs, and prints what its page shows.

Searches are cut short by `_small_searches`. An example that shows a counterexample has the real
budget, in the `power` tier, and all have it under `--hypothesis-profile thorough`.
elsewhere.py lists the commands that are not run as they stand.
"""

import itertools
import re
import subprocess
import sys
from pathlib import Path

import pytest

from detspec.libraries import Library
from detspec.search import Budget
from detspec.supply import Supply
from tests.docs import props
from tests.docs.manual import PAGES, ROOT, examples_of
from tests.docs.reader import Reader
from tests.toolchains import cpp_driver, node_driver  # noqa: F401

_EXAMPLES = 30
_OPERATIONS_OF_A_LIBRARY = "match_anchors", "yolo_postprocess"
# By what an example's commands or output mention: what it needs, and the tier that has that.
_NEEDS = {
    r"\./nms": ("c++", props.cpp_program, [pytest.mark.toolchain]),
    r'"node ': ("node", props.node_packages, [pytest.mark.toolchain]),
    r"\.onnx$": ("onnx", props.onnx_models, [pytest.mark.toolchain]),
    r"^  Input ": ("finding", props.nothing, [pytest.mark.power]),
    r"(?<!--like) ultralytics *(#|$)": ("ultralytics", props.nothing, [pytest.mark.libraries]),
    r"instances_val2017": ("annotations", props.annotations, []),
    r"": ("", props.nothing, []),
}


def _sessions():
    """The examples of one page that have the same needs, in their order."""
    for page in PAGES:
        groups = {}
        for example in examples_of(page):
            is_command = example.language in ("console", "inline")
            text = example.text + example.output if is_command else ""
            key = next(key for key in _NEEDS if re.search(key, text, re.MULTILINE))
            groups.setdefault(key, []).append(example)
        for key, examples in groups.items():
            name, prepare, marks = _NEEDS[key]
            label = f"{page.relative_to(ROOT)} {name}".strip()
            yield pytest.param(examples, prepare, marks=marks, id=label)


@pytest.fixture(autouse=True)
def _checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("examples").symlink_to(ROOT / "examples")
    monkeypatch.syspath_prepend(ROOT / "examples")
    monkeypatch.setenv("PYTEST_XDIST_AUTO_NUM_WORKERS", "0")
    Path("pyproject.toml").touch()


@pytest.fixture(autouse=True)
def _small_searches(_checkout, monkeypatch, request):
    """Few small cases, no large ones, no process for a subject, and two subjects of a library."""
    thorough = request.config.getoption("hypothesis_profile") == "thorough"
    if thorough or request.node.get_closest_marker("power"):
        return
    validate, adapters = Budget.__post_init__, Library.adapters.fget

    def capped(budget):
        validate(budget)
        object.__setattr__(budget, "examples", min(budget.examples, _EXAMPLES))

    def selected(library):
        return [one for one in adapters(library) if one.operation in _OPERATIONS_OF_A_LIBRARY]

    Path("pyproject.toml").write_text(f"[tool.detspec]\nisolate = false\nexamples = {_EXAMPLES}\n")
    monkeypatch.setattr(Budget, "__post_init__", capped)
    monkeypatch.setattr(Supply, "large", lambda supply: iter(()))
    monkeypatch.setattr(Library, "adapters", property(selected))


def _follow(examples):
    reader = Reader(examples[0].page)
    for example in examples:
        try:
            reader.follow(example)
        except Exception as error:
            error.add_note(f"in the example at {example}")
            raise


@pytest.mark.parametrize(("examples", "prepare"), list(_sessions()))
def test_a_page_can_be_followed_and_shows_the_real_output(examples, prepare, request):
    prepare(request)
    _follow(examples)


@pytest.mark.power
@pytest.mark.parametrize(
    ("words", "row"),
    [
        ("benchmarks nms/100 --seconds 0.001", "| nms/100 | detspec"),
        ("benchmarks.power detection *fpn_level* --seeds 1 --jobs 1", "| pyramids"),
    ],
)
def test_the_benchmarks_run_on_a_tiny_selection(words, row):
    command = [sys.executable, "-m", *words.split()]
    assert row in subprocess.check_output(command, cwd=ROOT, text=True)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("```console\nmake all\n```\n", "has no line for: make all"),
        ("Run `python tools/new.py`.\n", "has no line for: python"),
        ("Run `detspec list --all`.\n", "No such option"),
        ("See `detspec evaluate`.\n", "No such command"),
        ('```console\npip install ".[gpu]"\n```\n', None),
        ("```console\npython -m benchmarks.power luck\n```\n", None),
        ("```console\ndetspec list  # exits with 1\n```\n", "detspec list"),
        ("```console\ndetspec list\n```\n\n```text\n  nms(boxes)\n```\n", "it prints"),
        ("It prints:\n\n```text\nPASS\n```\n", "nothing checks"),
        ("```\ndetspec list\n```\n", "nothing checks"),
        ("```python\ndef test_it():\n    assert False, 'it ran'\n```\n", "it ran"),
    ],
    ids=itertools.count(),
)
def test_an_example_that_is_wrong_or_unchecked_fails(text, complaint):
    Path("page.md").write_text(text)
    with pytest.raises(AssertionError, match=complaint):
        _follow(examples_of(Path("page.md")))

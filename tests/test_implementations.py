"""What holds for every implementation: where it runs, and what it does with bad input."""

import re
from functools import partial
from unittest import mock

import pytest
import torch
from torch.overrides import TorchFunctionMode

from detspec.encoding import arrays_in
from detspec.implementations import _arrays
from detspec.libraries import library
from tests.support import tensors

SUBJECTS = {subject.operation: subject for subject in reversed(library("detspec").subjects())}


def ordinary_call(subject):
    """The subject with its keywords bound, and its other arguments."""
    record, space = subject.record, subject.spaces()[0]
    case = record.settle(next(iter(record.probes(space))), space.dtype)
    arguments = record.arguments(case, space.dtype)
    call, keywords = record.split(dict(zip(arguments, tensors(arguments, "cpu"), strict=True)))
    return partial(subject, **keywords), call


def having_tensors(least):
    chosen = {
        name: subject
        for name, subject in SUBJECTS.items()
        if sum(map(torch.is_tensor, ordinary_call(subject)[1])) >= least
    }
    return pytest.mark.parametrize("subject", chosen.values(), ids=chosen)


class HostReads(TorchFunctionMode):
    """Notices data that leaves torch, and so the device. A list of counts or sizes is no data."""

    seen = False

    def __torch_function__(self, function, types, arguments=(), options=None):
        name = getattr(function, "__name__", "")
        self.seen |= name in ("numpy", "cpu", "__array__")
        self.seen |= name == "tolist" and arguments[0].is_floating_point()
        return function(*arguments, **(options or {}))


class Launched(Exception):
    pass


def route_on_cuda(subject):
    """Sends CPU tensors down the path of CUDA ones, as far as the first launch."""
    function, call = ordinary_call(subject)
    try:
        with (
            mock.patch.object(_arrays, "on_cuda", torch.is_tensor),
            mock.patch("triton.JITFunction.run", side_effect=Launched),
            HostReads() as reads,
        ):
            function(*call)
    except Launched:
        return "Triton"
    if reads.seen:
        return "Host fallback"
    return "PyTorch on the device" if any(True for _ in arrays_in(call)) else "No tensor input"


def test_the_table_of_routes_on_cuda_is_true(pytestconfig):
    pytest.importorskip("triton", reason="torch brings Triton on Linux only")
    page = (pytestconfig.rootpath / "docs" / "implementations.md").read_text()
    rows = re.findall(r"^\| (.+?) \| (`.+`) \|$", page.partition("## On CUDA")[2], re.MULTILINE)
    stated = {name: route for route, names in rows for name in re.findall(r"`(\w+)`", names)}
    assert stated == {name: route_on_cuda(subject) for name, subject in SUBJECTS.items()}


def test_type_checkers_are_shown_every_public_module(pytestconfig):
    folder = pytestconfig.rootpath / "implementations"
    shown = re.findall(
        r"implementations\.(\w+)\.(\w+) import \*", (folder / "__init__.py").read_text()
    )
    public = [path for path in folder.glob("*/[a-z]*.py") if "\n__all__" in path.read_text("utf-8")]
    assert set(shown) == {(path.parent.name, path.stem) for path in public}


@having_tensors(1)
def test_a_wrong_shape_is_refused_by_name(subject):
    function, call = ordinary_call(subject)
    last = max(index for index, value in enumerate(call) if torch.is_tensor(value))
    call[last] = call[last][..., None, None].expand(*call[last].shape, 2, 7)
    with pytest.raises(ValueError, match=r"\w+ must"):
        function(*call)


@having_tensors(2)
def test_mixed_devices_are_refused_by_name(subject):
    function, call = ordinary_call(subject)
    first = next(index for index, value in enumerate(call) if torch.is_tensor(value))
    call[first] = call[first].to("meta")
    with pytest.raises(ValueError, match=r"\w+ is on"):
        function(*call)


@having_tensors(1)
def test_nan_and_infinity_give_an_answer_or_a_clear_refusal(subject):
    for poison in (torch.nan, torch.inf, -torch.inf):
        for index, value in enumerate(ordinary_call(subject)[1]):
            if torch.is_tensor(value) and value.is_floating_point() and value.numel():
                function, call = ordinary_call(subject)
                call[index].view(-1)[-1] = poison
                try:
                    assert function(*call) is not None
                except ValueError as error:
                    assert re.match(r"\w+ (must|has no) ", str(error))  # noqa: PT017

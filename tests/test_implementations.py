"""What holds for every implementation: where it runs, and what it does with bad input."""

import re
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
    record, space = subject.record, subject.spaces()[0]
    case = record.settle(next(iter(record.probes(space))), space.dtype)
    return tensors(record.arguments(case, space.dtype), "cpu")


def having_tensors(least):
    chosen = {
        name: subject
        for name, subject in SUBJECTS.items()
        if sum(map(torch.is_tensor, ordinary_call(subject))) >= least
    }
    return pytest.mark.parametrize("subject", chosen.values(), ids=chosen)


class HostReads(TorchFunctionMode):
    """Notices floats that leave torch: on CUDA they would be copied to the host."""

    seen = False

    def __torch_function__(self, function, types, arguments=(), options=None):
        if getattr(function, "__name__", "") in ("numpy", "tolist", "cpu", "__array__"):
            self.seen |= arguments[0].is_floating_point()
        return function(*arguments, **(options or {}))


class Launched(Exception):
    pass


def route_on_cuda(subject):
    """Sends CPU tensors down the path of CUDA ones, as far as the first launch."""
    call = ordinary_call(subject)
    try:
        with (
            mock.patch.object(_arrays, "on_cuda", torch.is_tensor),
            mock.patch("triton.JITFunction.run", side_effect=Launched),
            HostReads() as reads,
        ):
            subject(*call)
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


@having_tensors(1)
def test_a_wrong_shape_is_refused_by_name(subject):
    call = ordinary_call(subject)
    last = max(index for index, value in enumerate(call) if torch.is_tensor(value))
    call[last] = call[last][..., None, None].expand(*call[last].shape, 2, 7)
    with pytest.raises(ValueError, match=r"\w+ must"):
        subject(*call)


@having_tensors(2)
def test_mixed_devices_are_refused_by_name(subject):
    call = ordinary_call(subject)
    first = next(index for index, value in enumerate(call) if torch.is_tensor(value))
    call[first] = call[first].to("meta")
    with pytest.raises(ValueError, match=r"\w+ is on"):
        subject(*call)


@having_tensors(1)
def test_nan_and_infinity_give_an_answer_or_a_clear_refusal(subject):
    for poison in (torch.nan, torch.inf, -torch.inf):
        for index, value in enumerate(ordinary_call(subject)):
            if torch.is_tensor(value) and value.is_floating_point() and value.numel():
                call = ordinary_call(subject)
                call[index].view(-1)[-1] = poison
                try:
                    assert subject(*call) is not None
                except ValueError as error:
                    assert re.match(r"\w+ (must|has no) ", str(error))  # noqa: PT017

"""Every built-in subject is wired rightly, and the stored conventions are the library's own."""

import pkgutil
import subprocess
import sys
from importlib import import_module

import pytest

import detspec
from detspec.libraries import libraries
from detspec.subjects import as_subject
from tests.sampling import assert_passes, sampled_results
from tests.support import skip_without_its_own_extra


def adapters(own):
    return [
        pytest.param(library, adapter, id=f"{adapter.operation}-{adapter.name}")
        for library in libraries().values()
        for adapter in library.adapters
        if (library.name == "detspec") == own
    ]


def subject_of(adapter, **settings):
    settings = {"name": adapter.name, **adapter.settings, **settings}
    return as_subject(adapter.operation, adapter.function, **settings)


def is_first(library, adapter):
    """The stored conventions are those of an operation's first subject."""
    return adapter is next(one for one in library.adapters if one.operation == adapter.operation)


@pytest.mark.power
@pytest.mark.parametrize(("library", "adapter"), adapters(own=True))
def test_our_implementation_passes(library, adapter, device, seed):
    stored = adapter.operation in library.conventions and is_first(library, adapter)
    subject = subject_of(adapter, device=device, like="detspec" if stored else None)
    for result in sampled_results(subject, seed):
        assert_passes(result)


def test_every_operation_has_an_implementation():
    implemented = {adapter.operation for adapter in libraries()["detspec"].adapters}
    assert implemented == set(detspec.spec.operations())


@pytest.mark.libraries
@pytest.mark.parametrize(("library", "adapter"), adapters(own=False))
def test_a_library_can_be_checked_and_follows_its_stored_conventions(library, adapter):
    skip_without_its_own_extra(library)
    subject = subject_of(adapter)
    result = next(sampled_results(subject))
    for finding in result.findings:
        assert "detspec" not in finding.script
        assert "NotImplemented  #" not in finding.script
    if result.findings:
        return
    assert_passes(result)
    stored = library.conventions.get(adapter.operation, {}) if is_first(library, adapter) else {}
    for axis, convention in zip(subject.record.axes, result.runs[0].conventions, strict=True):
        if axis.name in stored:
            assert any(axis.allows_all_of(stored[axis.name], v) for v in convention.values), (
                axis.name
            )


def test_stored_conventions_name_real_axes_and_values():
    for library in libraries().values():
        for operation, stored in library.conventions.items():
            assert detspec.spec.operation(operation).parse_conventions(stored) == stored


@pytest.mark.libraries
def test_checking_a_library_opens_no_connection():
    program = (
        "import os, sys\n"
        "for name in ('YOLO_OFFLINE', 'YOLO_AUTOINSTALL', 'ORT_DISABLE_TELEMETRY'):\n"
        "    del os.environ[name]\n"
        "def refuse(event, _):\n"
        "    if event in ('socket.connect', 'socket.getaddrinfo', 'socket.gethostbyname'):\n"
        "        os._exit(9)\n"
        "sys.addaudithook(refuse)\n"
        "from detspec.libraries import libraries\n"
        "from detspec.calling import Caller\n"
        "for library in libraries().values():\n"
        "    is_here = library.name != 'detspec' and not library.missing_modules\n"
        "    for subject in library.subjects() if is_here else ():\n"
        "        space, record = subject.spaces()[0], subject.record\n"
        "        case = record.settle(next(iter(record.probes(space))), space.dtype)\n"
        "        Caller(subject)(case, space.dtype)\n"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_an_operation_is_in_the_module_of_its_family():
    for library in libraries().values():
        for module in pkgutil.iter_modules(getattr(import_module(library.home), "__path__", [])):
            family = import_module(f"{library.home}.{module.name}")
            names = {one.operation for one in family.ADAPTERS} | {
                *getattr(family, "CONVENTIONS", ())
            }
            assert names <= {record.name for record in detspec.spec.families()[module.name]}

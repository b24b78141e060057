"""Hypothesis profiles and the choice of devices.

pytest --hypothesis-profile thorough      a long search with fresh seeds
pytest --hypothesis-seed 7                every seeded test, with this seed
pytest --device cuda                      only this device; an error if it is absent
"""

import os

import pytest
from hypothesis import HealthCheck, settings

from detspec.libraries import stay_offline

stay_offline()
# pytest -n auto already fills the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Hundreds of planted faults need no process each. The command line and its tests still isolate.
os.environ.setdefault("DETSPEC_ISOLATE", "0")

# Kernels compile on first use, so no single example has a deadline.
_COMMON = {"deadline": None, "suppress_health_check": [HealthCheck.too_slow]}
settings.register_profile("dev", max_examples=40, **_COMMON)
settings.register_profile("ci", max_examples=60, derandomize=True, database=None, **_COMMON)
settings.register_profile("thorough", max_examples=3000, derandomize=False, **_COMMON)
settings.load_profile("ci" if os.environ.get("CI") else "dev")


def pytest_addoption(parser):
    parser.addoption(
        "--device",
        action="append",
        help="Run device tests here; repeatable. By default, on every device present.",
    )


def pytest_configure(config):
    for device in config.getoption("device") or ():
        if device.partition(":")[0] not in _devices_present():
            raise pytest.UsageError(f"The device {device!r} is not available.")


def pytest_generate_tests(metafunc):
    if "device" in metafunc.fixturenames:
        metafunc.parametrize("device", metafunc.config.getoption("device") or _devices_present())
    if "seed" in metafunc.fixturenames:
        thorough = metafunc.config.getoption("hypothesis_profile") == "thorough"
        first = int(metafunc.config.getoption("hypothesis_seed") or 0)
        metafunc.parametrize("seed", range(first, first + (5 if thorough else 1)))


def _devices_present():
    import torch

    accelerator = torch.accelerator.current_accelerator(check_available=True)
    return ["cpu", accelerator.type] if accelerator else ["cpu"]

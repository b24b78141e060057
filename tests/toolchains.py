"""Tools that the `toolchain` tests need. Import a fixture from here to use it."""

import importlib.util
import os
import shutil
import subprocess
import zlib
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


def require(present, what):
    """Skip the test without it, unless DETSPEC_REQUIRE_TOOLCHAINS says that it must be there."""
    if not present:
        stop = pytest.fail if os.environ.get("DETSPEC_REQUIRE_TOOLCHAINS") else pytest.skip
        stop(f"needs {what}")


def require_modules(*names):
    for name in names:
        require(importlib.util.find_spec(name), f"the Python package {name}")


@pytest.fixture(scope="session")
def cpp_driver(pytestconfig, tmp_path_factory):
    """The path of the C++ example, built. With `--no-clamp` it has a fault of two boxes."""
    require(shutil.which("c++"), "a C++ compiler")
    source = EXAMPLES / "cpp" / "nms.cpp"
    # Compiling takes seconds, so workers and runs share the program, unless the cache is off.
    cache = getattr(pytestconfig, "cache", None)
    folder = cache.mkdir("cpp") if cache else tmp_path_factory.getbasetemp()
    driver = folder / f"nms-{zlib.crc32(source.read_bytes()):x}"
    if not driver.exists():
        header = b"#include <nlohmann/json.hpp>"
        found = subprocess.run(["c++", "-xc++", "-M", "-"], input=header, capture_output=True)
        require(found.returncode == 0, "nlohmann/json (Debian's nlohmann-json3-dev)")
        built = driver.with_suffix(f".{os.getpid()}")
        subprocess.run(["c++", "-std=c++17", "-Wall", "-Werror", source, "-o", built], check=True)
        built.replace(driver)
    return driver


@pytest.fixture(scope="session")
def node_driver():
    """The command line of the Node example. Its packages are beside it, or on NODE_PATH."""
    require(shutil.which("node"), "Node")
    lookup = ["node", "-e", "require.resolve('@tensorflow/tfjs-backend-cpu')"]
    found = subprocess.run(lookup, cwd=EXAMPLES / "node", capture_output=True)
    require(found.returncode == 0, "npm install --no-package-lock --prefix examples/node")
    return ["node", str(EXAMPLES / "node" / "nms.js")]

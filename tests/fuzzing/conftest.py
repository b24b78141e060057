"""On any input a reader gives a result or a clear error, soon and in little memory.

`--hypothesis-profile thorough` tries many more inputs, and `-rP` shows how they ended.
"""

import contextlib
import resource
import signal
import traceback
import warnings
from collections import Counter
from random import Random

import psutil
import pytest

from tests.fuzzing.damage import damaged

# Of CPU time, which a busy machine does not stretch. A kernel may have to compile within it.
_SECONDS, _BYTES = 6, 2**30
_THOROUGH = 10


class _TooSlow(BaseException):
    pass


def _stop(*_):
    raise _TooSlow


@contextlib.contextmanager
def _capped(most_bytes):
    limits = resource.getrlimit(resource.RLIMIT_AS)
    handler = signal.signal(signal.SIGPROF, _stop)
    resource.setrlimit(resource.RLIMIT_AS, (most_bytes, limits[1]))
    signal.setitimer(signal.ITIMER_PROF, _SECONDS)
    # No handler runs within compiled code. This one ends the process, and leaves the input.
    signal.setitimer(signal.ITIMER_VIRTUAL, 2 * _SECONDS)
    try:
        with warnings.catch_warnings(action="error", category=RuntimeWarning):
            yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGPROF, handler)
        resource.setrlimit(resource.RLIMIT_AS, limits)


@pytest.fixture
def thorough(pytestconfig):
    return pytestconfig.getoption("hypothesis_profile") == "thorough"


@pytest.fixture
def fuzz(seed, thorough, tmp_path, monkeypatch):
    """Damages the files in `tmp_path` one at a time, and gives each one's path to `read`.

    That returns whether there was a result, and raises for a fault. An input is kept for each place
    that raised.
    """
    monkeypatch.chdir(tmp_path)

    def fuzz(read, inputs):
        files = {path: path.read_bytes() for path in sorted(tmp_path.rglob("*.*"))}
        random, outcomes, faults = Random(seed), Counter(), {}
        assert read(next(iter(files))), "the files must be sound before they are damaged"
        most_bytes = psutil.Process().memory_info().vms + _BYTES
        for number in range(inputs * (_THOROUGH if thorough else 1)):
            path = random.choice(list(files))
            path.write_bytes(damaged(files[path], random))
            try:
                with _capped(most_bytes):
                    outcomes["result" if read(path) else "error"] += 1
            except (Exception, _TooSlow) as error:
                place = str(traceback.extract_tb(error.__traceback__)[-1])
                if place not in faults:
                    kept = path.rename(tmp_path / f"fault-{number}-{path.name}")
                    faults[place] = f"{kept}\n{traceback.format_exc(-6)[:3000]}"
            path.write_bytes(files[path])
        print(f"{outcomes.total()} inputs: {dict(outcomes)}")
        if faults:
            pytest.fail("\n".join(faults.values()), pytrace=False)
        assert outcomes["error"], "no damage was noticed"

    return fuzz

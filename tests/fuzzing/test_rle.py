"""The decoders of RLE, held against each other."""

import json

import numba
import numpy as np
import pytest

from detspec import implementations, reference
from detspec.implementations.masks import _packed_cpu, _rle_cpu

SIZE = 40, 30
MASK = np.hypot(*np.ogrid[-20:20, -12:18]) < 11


@pytest.fixture(scope="module", autouse=True)
def _checked_indices(pytestconfig):
    """An index out of bounds raises. That needs compiling anew, so it is left to the long run."""
    with pytest.MonkeyPatch.context() as patch:
        if pytestconfig.getoption("hypothesis_profile") == "thorough":
            for module in (_rle_cpu, _packed_cpu):
                for name, kernel in list(vars(module).items()):
                    if hasattr(kernel, "py_func"):
                        checked = numba.njit(kernel.py_func, boundscheck=True, error_model="numpy")
                        patch.setattr(module, name, checked)
        yield


def or_none(function, *arguments, errors=ValueError):
    try:
        return function(*arguments)
    except errors:
        return None


def is_packed_as_decoded(rle):
    """Whether it is accepted. If so, what is read from its runs is what its pixels say."""
    if (packed := or_none(implementations.pack_rles, [rle])) is None:
        return False
    mask = implementations.rle_decode(rle["counts"], rle["size"])
    assert packed.areas.tolist() == [mask.sum()]
    assert (packed.boxes == implementations.masks_to_boxes(mask[None], pixel_offset=0)).all()
    if mask.shape == SIZE:
        sound = implementations.pack_rles(implementations.masks_to_rles(MASK[None]))
        shared = implementations.paired_intersections(packed, sound, *np.zeros((2, 1), int))
        assert shared.tolist() == [(mask & MASK).sum()]
    return True


def test_strings(fuzz, tmp_path):
    (tmp_path / "rle.txt").write_text(reference.rle_to_string(reference.rle_encode(MASK)))

    def read(path):
        text = path.read_bytes().decode(errors="surrogateescape")
        runs = or_none(implementations.rle_from_string, text)
        exact = or_none(reference.rle_from_string, text)
        if runs is not None:
            assert runs.tolist() == exact
            assert reference.rle_from_string(implementations.rle_to_string(runs)) == exact
        pixels = None if exact is None else or_none(reference.rle_decode, exact, SIZE)
        if accepted := is_packed_as_decoded({"size": SIZE, "counts": text}):
            assert implementations.rle_decode(text, SIZE).tolist() == pixels
        return accepted

    fuzz(read, 1000)


@pytest.mark.parametrize("compressed", [False, True])
def test_dicts(compressed, fuzz, tmp_path):
    runs = reference.rle_encode(MASK)
    sound = {"size": SIZE, "counts": reference.rle_to_string(runs) if compressed else runs}
    (tmp_path / "rle.json").write_text(json.dumps(sound))

    def read(path):
        rle = or_none(json.loads, path.read_bytes(), errors=(ValueError, RecursionError))
        return is_packed_as_decoded(rle)

    fuzz(read, 500)

"""Inputs survive being shown, saved and pasted."""

import functools
import json
import math

import ml_dtypes
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from detspec.encoding import to_json, to_source
from detspec.reports.embedding import Prelude
from detspec.spec.core.dtypes import DTYPES
from detspec.spec.core.outputs import as_array
from detspec.strategies import Arguments


@given(
    st.sampled_from(list(DTYPES.values())),
    st.lists(st.floats(allow_nan=False, allow_infinity=False), max_size=4),
)
def test_no_bit_is_lost(dtype, numbers):
    array = dtype.round(numbers).astype(dtype.numpy).reshape(-1, 1)
    scope = {"np": np, "torch": torch, "ml_dtypes": ml_dtypes}
    saved = json.loads(json.dumps(to_json(array)))
    for copy in (
        eval(to_source(array), scope),
        as_array(eval(to_source(array, "torch"), scope)).astype(dtype.numpy),
        eval(repr(Arguments(boxes=array)), scope)["boxes"],
        np.array(saved["data"], saved["dtype"]).reshape(saved["shape"]),
    ):
        assert (copy.dtype, copy.shape, copy.tobytes()) == (
            array.dtype,
            array.shape,
            array.tobytes(),
        )


def test_json_spells_out_what_it_has_no_number_for():
    assert to_json([math.nan, np.float32("inf"), -math.inf]) == ["nan", "inf", "-inf"]


class Scaler:
    def __init__(self, factor):
        self.factor = factor

    def __call__(self, x):
        return self.factor * x


def adding(inner, options):
    def outer(x, extra=options["extra"], *, table=np.arange(3)):  # noqa: B008
        return inner(x) + extra + table[2] * math.isinf(options["limit"])

    return outer


@pytest.mark.parametrize(
    "function",
    [
        math.sqrt,
        Scaler(3),
        *(lambda x: x + 1, lambda x: x + 2, (lambda y: lambda x: x - y)(7)),
        Scaler(5).__call__,
        functools.partial(pow, exp=3),
        adding(adding(lambda x: -x, {"extra": 1, "limit": 0}), {"extra": 9, "limit": math.inf}),
    ],
)
def test_any_usual_callable_can_be_brought_into_a_script(function):
    prelude, scope = Prelude(), {}
    prelude.bind("function", function)
    exec(prelude.text(), scope)
    assert scope["function"](4) == function(4)

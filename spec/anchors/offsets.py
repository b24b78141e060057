"""The box coder: a box as four offsets from its anchor, and back."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from detspec.reference import anchors as reference
from detspec.spec.anchors import pairs
from detspec.spec.boxes.iou import PIXEL_OFFSET
from detspec.spec.boxes.limits import sides
from detspec.spec.core.axes import Axis, Conventions, Value
from detspec.spec.core.bounded import SAFETY, Bounded
from detspec.spec.core.domain import Case
from detspec.spec.core.dtypes import Array, Dtype
from detspec.spec.core.errors import UsageError
from detspec.spec.core.fields import Field
from detspec.spec.core.operation import Mistake, Operation, Option
from detspec.spec.core.options import axis_keyword
from detspec.spec.core.outputs import array_of
from detspec.spec.core.verdicts import Rule, Trial, Verdict, judge_values, tags


class _Weights(Axis):
    """Any four positive numbers can be declared, as text or as a sequence."""

    def parse(self, given: object) -> Value:
        try:
            numbers = [float(part) for part in re.findall(r"[^\s,()\[\]]+", str(given))]
        except ValueError:
            numbers = []
        if len(numbers) != 4 or not all(0 < number < math.inf for number in numbers):
            raise UsageError(f"The axis {self.name} needs four positive numbers, not {given!r}.")
        return ",".join(str(number).removesuffix(".0") for number in numbers)

    def meaning(self, value: Value) -> str:
        return self.values.get(value, "the offsets are multiplied by these")


WEIGHTS = _Weights(
    "weights",
    {
        "1,1,1,1": "the offsets are not scaled",
        "10,10,5,5": "the offsets are scaled as in SSD and the second stage of Faster R-CNN",
        "20,20,10,10": "the offsets are scaled as in the second step of Cascade R-CNN",
        "30,30,15,15": "the offsets are scaled as in the third step of Cascade R-CNN",
    },
)
CLAMP = Axis(
    "clamp",
    {
        "upper": "a side grows by a factor of at most 1000/16",
        "none": "a side grows or shrinks by any factor",
        "both": "a side grows or shrinks by a factor of at most 1000/16",
    },
    number=(float, "t_w and t_h are at most this, once the weights are divided out"),
)
EPS = Axis(
    "eps",
    {
        0: "nothing is added to the sizes",
        1e-8: "about 1e-8 at most is added to the sizes or their ratio",
        1e-6: "about 1e-6 at most is added to the sizes or their ratio",
    },
    upper_bound=True,
    number=(float, "about this much at most is added to the sizes or their ratio"),
)

ENCODES = Rule(
    "offsets-are-relative-to-the-anchor",
    "The centre's shift is measured in anchor sizes, and each size as the log of its ratio.",
)
DECODES = Rule(
    "offsets-move-and-scale-the-anchor",
    "The centre moves by t_x and t_y anchor sizes, and the sides grow by exp(t_w) and exp(t_h).",
)
UNDOES = Rule("undoes-the-encoder", "Decoding the offsets of a box gives that box back.")

_CORNERS = ("x1", "y1", "x2", "y2")


def weights_keyword(usual: Sequence[float] = (1, 1, 1, 1)) -> Option:
    """The last choice has four different weights, so that no two can stand in for each other."""
    choices = (
        tuple(map(float, one)) for one in (usual, (1, 1, 1, 1), (10, 10, 5, 5), (4, 8, 2, 1))
    )
    return axis_keyword(
        "weights",
        "The four numbers that the offsets are multiplied by when they are encoded.",
        WEIGHTS.name,
        {weights: WEIGHTS.parse(weights) for weights in choices},
    )


def weights_of(conventions: Conventions) -> list[float]:
    return [float(weight) for weight in conventions["weights"].split(",")]


def clamps_of(conventions: Conventions) -> dict[str, Any]:
    clamp, usual = conventions["clamp"], reference.MAX_LOG_RATIO
    return {
        "min_log_ratio": -usual if clamp == "both" else None,
        "max_log_ratio": {"upper": usual, "both": usual, "none": None}.get(clamp, clamp),
    }


def _with_eps(case: Case, dtype: Dtype, eps: float) -> tuple[list[Bounded], list[Bounded]]:
    """The boxes and anchors, with room for an eps on either size or on their ratio."""
    boxes, anchors = (Bounded.rows(case[name], dtype) for name in ("boxes", "anchors"))
    room = eps / SAFETY
    # An eps on the ratio is that many anchor sizes on the box.
    box_room = room * np.tile(np.maximum(sides(case["anchors"]), 1), 2)
    return (
        Bounded(boxes.value, boxes.error + box_room, dtype).columns(),
        Bounded(anchors.value, anchors.error + room, dtype).columns(),
    )


def _pair_tags(case: Case) -> frozenset[str]:
    return tags(
        a_box_equal_to_its_anchor=(case["boxes"] == case["anchors"]).all(axis=1).any(),
        very_unlike_sizes=(pairs.size_ratios(case["boxes"], case["anchors"]) >= 16).any(),
    )


def judge_encoding(trial: Trial, conventions: Conventions) -> Verdict:
    boxes, anchors = _with_eps(trial.case, trial.no_finer_than(trial.output), conventions["eps"])
    weights = weights_of(conventions)
    return judge_values(
        ENCODES,
        trial.output,
        Bounded.stack(reference.encode_box(boxes, anchors, weights, conventions["pixel_offset"])),
        lambda row, column: f"t_{'xywh'[column]} of box {row}",
        resolution=np.array(weights) / 2,
        reached=_pair_tags(trial.case),
    )


def _judge_corners(
    rule: Rule, actual: Array, expected: Bounded, anchors: Array, reached: frozenset[str]
) -> Verdict:
    largest = np.maximum(sides(expected.value), sides(anchors)).max(axis=1, keepdims=True)
    return judge_values(
        rule,
        actual,
        expected,
        lambda row, column: f"{_CORNERS[column]} of box {row}",
        legal=expected.interval(floor=expected.dtype.tiniest),
        resolution=np.maximum(largest, abs(expected.value - anchors)) / 2,
        reached=reached,
    )


def judge_decoding(trial: Trial, conventions: Conventions) -> Verdict:
    offsets, anchors = trial.case["offsets"], trial.case["anchors"]
    dtype, weights = trial.no_finer_than(trial.output), weights_of(conventions)
    clamps = clamps_of(conventions)
    corners = Bounded.stack(
        reference.decode_box(
            Bounded.rounded(offsets, dtype).columns(),
            Bounded.rows(anchors, dtype).columns(),
            weights,
            conventions["pixel_offset"],
            **clamps,
        )
    )
    # The centre, the side or the factor that it grows by can overflow although a corner would fit.
    log_ratios = (offsets / weights)[:, 2:]
    factors = np.exp(np.minimum(log_ratios, float(clamps["max_log_ratio"] or np.inf)))
    reach = np.abs(corners.value).reshape(-1, 2, 2).max(axis=1)
    overflows = np.maximum(reach, factors) > dtype.real.highest / 2
    expected = Bounded(corners.value, np.where(np.tile(overflows, 2), np.inf, corners.error), dtype)
    reached = tags(
        zero_offsets=(offsets == 0).all(axis=1).any(),
        growth_past_the_clamp=(log_ratios > float(reference.MAX_LOG_RATIO)).any(),
    )
    return _judge_corners(DECODES, trial.output, expected, anchors, reached)


def judge_round_trip(trial: Trial, conventions: Conventions) -> Verdict:
    case, dtype = trial.case, trial.no_finer_than(trial.output)
    boxes, anchors = _with_eps(case, dtype, conventions["eps"])
    # The round trip hides the pixel offset, so either one's rounding is allowed.
    errors = [
        Bounded.stack(
            reference.decode_box(
                reference.encode_box(boxes, anchors, pixel_offset=offset),
                anchors,
                pixel_offset=offset,
                max_log_ratio=None,
            )
        ).error
        for offset in (0, 1)
    ]
    expected = Bounded(case["boxes"], np.maximum(*errors), dtype)
    return _judge_corners(UNDOES, trial.output, expected, case["anchors"], _pair_tags(case))


def encode_then_decode(
    function: Callable[..., Any],
    forward: Callable[..., Any],
    boxes: Any,
    anchors: Any,
    **keywords: Any,
) -> Any:
    return function(forward(boxes, anchors, **keywords), anchors, **keywords)


_ANCHORS = Field("anchors", ("boxes", 4), "corners")
_BOXES = array_of("(N, 4) boxes", lambda case: case["anchors"].shape, "corners")

ENCODE_BOXES = Operation(
    name="encode_boxes",
    summary="Each box as four offsets from its own anchor.",
    formula="t_x = (x - x_a) / w_a, t_y = (y - y_a) / h_a, t_w = log(w / w_a), t_h = log(h / h_a)",
    fields=(Field("boxes", ("boxes", 4), "corners"), _ANCHORS),
    returns=array_of("(N, 4) offsets", lambda case: case["anchors"].shape),
    axes=(WEIGHTS, PIXEL_OFFSET, EPS),
    rules=(ENCODES,),
    limits=pairs.box_limits(max_size_ratio=1000.0),
    precondition=pairs.have_area,
    probes=pairs.box_probes,
    build=pairs.build_boxes,
    build_large=pairs.large_boxes,
    judge=judge_encoding,
    answer=lambda case, conventions: reference.encode_boxes(
        **case, weights=weights_of(conventions), pixel_offset=conventions["pixel_offset"]
    ),
    hard_cases=("a box equal to its anchor", "very unlike sizes"),
    options=(weights_keyword(),),
)

_ROUND_TRIP = replace(
    ENCODE_BOXES,
    name="decode_boxes",
    summary="A decoder judged against its own encoder, forward(boxes, anchors).",
    formula="decode(forward(boxes, anchors), anchors) = boxes",
    returns=_BOXES,
    axes=(EPS,),
    rules=(UNDOES,),
    limits=pairs.box_limits(max_size_ratio=62.0),  # short of the usual clamp, which is not undone
    judge=judge_round_trip,
    answer=lambda case, conventions: case["boxes"],
    driver=encode_then_decode,
)

DECODE_BOXES = Operation(
    name="decode_boxes",
    summary="The box that each row of offsets makes of its own anchor.",
    formula="x = x_a + t_x w_a, y = y_a + t_y h_a, w = w_a exp(t_w), h = h_a exp(t_h)",
    fields=(Field("offsets", ("boxes", 4), type="real"), _ANCHORS),
    returns=_BOXES,
    axes=(WEIGHTS, CLAMP, PIXEL_OFFSET),
    rules=(DECODES,),
    limits=pairs.OFFSET_LIMITS,
    probes=pairs.offset_probes,
    build=pairs.build_offsets,
    build_large=pairs.large_offsets,
    judge=judge_decoding,
    answer=lambda case, conventions: reference.decode_boxes(
        **case,
        weights=weights_of(conventions),
        pixel_offset=conventions["pixel_offset"],
        **clamps_of(conventions),
    ),
    hard_cases=("zero offsets", "growth past the clamp"),
    round_trip=_ROUND_TRIP,
    mistakes=(
        Mistake(
            "The offsets are read as t_y, t_x, t_h, t_w, as TensorFlow's detectors give them.",
            "Reorder them: the operation's offsets are t_x, t_y, t_w, t_h.",
            lambda case: {"offsets": case["offsets"][:, [1, 0, 3, 2]]},
        ),
    ),
    options=ENCODE_BOXES.options,
)

OPERATIONS = (ENCODE_BOXES, DECODE_BOXES)

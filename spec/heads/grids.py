"""The decoders of YOLO's grids. What they return is the input of `postprocess`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from detspec.reference.heads import yolo as reference
from detspec.spec.boxes.limits import sides
from detspec.spec.core import fields
from detspec.spec.core.axes import Axis, Conventions
from detspec.spec.core.bounded import Bounded
from detspec.spec.core.domain import Case
from detspec.spec.core.dtypes import FLOATS, Array, Dtype
from detspec.spec.core.fields import Field, Layout
from detspec.spec.core.operation import Operation
from detspec.spec.core.outputs import Returns, read_array
from detspec.spec.core.source import Source
from detspec.spec.core.verdicts import Rule, Trial, Verdict, judge_values, tags
from detspec.spec.heads.grid_cases import Grids
from detspec.spec.heads.scores import softmax

SIZES = Axis("sizes", {"sqrt": "w and h are square roots of the sides", "plain": "they are sides"})
SCORING = Axis(
    "scoring",
    {
        "sigmoid": "each class has its own sigmoid, as from YOLOv3 on",
        "softmax": "the classes share a softmax, as in YOLOv2",
    },
)
CODER = Axis(
    "coder",
    {
        "exp": "the centre stays in its cell, and the anchor grows by exp(t)",
        "squared": "the centre is 2 sigmoid(t) - 1/2, and the anchor grows by (2 sigmoid(t))^2",
    },
)
BOX_ORDER = Axis(
    "box_order",
    {"anchor": "boxes come anchor by anchor", "cell": "boxes come cell by cell"},
)

BOXES_DECODED = Rule("boxes-follow-from-the-cell", "Each box is its cell's, moved and sized.")
SCORES_DECODED = Rule("scores-follow-from-the-cell", "Each score comes from its own box's numbers.")


def read_decoded(output: Any, shape: tuple[int, int, int]) -> Array:
    """(B, N, 4 + C): the corners, then the scores."""
    boxes, scores = output
    return np.concatenate([read_array(boxes, (*shape[:2], 4)), read_array(scores, shape)], axis=2)


def _verdict(actual: Array, prediction: reference.Prediction, case: Case) -> Verdict:
    """The prediction's numbers span the batch and the grid, in the order of the output."""
    columns = [*prediction[0], *prediction[1]]
    dtype = columns[0].dtype
    value, error = (
        np.stack(np.broadcast_arrays(*parts), axis=-1).reshape(actual.shape)
        for parts in ([c.value for c in columns], [c.error for c in columns])
    )
    corners = value[..., :4]
    # A box may go through centre form, whose side can overflow although both corners would fit.
    error[..., :4] += Bounded.rows(corners, dtype).error
    error[..., :4][np.tile(abs(sides(corners)) > dtype.highest / 2, 2)] = np.inf

    def name(image: int, box: int, column: int) -> str:
        what = ("x1", "y1", "x2", "y2")[column] if column < 4 else f"class {column - 4}'s score"
        return f"In image {image}, {what} of box {box}"

    expected = Bounded(value, error, dtype)
    wrong_box = not expected[..., :4].interval().holds(actual[..., :4]).all()
    # Only the kind of number that the rule is about is held to its interval.
    judged = expected[..., :4] if wrong_box else expected
    resolution = np.full(judged.value.shape, 1 / 4)
    resolution[..., :4] = abs(corners).max(axis=-1, keepdims=True, initial=1) / 2
    return judge_values(
        BOXES_DECODED if wrong_box else SCORES_DECODED,
        actual[..., :4] if wrong_box else actual,
        judged,
        name,
        resolution=resolution,
        reached=tags(
            a_grid_that_is_not_square=case["classes"].shape[1] != case["classes"].shape[2],
            a_saturated_score=((value[..., 4:] < dtype.unit) | (value[..., 4:] == 1)).any(),
        ),
    )


def _numbers(values: Any, dtype: Dtype) -> list[Bounded]:
    return Bounded.rounded(np.asarray(values, np.float64), dtype).columns()


def _counts(values: Any, dtype: Dtype) -> list[Bounded]:
    """Whole numbers, which are exact as far as the dtype can count."""
    return Bounded(values, abs(dtype.round(values) - values), dtype).columns()


def _cells(case: Case, dtype: Dtype, *more: int) -> list[Bounded]:
    """Each cell's row and column, with `more` axes after those of the grid."""
    grid = case["classes"].shape[1:3]
    return _counts(np.moveaxis(np.indices(grid), 0, -1).reshape(*grid, *more, 2), dtype)


def judge_yolov1(trial: Trial, conventions: Conventions) -> Verdict:
    case, dtype = trial.case, trial.no_finer_than(trial.output)
    prediction = reference.yolov1_prediction(
        _numbers(case["boxes"], dtype),
        _numbers(case["classes"][:, :, :, None], dtype),
        _cells(case, dtype, 1),
        _counts(case["classes"].shape[1:3], dtype),
        _counts(case["image_size"], dtype),
        conventions["sizes"],
    )
    return _verdict(trial.output, prediction, case)


def judge_yolov3(trial: Trial, conventions: Conventions) -> Verdict:
    case, dtype = trial.case, trial.no_finer_than(trial.output)
    box, scores = reference.yolov3_prediction(
        [*_numbers(case["boxes"], dtype), *_numbers(case["classes"], dtype)],
        _cells(case, dtype, 1),
        _numbers(case["anchors"], dtype),
        case["stride"],
        conventions["scoring"],
        conventions["coder"],
    )

    def ordered(x: Bounded) -> Bounded:
        place = 1 if conventions["box_order"] == "anchor" else 3
        return Bounded(np.moveaxis(x.value, 3, place), np.moveaxis(x.error, 3, place), dtype)

    return _verdict(trial.output, ([*map(ordered, box)], [*map(ordered, scores)]), case)


def judge_yolov8(trial: Trial, conventions: Conventions) -> Verdict:
    case, dtype = trial.case, trial.no_finer_than(trial.output)
    bins = case["boxes"]
    # All the sides at once. The reference takes a side with one bin for its distance.
    distances = Bounded.rounded(bins, dtype)
    if bins.shape[-1] > 1:
        distances = (softmax(bins, dtype) * np.arange(bins.shape[-1])).total()
    prediction = reference.yolov8_prediction(
        distances[..., 0].columns(),
        _numbers(case["classes"], dtype),
        _cells(case, dtype),
        case["stride"],
    )
    return _verdict(trial.output, prediction, case)


def _merged(array: Array) -> Array:
    """(B, H, W, ...) with all that a cell holds on one axis."""
    return array.reshape(*array.shape[:3], -1)


def _channels_first(array: Array) -> Array:
    return np.moveaxis(_merged(array), 3, 1).copy()


def _channels_last(array: Any, *runs: int) -> Array:
    """The inverse of `_channels_first`, with a cell's numbers split into `runs`."""
    moved = np.moveaxis(np.asarray(array), 1, 3)
    return moved.reshape(*moved.shape[:3], *runs, -1)


def _pack_yolov1(case: Case) -> tuple[Any, ...]:
    prediction = np.concatenate([_merged(case["boxes"]), case["classes"]], axis=3)
    return prediction, case["boxes"].shape[3], case["image_size"]


def _unpack_yolov1(prediction: Any, boxes_per_cell: int, image_size: Any) -> Case:
    boxes, classes = np.split(np.asarray(prediction), [5 * boxes_per_cell], axis=3)
    boxes = boxes.reshape(*boxes.shape[:3], boxes_per_cell, 5)
    return {"boxes": boxes, "classes": classes, "image_size": image_size}


def _pack_yolov3(case: Case) -> tuple[Any, ...]:
    cells = np.concatenate([case["boxes"], case["classes"]], axis=4)
    return _channels_first(cells), case["anchors"], case["stride"]


def _unpack_yolov3(prediction: Any, anchors: Any, stride: int) -> Case:
    boxes, classes = np.split(_channels_last(prediction, len(anchors)), [5], axis=4)
    return {"boxes": boxes, "classes": classes, "anchors": anchors, "stride": stride}


def _pack_yolov8(case: Case) -> tuple[Any, ...]:
    return _channels_first(case["boxes"]), _channels_first(case["classes"]), case["stride"]


def _unpack_yolov8(box_logits: Any, class_logits: Any, stride: int) -> Case:
    boxes, classes = _channels_last(box_logits, 4), _channels_last(class_logits)
    return {"boxes": boxes, "classes": classes, "stride": stride}


def _image_size(source: Source, sizes: Mapping[str, int]) -> Case:
    return {"image_size": (source.choice((448, 448, 375)), source.choice((500, 448, 1333)))}


def _stride(source: Source, sizes: Mapping[str, int]) -> Case:
    return {"stride": source.choice((8, 16, 32))}


def _anchors(source: Source, sizes: Mapping[str, int]) -> Case:
    anchors = [[source.integer(2, 800) / 2 for _ in range(2)] for _ in range(sizes["anchors"])]
    return {"anchors": anchors, **_stride(source, sizes)}


def _record(grids: Grids, *settings: Field, layout: Layout, function: Any, **own: Any) -> Operation:
    def shape(case: Case) -> Mapping[str, Any]:
        images, rows, columns, *_, classes = case["classes"].shape
        anchors = case["boxes"].shape[3] if "anchors" in grids.arrays[0].shape else 1
        return {"shape": (images, rows * columns * anchors, classes)}

    return Operation(
        name=function.__name__,
        fields=(*grids.arrays, *settings),
        layout=layout,
        returns=Returns("corner boxes (B, N, 4) and scores (B, N, C)", read_decoded, shape),
        rules=(BOXES_DECODED, SCORES_DECODED),
        limits=tuple(grids.limits()),
        dtypes=FLOATS,
        probes=grids.probes,
        build=grids.build,
        build_large=grids.build_large,
        answer=lambda case, conventions: function(*layout.pack(case), **conventions),
        hard_cases=("a grid that is not square", "a saturated score"),
        **own,
    )


_GRID = ("images", "rows", "columns")
_STRIDE = fields.integer("stride", least=1)

YOLOV1_DECODE = _record(
    Grids(
        (
            Field("boxes", (*_GRID, "anchors", 5), least=0, most=1),
            Field("classes", (*_GRID, "classes"), least=0, most=1),
        ),
        _image_size,
    ),
    Field("image_size", (2,), type="integer", plain=True, least=1),
    layout=Layout(("prediction", "boxes_per_cell", "image_size"), _pack_yolov1, _unpack_yolov1),
    function=reference.yolov1_decode,
    summary="From YOLOv1's (B, H, W, 5 K + C) to boxes and scores, cell by cell.",
    formula="x = (column + t_x) / W * width, w = t_w^2 * width, score = confidence * P(class)",
    axes=(SIZES,),
    judge=judge_yolov1,
)
YOLOV3_DECODE = _record(
    Grids(
        (Field("boxes", (*_GRID, "anchors", 5)), Field("classes", (*_GRID, "anchors", "classes"))),
        _anchors,
    ),
    Field("anchors", ("anchors", 2), least=1),
    _STRIDE,
    layout=Layout(("prediction", "anchors", "stride"), _pack_yolov3, _unpack_yolov3),
    function=reference.yolov3_decode,
    summary="From one level of YOLOv2, v3 or v5, (B, A (5 + C), H, W), to boxes and scores.",
    formula="x = (column + sigmoid(t_x)) * stride, w = w_a exp(t_w), "
    "score = sigmoid(objectness) * sigmoid(logit)",
    axes=(SCORING, CODER, BOX_ORDER),
    judge=judge_yolov3,
)
YOLOV8_DECODE = _record(
    Grids((Field("boxes", (*_GRID, 4, "bins")), Field("classes", (*_GRID, "classes"))), _stride),
    _STRIDE,
    layout=Layout(("box_logits", "class_logits", "stride"), _pack_yolov8, _unpack_yolov8),
    function=reference.yolov8_decode,
    summary="From one level of YOLOv8, (B, 4 R, H, W) and (B, C, H, W), to boxes and scores.",
    formula="left = sum of i * softmax(bins)_i, or the only bin; "
    "x1 = (column + 1/2 - left) * stride; score = sigmoid(logit)",
    judge=judge_yolov8,
)

OPERATIONS = (YOLOV1_DECODE, YOLOV3_DECODE, YOLOV8_DECODE)

"""Converting boxes between formats, and clipping them to an image."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from detspec.reference import boxes as reference
from detspec.spec.boxes import scenes
from detspec.spec.boxes.iou import PIXEL_OFFSET
from detspec.spec.boxes.limits import box_count_limits, coordinate_range, geometry_limits, sides
from detspec.spec.core.axes import Conventions
from detspec.spec.core.bounded import Bounded
from detspec.spec.core.domain import Case, Space
from detspec.spec.core.dtypes import Array
from detspec.spec.core.fields import Field, Layout
from detspec.spec.core.operation import Operation
from detspec.spec.core.outputs import array_of
from detspec.spec.core.source import RandomSource, Source
from detspec.spec.core.verdicts import Rule, Trial, Verdict, judge_values, tags

FORMATS = ("xyxy", "xywh", "cxcywh")

SAME_BOX = Rule("describes-the-same-box", "Each row is the same box, in the target format.")
IS_CLIPPED = Rule("is-the-part-inside", "Each coordinate is the nearest one inside the image.")

_BOXES = array_of("an (N, 4) array", lambda case: case["boxes"].shape)


def _ordinary(space: Space) -> Array:
    boxes = map(scenes.plain_placement(space).of, [(1, 2, 4, 9), (0, 3, 12, 5), (7, 1, 15, 14)])
    return scenes.filled(scenes.as_corners([*boxes]), space)


def _scene(source: Source, space: Space) -> Array:
    shared = scenes.placement(source, space)
    low = 0 if source.chance(0.05) else 1
    motifs = source.several(lambda s: scenes.placed_motif(s, space, 0.5, shared), low, 3, 0.4)
    return scenes.filled(scenes.as_corners([box for motif in motifs for box in motif]), space)


def _crowds(source: RandomSource, space: Space) -> Iterator[Array]:
    return (scenes.clustered(source, space, count, 0.5) for count in space.large_counts("boxes"))


def _coordinate(row: int, column: int) -> str:
    return f"Coordinate {column} of box {row}"


def _converted(boxes: Array, source: int, target: int) -> Array:
    return np.stack(reference.convert_box([*boxes.T], FORMATS[source], FORMATS[target]), axis=-1)


def _corners(case: Case) -> Array:
    return _converted(case["boxes"], case["source"], 0)


def _conversion(corners: Array, source: int, target: int) -> Case:
    return {"boxes": _converted(corners, 0, source), "source": source, "target": target}


def _judge_conversion(trial: Trial, conventions: Conventions) -> Verdict:
    case, dtype = trial.case, trial.no_finer_than(trial.output)
    formats = FORMATS[case["source"]], FORMATS[case["target"]]
    columns = Bounded.rows(case["boxes"], dtype).columns()
    right = Bounded.stack(reference.convert_box(columns, *formats))
    largest = abs(case["boxes"]).max(axis=-1, keepdims=True)
    # A box that the dtype cannot hold in the target format has no right answer.
    fits = ((dtype.lowest <= right.value) & (right.value <= dtype.highest)).all(-1, keepdims=True)
    return judge_values(
        SAME_BOX,
        trial.output,
        right,
        _coordinate,
        legal=right.interval(floor=np.where(fits, dtype.unit * largest, np.inf)),
        resolution=np.where(fits, largest / 4, np.inf),
        reached=tags(
            a_fractional_centre=formats[1] == "cxcywh" and (right.value[:, :2] % 1).any(),
            the_same_format_twice=formats[0] == formats[1],
        ),
    )


def _format(name: str) -> Field:
    return Field(name, type="integer", plain=True, least=0, most=2, simplest=(0, 1, 2))


_CHANGES = [*itertools.permutations(range(3), 2), *((same, same) for same in range(3))]

BOX_CONVERT = Operation(
    name="box_convert",
    summary='Boxes from one of the formats "xyxy", "xywh" and "cxcywh" to another.',
    formula="w = x2 - x1, cx = (x1 + x2) / 2, and likewise for h and cy",
    fields=(Field("boxes", ("boxes", 4)), _format("source"), _format("target")),
    layout=Layout(
        ("boxes", "source", "target"),
        lambda case: (case["boxes"], FORMATS[case["source"]], FORMATS[case["target"]]),
        lambda boxes, source, target: {
            "boxes": boxes,
            "source": FORMATS.index(source),
            "target": FORMATS.index(target),
        },
    ),
    precondition=lambda case: bool((sides(_corners(case)) >= 0).all()),
    returns=_BOXES,
    rules=(SAME_BOX,),
    limits=(*box_count_limits("boxes"), *geometry_limits(_corners)),
    probes=lambda space: (_conversion(_ordinary(space), *change) for change in _CHANGES),
    build=lambda source, space: _conversion(_scene(source, space), *source.choice(_CHANGES)),
    build_large=lambda source, space: (
        _conversion(boxes, *change) for boxes in _crowds(source, space) for change in _CHANGES
    ),
    judge=_judge_conversion,
    answer=lambda case, _: reference.box_convert(
        case["boxes"], FORMATS[case["source"]], FORMATS[case["target"]]
    ),
    hard_cases=("a fractional centre", "the same format twice"),
)


def _judge_clipping(trial: Trial, conventions: Conventions) -> Verdict:
    boxes, dtype = trial.case["boxes"], trial.no_finer_than(trial.output)
    size = np.array(trial.case["image_size"]) - conventions["pixel_offset"]
    height, width = Bounded.rounded(size, dtype).columns()
    columns = Bounded.rounded(boxes, dtype).columns()
    right = Bounded.stack(reference.clip_box(columns, height, width))
    return judge_values(
        IS_CLIPPED,
        trial.output,
        right,
        _coordinate,
        legal=right.interval(floor=dtype.real.tiniest),
        resolution=max(trial.case["image_size"]) / 4,
        reached=tags(
            a_box_across_the_border=(
                (boxes[:, :2] < size[::-1]) & (boxes[:, 2:] > size[::-1])
            ).any(),
            a_box_outside_the_image=(boxes[:, :2] > size[::-1]).any(),
        ),
    )


def _in_an_image(boxes: Array, source: Source, space: Space) -> Case:
    """The border runs through the boxes, along an edge of one, or anywhere."""

    def side(edges: Array) -> float:
        if edges.size and source.chance(0.8):
            return float(
                np.floor(source.choice(edges.ravel().tolist())) + source.choice((0, -1, 1))
            )
        return source.integer(1, 1333)

    size = np.array([side(boxes[:, 1::2]), side(boxes[:, 0::2])])
    return {"boxes": boxes, "image_size": size.clip(1, max(coordinate_range(space)[1], 1))}


def _clipping_probes(space: Space) -> Iterator[Case]:
    boxes = _ordinary(space)
    yield {"boxes": boxes, "image_size": np.maximum(boxes.max(axis=0)[[3, 2]] * 0.6, 1)}


def _clipped(case: Case, conventions: Conventions) -> Any:
    offset = conventions["pixel_offset"]
    return reference.clip_boxes(case["boxes"], case["image_size"], pixel_offset=offset)


CLIP_BOXES = Operation(
    name="clip_boxes",
    summary="Boxes cut to an image of (height, width).",
    formula="x = min(max(x, 0), width), y = min(max(y, 0), height)",
    fields=(
        Field("boxes", ("boxes", 4), "corners"),
        Field("image_size", (2,), type="integer", plain=True, least=1),
    ),
    returns=replace(_BOXES, role="corners"),
    axes=(PIXEL_OFFSET,),
    rules=(IS_CLIPPED,),
    limits=(*box_count_limits("boxes"), *geometry_limits(lambda case: case["boxes"])),
    probes=_clipping_probes,
    build=lambda source, space: _in_an_image(_scene(source, space), source, space),
    build_large=lambda source, space: (
        _in_an_image(boxes, source, space) for boxes in _crowds(source, space)
    ),
    judge=_judge_clipping,
    answer=_clipped,
    hard_cases=("a box across the border", "a box outside the image"),
)

OPERATIONS = (BOX_CONVERT, CLIP_BOXES)

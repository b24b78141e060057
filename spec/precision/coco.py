"""COCO's twelve figures."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from detspec.reference import precision
from detspec.reference.precision import coco as reference
from detspec.reference.precision.coco import USUAL_CAPS
from detspec.spec.boxes.scenes import plain_placement
from detspec.spec.core.axes import UNSPECIFIED, Conventions
from detspec.spec.core.domain import Case, Space
from detspec.spec.core.fields import Field, Layout
from detspec.spec.core.operation import Operation, Option
from detspec.spec.core.options import BATCHES, with_argument
from detspec.spec.core.outputs import Returns
from detspec.spec.core.source import Source
from detspec.spec.precision import axes, cells, coco_judge, curves, masks, options, scenes, table
from detspec.spec.precision.mistakes import mistakes_of

# Lattice units of 1, 8 and 32 pixels make a motif small, about medium and mostly large.
_EXPONENTS = (0, 3, 5)
# No usual cap moves to another place, so that a recall can be named by either.
_CAPS = (USUAL_CAPS, (1, 10, 300), (1, 2, 3), (2, 3, 5), (1, 3, 100), (1, 10, 1000))


def probes(space: Space) -> Iterator[Case]:
    yield from scenes.curve_probes(space)
    yield from scenes.matching_probes(space)
    for shared, union in ((3, 5), (3, 4), (4, 5), (11, 20), (17, 20)):
        yield scenes.in_order([cells.nested(shared, union)], space)
    for cap in USUAL_CAPS[1:]:
        yield from scenes.cap_probes(space, cap)


def build(source: Source, space: Space) -> Case:
    if source.chance(0.3):
        places = [scenes.placement(source, space)]
    else:
        exponents = source.choice(((3,), (0, 3, 5), (3, 4), (0,), (5, 6)))
        places = [plain_placement(space, exponent) for exponent in exponents]
    threshold = source.choice((0.5, 0.75, 0.55, 0.95, 0.7))
    return scenes.small_scene(
        source, space, threshold, cells.GRADED, lambda source: source.choice(places), 0.55
    )


def _images(case: Case) -> tuple[Any, Any]:
    return masks.pack(case) if "masks" in case else table.pack(case)


def answer(case: Case, conventions: Conventions) -> Any:
    def grid(axis: str) -> Any:
        return "float64" if conventions[axis] == UNSPECIFIED else conventions[axis]

    return reference.coco_eval(
        *_images(case),
        iou_type="segm" if "masks" in case else "bbox",
        max_dets=case.get("max_dets", USUAL_CAPS),
        matching=curves.reference_matching(conventions),
        predicted_area=conventions.get("predicted_area", "mask"),
        recall_grid=grid("recall_grid"),
        iou_grid=grid("iou_grid"),
    )


def _curves(case: Case, conventions: Conventions) -> dict[str, list[tuple[float, float]]]:
    matching = curves.reference_matching(conventions)
    classes = precision.groups_by_class(
        *_images(case), matching.pixel_offset, masks="masks" in case
    )
    settings = 0.5, matching, case.get("max_dets", USUAL_CAPS)[-1]
    rankings = {label: precision.ranking(own, *settings) for label, own in classes.items()}
    return curves.plotted(rankings, " at IoU 0.5")


def _with_caps(record: Operation) -> Operation:
    field = Field("max_dets", (3,), type="integer", plain=True, least=1, simplest=_CAPS)

    def draw(source: Source, space: Space, case: Case) -> Any:
        return _CAPS[1] if len(case["scores"]) > axes.COCO_CAP else source.choice(_CAPS)

    return replace(
        with_argument(record, field, draw),
        precondition=lambda case: _rises(case["max_dets"]) and record.precondition(case),
        axes=(*record.axes, axes.HEADLINE_CAP),
    )


def _rises(caps: tuple[int, int, int]) -> bool:
    return caps[0] < caps[1] < caps[2]


MAX_DETS = Option(
    "max_dets",
    "Three rising caps on the predictions of a class in an image, in the place of (1, 10, 100). "
    "The recalls keep their names or take those of the caps, such as AR300. "
    "Every other figure takes the largest cap.",
    _with_caps,
)

COCO_EVAL = Operation(
    name="coco_eval",
    summary="COCO's AP and AR over ten IoU thresholds, three object sizes and three caps.",
    formula="AP = mean over classes, IoU 0.5:0.05:0.95 and recall 0:0.01:1 of the envelope; "
    "AR = mean over classes and IoU of the last recall",
    fields=(table.BOXES, *table.COLUMNS, *table.IMAGES),
    layout=Layout(("predictions", "targets"), table.pack, table.unpack),
    precondition=table.is_scene,
    returns=Returns(
        f"a dict with any of {', '.join(reference.figures())}",
        coco_judge.read_figures,
        lambda case: {"names": tuple(coco_judge.figures_of(case))},
    ),
    axes=axes.COCO_AXES,
    rules=(curves.FOLLOWS_THE_CURVE, coco_judge.COUNTS_THE_HITS, coco_judge.MARKS_EMPTY_RANGES),
    limits=(*table.scene_limits(120, 400), *table.GEOMETRY_LIMITS),
    probes=probes,
    build=build,
    build_large=partial(scenes.build_large, motifs=cells.GRADED, exponents=_EXPONENTS),
    judge=coco_judge.judge,
    answer=answer,
    curves=_curves,
    mistakes=mistakes_of(coco_judge.judge),
    hard_cases=(*curves.HARD_CASES, *coco_judge.SIZES, "all twelve figures"),
    # Masks paint the probes of the options before them. Those after them wrap their layout.
    options=(options.ISCROWD, options.AREA, masks.MASKS, options.FLAT_EMPTIES, MAX_DETS, BATCHES),
)

OPERATIONS = (COCO_EVAL,)

"""Dense heads that are trained to give one box an object, and so take the best without NMS."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from detspec.reference.heads import yolo as reference
from detspec.spec.boxes import scenes
from detspec.spec.core.axes import Axis, Conventions
from detspec.spec.core.domain import Case, Space
from detspec.spec.core.options import without
from detspec.spec.core.verdicts import Trial, Verdict
from detspec.spec.heads import axes, dense, options
from detspec.spec.heads.judge import RULES, judge_images
from detspec.spec.suppression import cases
from detspec.spec.suppression.axes import OUTPUT_ORDER, fixing
from detspec.spec.suppression.selection import Stages

CAP = Axis(
    "cap",
    {
        "anchors": "an image has at most as many detections as anchors",
        "as_given": "only max_detections bounds the detections",
    },
)


def judge(trial: Trial, conventions: Conventions) -> Verdict:
    case, anchors = trial.case, trial.case["boxes"].shape[1]
    most = case["max_detections"]
    most = anchors if anchors < most and conventions["cap"] == "anchors" else most
    stages, limit = Stages(top_k=most), case["score_threshold"]
    return judge_images(dense.decoded(trial), trial.output, limit, stages, conventions)


def probes(space: Space) -> Iterator[Case]:
    inner = dense.scene_space(space)
    place, limit = scenes.plain_placement(inner), cases.nearest(inner, "score_threshold", 0.25)

    def probe(*rows: tuple[float, float]) -> Case:
        items = [cases.Item(place.of((x, 0, x + 3, 3)), 0) for x in range(len(rows))]
        case = dense.batch_of([cases.scene_of(items, inner)], inner, 2, 0.5)
        corner = case["scores"][:, : len(rows), :2]
        corner[:] = np.array(rows)[: corner.shape[1], : corner.shape[2]]
        return case

    yield next(dense.probes(inner))
    yield probe((0.625, 0), (0, 0.875), (0.75, 0))
    yield probe((0.75, 0.625), (0, 0))
    yield probe((0.75, 0.625), (0.875, 0))
    yield from (probe((limit + step, 0)) for step in (0, 2**-7, -(2**-7)))


NMS_FREE_POSTPROCESS = replace(
    dense.POSTPROCESS,
    name="nms_free_postprocess",
    summary="The post-processing of YOLOv10 and YOLO26, from decoded boxes and class scores.",
    formula="Score filter, then the best (anchor, class) pairs. No NMS.",
    fields=tuple(field for field in dense.POSTPROCESS.fields if field.name != "iou_threshold"),
    axes=(axes.SCORE_CMP, axes.usually(axes.MULTI_LABEL, True), CAP, OUTPUT_ORDER),
    rules=RULES,
    limits=tuple(limit for limit in dense.POSTPROCESS.limits if "iou" not in limit.key),
    probes=probes,
    build=lambda source, space: dense.build(source, dense.scene_space(space)),
    build_large=lambda source, space: dense.build_large(source, dense.scene_space(space)),
    judge=judge,
    answer=lambda case, conventions: reference.nms_free_postprocess(
        **without(case, "classes"),
        cap=conventions["cap"],
        selection=axes.selection_of(
            fixing(conventions, max_candidates="all"), **options.class_filter(case, conventions)
        ),
    ),
    hard_cases=("a score on the threshold", "several passing classes", "a cap that binds"),
    options=(options.CLASSES, options.MULTI_LABEL),
)

OPERATIONS = (NMS_FREE_POSTPROCESS,)

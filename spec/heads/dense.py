"""Heads that score every anchor in every class and then suppress: the generic one, and YOLOv8."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from detspec.reference import heads as reference
from detspec.reference.boxes import centre_to_corners
from detspec.spec.boxes import scenes
from detspec.spec.boxes.limits import box_count_limits, geometry_limits, sides
from detspec.spec.core import fields
from detspec.spec.core.axes import Conventions
from detspec.spec.core.bounded import Bounded
from detspec.spec.core.domain import Case, Limit, Space, count_limits
from detspec.spec.core.dtypes import FLOATS, Array
from detspec.spec.core.fields import Field, Layout
from detspec.spec.core.operation import Operation
from detspec.spec.core.options import without
from detspec.spec.core.source import RandomSource, Source
from detspec.spec.core.verdicts import Trial, Verdict
from detspec.spec.heads import axes, mistakes, options
from detspec.spec.heads.judge import RULES, Decoded, judge_images
from detspec.spec.heads.outputs import detections
from detspec.spec.suppression import cases
from detspec.spec.suppression.axes import OUTPUT_ORDER, OVERLAP_AXES, overlap_of
from detspec.spec.suppression.cases import Item, Scene
from detspec.spec.suppression.selection import KEPT_APART, Stages


def _stages(case: Case, conventions: Conventions) -> Stages:
    """Reads an axis only if the case has enough candidates or classes for it to matter."""
    passing = case["scores"] >= case["score_threshold"] / 2
    cap = case["max_detections"]
    top_k = conventions["top_k"] if passing.sum(axis=(1, 2)).max() > cap else "after"
    mixed = int(passing.any(axis=(0, 1)).sum()) > 1
    limits = [axes.max_candidates(conventions), cap if top_k == "before" else None]
    return Stages(
        top_k=min((limit for limit in limits if limit is not None), default=None),
        iou_threshold=case["iou_threshold"],
        nms_per="image" if mixed and conventions["class_mode"] == "agnostic" else "class",
        cap=cap,
        cap_per_class=top_k == "per_class",
    )


def decoded(
    trial: Trial, decode: Callable[[Bounded], Bounded] = lambda boxes: boxes
) -> list[Decoded]:
    case, dtype = trial.case, trial.no_finer_than(*trial.output)
    boxes = decode(Bounded.rows(case["boxes"], dtype))
    scores = (Bounded.exactly if dtype == trial.dtype else Bounded.rounded)(case["scores"], dtype)
    wanted = options.wanted_classes(case)
    return [Decoded(boxes[i], scores[i], wanted=wanted) for i in range(len(trial.output))]


def _judge(
    trial: Trial,
    conventions: Conventions,
    decode: Callable[[Bounded], Bounded] = lambda boxes: boxes,
    suppressed_as: Callable[[Bounded], Bounded] | None = None,
) -> Verdict:
    limit, stages = trial.case["score_threshold"], _stages(trial.case, conventions)
    images = decoded(trial, decode)
    if suppressed_as:
        images = [
            one._replace(boxes=suppressed_as(one.boxes), reported=one.boxes) for one in images
        ]
    return judge_images(images, trial.output, limit, stages, conventions)


_judge_yolo = partial(_judge, decode=lambda box: Bounded.stack(centre_to_corners(box.columns())))


def batch_of(
    images: Sequence[Scene],
    space: Space,
    classes: int,
    iou_threshold: float,
    score_threshold: float = 0.25,
    cap: int = 100,
) -> Case:
    """A batch: each scene's scores spread into a matrix, its anchors padded to one count."""
    images = [images[i % len(images)] for i in range(space.count("images", len(images)))]
    count, classes = max(len(image.boxes) for image in images), space.count("classes", classes)
    images = [cases.padded(image, count, space) for image in images]
    scores = np.full((len(images), count, classes), space["min_score"])
    for matrix, image in zip(scores, images, strict=True):
        matrix[np.arange(count), image.labels % classes] = image.scores
    return {
        "boxes": np.stack([image.boxes for image in images]),
        "scores": scores,
        "score_threshold": cases.nearest(space, "score_threshold", score_threshold),
        "iou_threshold": iou_threshold,
        "max_detections": space.count("detections", cap),
    }


def scene_space(space: Space, **bounds: object) -> Space:
    """The domain in which to build scored scenes for another head, whose own domain is `space`."""
    keys = {limit.key for limit in POSTPROCESS.limits}
    shared = {key: bound for key, bound in space.bounds.items() if key in keys}
    return Space(space.dtype, POSTPROCESS.limits, shared | bounds)


def probes(space: Space) -> Iterator[Case]:
    suppression = list(cases.probe_scenes(space))
    ordinary, limit = suppression[0]
    yield batch_of([ordinary, suppression[2][0]], space, 3, limit)
    yield from (batch_of([scene], space, 1, limit) for scene, _ in suppression)

    def batch(*items: tuple[int, float, int], cap: int = 100) -> Case:
        """Items are (place, score, label). Equal places are equal boxes, others are apart."""
        place = scenes.plain_placement(space)
        placed = [Item(place.of((5 * x, 0, 5 * x + 3, 3)), s, c) for x, s, c in items]
        return batch_of([cases.scene_of(placed, space)], space, 2, limit, cap=cap)

    yield batch((0, 0.75, 0), (0, 0.625, 1))
    yield batch((0, 0.625, 0), (1, 0.875, 1), (2, 0.75, 0))
    yield batch((0, 0.875, 0), (0, 0.75, 0), (1, 0.625, 0), cap=2)
    yield batch((0, 0.875, 0), (1, 0.75, 1), (2, 0.625, 0), cap=1)
    for step in (0, 2**-7, -(2**-7)):
        yield batch((0, cases.nearest(space, "score_threshold", 0.25) + step, 0))
    two_labels = batch((0, 0.75, 0))
    two_labels["scores"][:, 0, -1] = 0.625
    yield two_labels


def build(source: Source, space: Space) -> Case:
    iou_threshold = cases.iou_threshold(source, space)
    score_threshold = cases.threshold(source, space, "score_threshold", (0.05, 0.001, 0.3))
    classes = space.count("classes", source.choice((1, 2, 3, 3, 5, 80, space["max_classes"])))
    images = source.several(
        lambda source: cases.scene(source, space, iou_threshold, classes, score_threshold or 0.5),
        low=1,
        high=3,
        more=0.25,
    )
    cap = source.choice((100, 100, 300, 1, 2, 3, 5))
    case = batch_of(images, space, classes, iou_threshold, score_threshold, cap)

    def second_class(source: Source) -> None:
        image, anchor, label = (source.integer(0, size - 1) for size in case["scores"].shape)
        row = case["scores"][image, anchor]
        row[label] = source.choice((row.max() / 2, row.max(), source.real(0, 1)))

    if case["scores"].size and source.chance(0.4):
        source.several(second_class, 1, 4, more=0.5)
    if case["scores"].size and classes > 5 and source.chance(0.25):  # more than a shortlist holds
        case["scores"][0, 0, -12:] = 1 - np.arange(min(classes, 12)) / 32
    return case


def build_large(source: RandomSource, space: Space) -> Iterator[Case]:
    most = space["max_classes"]
    for scene, limit in cases.crowds(source, space, most):
        count = len(scene.boxes)
        cap = source.choice((count, count, 100, 300))
        classes = most if count in (129, space["max_boxes"]) else source.choice((2, 3, most))
        images = [scene]
        if count < 200:
            # Unlike images, so that one judged by another's boxes or scores is noticed.
            rng = source.bulk()
            images += [Scene(*map(rng.permutation, scene)) for _ in range(space["max_images"] - 1)]
        case = batch_of(images, space, classes, limit, source.choice((0.001, 0.25)), cap)
        # Real scores are never zero, and some anchors pass in a second class.
        noise = source.bulk().random(case["scores"].shape)
        faint = noise * case["score_threshold"] / 2
        case["scores"] = np.maximum(
            case["scores"], np.where(noise > 0.1 / classes, faint, 0.5 - noise)
        )
        yield case
        if _is_a_pile(scene):
            yield case | {"max_detections": space.count("detections", 2)}
    # One anchor passes in every class.
    scene, limit = next(cases.probe_scenes(space))
    case = batch_of([cases.padded(scene, space.count("boxes", 99), space)], space, most, limit)
    case["scores"][:, :1] = np.linspace(0.375, 0.5, case["scores"].shape[2])
    yield case


def _is_a_pile(scene: Scene) -> bool:
    return 8 * len(np.unique(scene.boxes, axis=0)) < len(scene.boxes)


def _limits(corners: Callable[[Case], Array]) -> tuple[Limit, ...]:
    return (
        *count_limits("images", lambda case: [len(case["scores"])], 1, 8, narrower=(1,)),
        *box_count_limits("boxes", axis=1),
        *count_limits("classes", lambda case: [case["scores"].shape[2]], 1, 91, narrower=(1,)),
        *count_limits("detections", lambda case: [case["max_detections"]], 1, 3000),
        *geometry_limits(corners),
        *cases.score_limits(0.0, lambda case: case["scores"]),
        *cases.threshold_limits("score_threshold"),
        *cases.threshold_limits("iou_threshold"),
    )


def _selection(case: Case, conventions: Conventions) -> reference.Selection:
    return axes.selection_of(
        conventions,
        class_mode=conventions["class_mode"],
        top_k=conventions["top_k"],
        overlap=overlap_of(conventions),
        **options.class_filter(case, conventions),
    )


_SETTINGS = (
    fields.threshold("score_threshold"),
    fields.threshold("iou_threshold"),
    fields.integer("max_detections", least=1),
)
_SCORES = Field("scores", ("images", "boxes", "classes"), "scores", "real")

POSTPROCESS = Operation(
    name="postprocess",
    summary="From decoded boxes and class scores to each image's detections.",
    formula="Score filter, then top-k, then NMS within each class, then the cap.",
    fields=(Field("boxes", ("images", "boxes", 4), "corners"), _SCORES, *_SETTINGS),
    returns=detections(lambda case: len(case["boxes"])),
    axes=(
        axes.SCORE_CMP,
        axes.MULTI_LABEL,
        axes.MAX_CANDIDATES,
        axes.CLASS_MODE,
        axes.TOP_K,
        *OVERLAP_AXES,
        OUTPUT_ORDER,
    ),
    rules=(*RULES, KEPT_APART),
    limits=_limits(lambda case: case["boxes"]),
    probes=probes,
    build=build,
    build_large=build_large,
    judge=_judge,
    mistakes=tuple(mistakes.of_box_formats(_judge)),
    answer=lambda case, conventions: reference.postprocess(
        **without(case, "classes"), selection=_selection(case, conventions)
    ),
    hard_cases=(
        "a score on the threshold",
        "several passing classes",
        "a cap that binds",
        "IoU on the threshold",
        "a chain of overlaps",
    ),
    options=(options.CLASSES, options.CLASS_AGNOSTIC, options.MULTI_LABEL, options.MAX_CANDIDATES),
)


def _with_centres(case: Case) -> Case:
    corners = case["boxes"]
    centres = (corners[..., :2] + corners[..., 2:]) / 2
    return case | {"boxes": np.concatenate([centres, sides(corners)], axis=-1)}


def _pack_yolo(case: Case) -> tuple[Any, ...]:
    anchors = np.concatenate([case["boxes"], case["scores"]], axis=2)
    return anchors.transpose(0, 2, 1).copy(), *(case[setting.name] for setting in _SETTINGS)


def _unpack_yolo(prediction: Any, **settings: Any) -> Case:
    anchors = np.asarray(prediction).transpose(0, 2, 1)
    return {"boxes": anchors[..., :4], "scores": anchors[..., 4:], **settings}


YOLO_POSTPROCESS = replace(
    POSTPROCESS,
    name="yolo_postprocess",
    summary="YOLOv8's post-processing of its raw (B, 4 + C, N) output.",
    formula="Centre boxes become corners; then as postprocess.",
    fields=(Field("boxes", ("images", "boxes", 4), "centres"), _SCORES, *_SETTINGS),
    layout=Layout(("prediction", *(field.name for field in _SETTINGS)), _pack_yolo, _unpack_yolo),
    limits=_limits(lambda case: np.stack(centre_to_corners(case["boxes"].T), axis=-1)),
    dtypes=FLOATS,
    probes=lambda space: map(_with_centres, probes(space)),
    build=lambda source, space: _with_centres(build(source, space)),
    build_large=lambda source, space: map(_with_centres, build_large(source, space)),
    judge=_judge_yolo,
    mistakes=tuple(mistakes.of_box_formats(_judge_yolo)),
    answer=lambda case, conventions: reference.yolo_postprocess(
        *_pack_yolo(case), selection=_selection(case, conventions)
    ),
)

OPERATIONS = (POSTPROCESS, YOLO_POSTPROCESS)

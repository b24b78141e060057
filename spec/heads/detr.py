"""Heads that predict a set: DETR and its descendants. They need no NMS."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from detspec.reference import heads as reference
from detspec.spec.core import fields
from detspec.spec.core.axes import Axis, Conventions
from detspec.spec.core.bounded import Bounded
from detspec.spec.core.domain import Case, Limit, Space, count_limits
from detspec.spec.core.dtypes import FLOATS, Array, Dtype
from detspec.spec.core.fields import Field
from detspec.spec.core.operation import Operation
from detspec.spec.core.source import RandomSource, Source
from detspec.spec.core.verdicts import Trial, Verdict
from detspec.spec.heads import axes, options
from detspec.spec.heads.judge import RULES, Decoded, judge_images
from detspec.spec.heads.mistakes import SIZES_SWAPPED
from detspec.spec.heads.outputs import detections
from detspec.spec.heads.scores import LARGEST_COARSE_LOGIT, clear_of, sigmoid, softmax
from detspec.spec.suppression import cases
from detspec.spec.suppression.axes import OUTPUT_ORDER
from detspec.spec.suppression.selection import Stages

SCORING = Axis(
    "scoring",
    {
        "softmax": "softmax over the classes, of which the last is 'no object'",
        "sigmoid": "each class has its own sigmoid",
    },
)
CLIP = Axis("clip", {False: "boxes may leave the image", True: "boxes are clipped to the image"})
MAX_CANDIDATES = replace(
    axes.MAX_CANDIDATES,
    values={
        "queries": "at most as many detections as queries",
        100: "at most the 100 best detections",
        300: "at most the 300 best detections",
    },
    number=(int, "at most this many of the best detections"),
)


def _scores(logits: Array, dtype: Dtype, scoring: str) -> Bounded:
    return softmax(logits, dtype)[..., :-1] if scoring == "softmax" else sigmoid(logits, dtype)


def judge(trial: Trial, conventions: Conventions) -> Verdict:
    case, dtype = trial.case, trial.no_finer_than(*trial.output)
    logits = case["logits"]
    scores = _scores(logits, dtype, conventions["scoring"])
    height, width = Bounded.rounded(case["image_sizes"][:, None], dtype).columns()
    centres = Bounded.rows(case["boxes"], dtype).columns()
    boxes = Bounded.stack(reference.detr_box(centres, height, width, conventions["clip"]))
    images = [Decoded(boxes[image], scores[image]) for image in range(len(logits))]
    stages = Stages(top_k=axes.max_candidates(conventions) or logits.shape[1])
    return judge_images(images, trial.output, case["score_threshold"], stages, conventions)


def _case(logits: Any, boxes: Any, sizes: Sequence[Any], limit: float, space: Space) -> Case:
    """Repeat images and queries, and add hopeless classes, up to the domain's least counts."""
    logits, boxes = np.asarray(logits, np.float64), np.asarray(boxes, np.float64)
    images, queries, classes = logits.shape
    image = np.arange(space.count("images", images)) % images
    query = np.arange(space.count("queries", queries)) % queries
    extra = max(space.count("classes", classes) - classes, 0)
    logits = np.pad(logits, ((0, 0), (0, 0), (extra, 0)), constant_values=-20)
    return {
        "logits": logits[image][:, query].clip(-space["max_logit"], space["max_logit"]),
        "boxes": boxes[image][:, query],
        "score_threshold": cases.nearest(space, "score_threshold", limit),
        "image_sizes": np.minimum(np.array(sizes)[image], space["max_image_side"]),
    }


def probes(space: Space) -> Iterator[Case]:
    boxes = [[0.5, 0.25, 0.5, 0.25], [0.25, 0.5, 0.25, 0.5], [0.125, 0.875, 0.5, 0.5]]
    logits = [[2, -3, -4, -3, -2], [-2, 4, -3, -4, -3], [-4, -3, 3, -2, -3]]
    yield _case([logits, logits[::-1]], [boxes, boxes], [(48, 64), (80, 32)], 0.5, space)
    yield _case([[[1, 2, -4], [-4, -4, 4]]], [boxes[:2]], [(48, 64)], 0.25, space)
    yield _case([[[1, 2, -4], [-4, -4, -3]]], [boxes[:2]], [(48, 64)], 0.25, space)
    for logit in (0, 2**-4, -(2**-4)):
        yield _case([[[logit, 0], [-4, -2]]], [boxes[:2]], [(48, 64)], 0.5, space)
    many = np.stack([np.linspace(4, 1, 301), np.full(301, -4)], axis=-1)
    yield _case([many], [np.linspace(boxes[0], boxes[1], 301)], [(480, 640)], 0.5, space)


def _image_size(source: Source, space: Space) -> tuple[int, int]:
    most = source.choice((8, 1333, space["max_image_side"]))
    return source.integer(1, most), source.integer(1, most)


def build(source: Source, space: Space) -> Case:
    classes = space.count("classes", source.choice((2, 3, 3, 5, 81)))
    style = source.choice(("integers", "real", "real", "saturated"))

    def logit(source: Source) -> float:
        if style == "real":
            return source.real(-5, 5)
        large = (17, 30, -30, space["max_logit"], -space["max_logit"])
        return source.choice((0, 1, -1, 2, -2, 4, -4, *(large if style == "saturated" else ())))

    def query(source: Source) -> list[float]:
        row = [source.choice((-4.0, -9.0, 0.0) if classes == 2 else (-4.0, -9.0))] * classes
        for _ in range(source.integer(1, 3)):
            row[source.choice((0, classes - 1, source.below(classes)))] = logit(source)
        if source.chance(0.5):
            return [source.real(0, 1) for _ in range(4)] + row
        return [source.choice((4, 2, 1, 6, 8, 0)) / 8 for _ in range(4)] + row

    images = source.several(lambda source: source.several(query, 1, 6, 0.6), 1, 3, more=0.4)
    count = max(map(len, images))
    rows = np.array([[image[i % len(image)] for i in range(count)] for image in images])
    sizes = [_image_size(source, space) for _ in images]
    limit = cases.threshold(source, space, "score_threshold", (0.3, 0.9, 0.05))
    logits = rows[..., 4:]
    if space.dtype.is_coarse and not source.chance(0.15):
        limit = cases.nearest(space, "score_threshold", max(limit, 0.25))
        logits = logits.clip(-LARGEST_COARSE_LOGIT, LARGEST_COARSE_LOGIT)
        logits = clear_of(limit, logits, space.dtype, sigmoid, softmax)
    return _case(logits, rows[..., :4], sizes, limit, space)


def build_large(source: RandomSource, space: Space) -> Iterator[Case]:
    for queries in space.large_counts("queries"):
        rng = source.bulk()
        images = space["max_images"] if queries < 100 else 2
        classes = space.count("classes", source.choice((3, space["max_classes"])))
        classes = space["max_classes"] if queries == space["max_queries"] else classes
        logits = rng.normal(-5, 2, (images, queries, classes))
        logits += 8 * (rng.random(logits.shape) < 1 / classes)
        sizes = [_image_size(source, space) for _ in range(images)]
        limit = source.choice((0.5, 0.3, 0.05))
        yield _case(logits, rng.random((images, queries, 4)), sizes, limit, space)


def _count(name: str, axis: int, low: int, high: int, *narrower: int) -> tuple[Limit, Limit]:
    return count_limits(
        name, lambda case: [case["logits"].shape[axis]], low, high, narrower=narrower
    )


DETR_POSTPROCESS = Operation(
    name="detr_postprocess",
    summary="From DETR's logits and normalised centre boxes to each image's detections.",
    formula="Softmax or sigmoid; score filter; the best k; boxes to corners in pixels.",
    fields=(
        Field("logits", ("images", "queries", "classes")),
        Field("boxes", ("images", "queries", 4), least=0, most=1),
        fields.threshold("score_threshold"),
        Field("image_sizes", ("images", 2), type="integer", least=1),
    ),
    returns=detections(lambda case: len(case["logits"])),
    axes=(SCORING, axes.SCORE_CMP, axes.MULTI_LABEL, MAX_CANDIDATES, CLIP, OUTPUT_ORDER),
    rules=RULES,
    limits=(
        *_count("images", 0, 1, 8, 1),
        *_count("queries", 1, 1, 900, 100),
        *_count("classes", 2, 2, 92),
        Limit("max_logit", 120.0, "the largest |logit|", lambda c: abs(c["logits"]).max(), (16,)),
        Limit("max_image_side", 4096, "the longest image side", lambda c: c["image_sizes"].max()),
        *cases.threshold_limits("score_threshold"),
    ),
    dtypes=FLOATS,
    probes=probes,
    build=build,
    build_large=build_large,
    judge=judge,
    answer=lambda case, conventions: reference.detr_postprocess(
        **case,
        scoring=conventions["scoring"],
        clip=conventions["clip"],
        selection=axes.selection_of(conventions),
    ),
    hard_cases=("a score on the threshold", "several passing classes"),
    mistakes=(SIZES_SWAPPED,),
    options=(options.MULTI_LABEL, options.MAX_CANDIDATES),
)

OPERATIONS = (DETR_POSTPROCESS,)

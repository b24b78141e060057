"""Cases for heads that correct anchors, made by running a decoder backwards on scored scenes.

Most offsets are neutral, so that the scenes' hard pairs reach NMS as they were built.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from detspec.spec.boxes import scenes
from detspec.spec.boxes.motifs import Corners, moved
from detspec.spec.core.domain import Case, Space
from detspec.spec.core.dtypes import Array
from detspec.spec.core.source import RandomSource, Source
from detspec.spec.heads import dense
from detspec.spec.heads.scores import LARGEST_COARSE_LOGIT, clear_of, sigmoid, softmax
from detspec.spec.suppression import cases
from detspec.spec.suppression.cases import Item

_SATURATED, _FAINT = 17, 13


def _logit(scores: Array) -> Array:
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(scores) - np.log1p(-scores))


def _off_the_threshold(scores: Array, threshold: float, space: Space) -> Array:
    """Only one half survives the way through a logit, so no other score may sit on the edge."""
    margin = max(2**-12, min(64 * space.dtype.unit, 1 / 8))
    close = (abs(scores - threshold) < margin) & (scores > 0)
    close &= (scores != 0.5) | (threshold != 0.5)
    away = np.where(scores > threshold, threshold + margin, threshold - margin)
    return np.where(close, away.clip(0, 1), scores)


@dataclass(frozen=True)
class Maker:
    """Builds every field that any of these heads has. Each record takes its own."""

    scoring: Literal["sigmoid", "softmax", "centreness"]
    weights: Sequence[float] | None
    """What scales the offsets. None stands for distances."""
    box_per_class: bool = False

    def _scenes(self, space: Space, most_classes: int | None = None) -> Space:
        """The domain of the scored scenes, which have no background class."""
        background = self.scoring == "softmax"
        least, most = (space.bounds.get(f"{end}_classes", 1) - background for end in ("min", "max"))
        most = max(least, min(most, most_classes or most))
        return dense.scene_space(space, min_classes=least, max_classes=most)

    def _logits(self, scores: Array, extreme: float, centre_share: float) -> Case:
        if self.scoring == "centreness":
            centreness = scores.max(axis=2).clip(2**-6) ** centre_share
            logits = _logit(scores**2 / centreness[..., None])
            return {
                "logits": logits.clip(-extreme, extreme),
                "centreness": _logit(centreness).clip(-extreme, extreme),
            }
        if self.scoring == "sigmoid":
            return {"logits": _logit(scores).clip(-extreme, extreme)}
        # Faint scores are made fainter, or their sum would drown the others.
        faint = scores < scores.max(axis=2, keepdims=True) / 2
        logits = _logit(np.where(faint, scores / scores.shape[2], scores))
        return {"logits": np.pad(logits.clip(-extreme, extreme), ((0, 0), (0, 0), (1, 0)))}

    def _case(
        self, batch: Case, space: Space, extreme: float = _SATURATED, centre_share: float = 1
    ) -> Case:
        """On one level, with neutral offsets, in images that have room for every box."""
        scores = _off_the_threshold(batch["scores"], batch["score_threshold"], space)
        scored = self._logits(scores, min(extreme, space["max_logit"]), centre_share)
        images, count, classes = scored["logits"].shape
        shape = (images, count, classes, 4) if self.box_per_class else (images, count, 4)
        extent = np.ceil(2 * batch["boxes"].max(initial=0))
        sizes = extent + 1 + np.arange(2 * images).reshape(images, 2)
        return {
            **batch,
            **scored,
            "anchors": batch["boxes"] if self.box_per_class else batch["boxes"][0],
            "offsets": np.full(shape, 0.0 if self.weights else 0.5),
            "levels": np.arange(count) * space.bounds.get("min_levels", 1) // max(count, 1),
            "counts": np.full(images, count),
            "image_sizes": sizes.clip(1, space["max_image_side"]),
            "max_candidates": _candidates(space, 1000),
        }

    def _offsets(self, moves: Array, space: Space) -> Array:
        """`moves` shift by anchor sizes and grow by log ratios."""
        if self.weights:
            offsets = moves * self.weights
        else:
            shift, half = moves[..., :2], np.exp(moves[..., 2:]) / 2
            offsets = np.concatenate([half - shift, half + shift], axis=-1).clip(0)
        return np.asarray(offsets.clip(-space["max_offset"], space["max_offset"]))

    def _move(self, case: Case, space: Space, image: int, anchor: int, *move: float) -> None:
        best = case["logits"][image, anchor].argmax()
        index = (image, anchor, best) if self.box_per_class else (image, anchor)
        case["offsets"][index] = self._offsets(np.array(move), space)

    def probes(self, space: Space) -> Iterator[Case]:
        inner = self._scenes(space)
        (ordinary, limit), *suppression = cases.probe_scenes(inner)

        def probe(
            *items: tuple[Corners, float, int], exponent: int = 0, threshold: float = 0.25
        ) -> Case:
            place = scenes.plain_placement(inner, exponent)
            scene = cases.scene_of([Item(place.of(b), s, c) for b, s, c in items], inner)
            classes = 1 + max(label for _, _, label in items)
            return self._case(dense.batch_of([scene], inner, classes, limit, threshold), space)

        first = self._case(dense.batch_of([ordinary] * 2, inner, 3, limit), space)
        self._move(first, space, 0, 0, 0.25, 0.375, -0.5, -0.25)
        yield first
        square: Corners = (0, 0, 4, 4)
        yield probe((square, 0.625, 0), (moved(square, 6, 0), 0.875, 1), ((12, 0, 16, 4), 0.75, 0))
        for exponent in (-11, -8):
            yield probe(((0, 0, 1, 1), 0.75, 0), exponent=exponent)
        # Clipping leaves the first box a part of its area, and the others none.
        outside = probe(*((moved(square, 6 * i, 0), 0.875 - i / 8, 0) for i in range(3)))
        yield outside | {"image_sizes": outside["image_sizes"].clip(max=2)}
        merging = probe(((0, 0, 2, 2), 0.875, 0), ((0, 0, 8, 8), 0.75, 0))
        yield merging | {"image_sizes": merging["image_sizes"].clip(max=2)}
        growing = probe(((400, 0, 404, 256), 0.75, 0))
        self._move(growing, space, 0, 0, 0, 0, 5, -5)
        yield growing
        middle = cases.nearest(space, "score_threshold", 0.5)
        for step in (0, 2**-7, -(2**-7)):
            yield probe((square, middle + step, 0), threshold=middle)
        for scene, _ in suppression:
            yield self._case(dense.batch_of([scene], inner, 1, limit), space)
        # An eps must also show on the smallest boxes that a size filter lets through.
        outer, nested = cases.barely_overlapping(limit, space)
        for exponent in (-9, -6):
            yield probe((outer, 0.875, 0), (nested, 0.75, 0), exponent=exponent)

    def build(self, source: Source, space: Space) -> Case:
        batch = dense.build(source, self._scenes(space, None if source.chance(0.3) else 5))
        extreme = source.choice((_SATURATED, _SATURATED, 30, space["max_logit"]))
        if plain := space.dtype.is_coarse and not source.chance(0.1):
            # In 16 bits, large logits and low thresholds leave the score filter undecided.
            extreme, raised = LARGEST_COARSE_LOGIT, max(batch["score_threshold"], 0.25)
            batch["score_threshold"] = cases.nearest(space, "score_threshold", raised)
        case = self._case(batch, space, extreme, source.choice((1, 1, 0.5, 1.5)))
        if plain and self.scoring != "centreness":
            scoring = softmax if self.scoring == "softmax" else sigmoid
            case["logits"] = clear_of(case["score_threshold"], case["logits"], space.dtype, scoring)
        if self.scoring == "softmax" and not space.dtype.is_coarse and source.chance(0.1):
            # A softmax ignores what all its logits share. A clamp or a bare exponential does not.
            room = space["max_logit"] - abs(case["logits"]).max(initial=0)
            case["logits"] += source.choice((1, -1)) * np.floor(room)
        images, count = case["logits"].shape[:2]
        case["max_candidates"] = _candidates(space, source.choice((1000, 1000, 1, 2, 3)))
        if count == 0:
            return case
        case["levels"] = _levels(source, space, count, source.integer(1, 3))

        def move(source: Source) -> None:
            shifts = (source.choice((0, 0.25, -0.5, 3, source.real(-1, 1))) for _ in range(2))
            growth = (source.choice((0, 0, 5, -5, *[source.real(-1, 1)] * 4)) for _ in range(2))
            self._move(case, space, source.below(images), source.below(count), *shifts, *growth)

        # A moved box is rounded, which in 16 bits often blurs its overlaps and its size.
        source.several(move, 0, 6, more=0.25 if plain else 0.6)
        for image in range(images):
            if source.chance(0.15 if plain else 0.3):
                # An edge that runs through an anchor.
                x, y = case["anchors"].reshape(-1, 2, 2)[source.below(count)].mean(axis=0)
                size, side = case["image_sizes"][image], source.below(2)
                size[side] = min(max(np.ceil((y, x)[side]), 1), size[side])
            if source.chance(0.25):
                case["counts"][image] = space.count("boxes", source.below(count))
        return case

    def _span_of_scales(self, space: Space) -> Case:
        """A huge box, and a tiny pair in the last class and level, where an offset hurts most."""
        inner = self._scenes(space)
        huge, tiny = (scenes.plain_placement(inner, exponent) for exponent in (8, -5))
        classes, limit = inner["max_classes"], cases.nearest(space, "iou_threshold", 0.5)
        items = [
            Item(huge.of((0, 0, 8, 8)), 0.875),
            Item(tiny.of((0, 0, 1, 1)), 0.75, classes - 1),
            Item(tiny.of((0, 0, 1, limit + 2**-8)), 0.625, classes - 1),
        ]
        case = self._case(
            dense.batch_of([cases.scene_of(items, inner)], inner, classes, limit), space
        )
        if space.bounds.get("min_levels") == 1 < space.bounds.get("max_levels", 1):
            case["levels"][1:] = 1
        return case

    def _without_a_filter(self, space: Space) -> Case:
        """Every class passes, with a score that only a threshold of 0 lets through."""
        inner = self._scenes(space)
        scene, limit = next(cases.probe_scenes(inner))
        return self._case(dense.batch_of([scene], inner, 3, limit, 0), space, extreme=_FAINT)

    def _slivers(self, space: Space) -> Case:
        """Wherever a size filter lies, a box that fails it overlaps a worse one that passes."""
        inner, low = self._scenes(space), max(space["min_coordinate"], 0)
        items = [
            Item((low + 8 * i, low, low + 8 * i + 6, low + taller * 1.5**i / 2048), score - i / 256)
            for i in range(24)
            for taller, score in ((1, 0.875), (1.75, 0.75))
        ]
        limit = cases.nearest(space, "iou_threshold", 0.5)
        return self._case(dense.batch_of([cases.scene_of(items, inner)], inner, 1, limit), space)

    def build_large(self, source: RandomSource, space: Space) -> Iterator[Case]:
        yield self._span_of_scales(space)
        if not space.dtype.is_coarse:
            yield self._without_a_filter(space)
            yield self._slivers(space)
        for batch in dense.build_large(source, self._scenes(space)):
            case, rng = self._case(batch, space, extreme=30), source.bulk()
            count = case["logits"].shape[1]
            if source.chance(0.5):
                case["offsets"] = self._offsets(rng.normal(0, 0.1, case["offsets"].shape), space)
                shares = rng.uniform(0.4, 0.6, case["image_sizes"].shape)
                case["image_sizes"] = np.ceil(case["image_sizes"] * shares)
            case["levels"] = _levels(source, space, count, source.choice((1, 5, 5)))
            case["counts"][1:] = rng.integers(
                space["min_boxes"], count + 1, len(batch["boxes"]) - 1
            )
            case["max_candidates"] = _candidates(space, source.choice((1000, 400, count // 8)))
            yield case


def _candidates(space: Space, wanted: int) -> int:
    return space.count("candidates", wanted) if "max_candidates" in space.bounds else wanted


def _levels(source: Source, space: Space, count: int, wanted: int) -> Array:
    """The level of each anchor: runs of any length, none of them empty."""
    levels = space.count("levels", wanted) if "max_levels" in space.bounds else 1
    free = list(range(1, count))
    starts = [free.pop(source.below(len(free))) for _ in range(min(levels, count) - 1)]
    return np.searchsorted(sorted(starts), np.arange(count), "right")

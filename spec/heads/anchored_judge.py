"""The decoder and the declared stages of a head that corrects anchors, for the shared judge."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from detspec.reference.boxes import clip_box
from detspec.reference.heads import anchored as reference
from detspec.spec.anchors.offsets import clamps_of, weights_of
from detspec.spec.core.axes import UNSPECIFIED, Conventions
from detspec.spec.core.bounded import SAFETY, Bounded
from detspec.spec.core.domain import Case
from detspec.spec.core.dtypes import Array, Dtype
from detspec.spec.core.verdicts import Trial, Verdict, tags
from detspec.spec.heads import axes, scores
from detspec.spec.heads.anchored_cases import Maker
from detspec.spec.heads.judge import Decoded, judge_images
from detspec.spec.suppression.axes import fixing, overlap_of
from detspec.spec.suppression.selection import Pool, Stages


@dataclass(frozen=True)
class Head:
    """Score filter, top-k, decoding and clipping, size filter, NMS, cap."""

    maker: Maker
    top_k_per: Pool = "image"
    nms_per: Pool = "class"
    filters_sizes: bool = False

    def _completed(self, conventions: Conventions) -> Conventions:
        """With a value for each axis of the shared judge that this head does not have."""
        conventions = fixing(conventions, multi_label=True, max_candidates="all")
        if self.filters_sizes:
            # The usual filters let no box without area reach NMS, so nothing could tell.
            return fixing(conventions, empty_pair=UNSPECIFIED)
        return fixing(conventions, min_size="none")

    def options(self, conventions: Conventions) -> dict[str, Any]:
        """The keywords of the reference function."""
        conventions = self._completed(conventions)
        selection = axes.selection_of(
            conventions, overlap=overlap_of(conventions), min_size=_min_size(conventions)
        )
        coder = {"coder": _coder(conventions)} if self.maker.weights else {}
        return {**coder, "clip": conventions["clip"], "selection": selection}

    def judge(self, trial: Trial, conventions: Conventions) -> Verdict:
        case, dtype = trial.case, trial.no_finer_than(*trial.output)
        conventions = self._completed(conventions)
        boxes, inexact = self._boxes(case, dtype, conventions)
        reported, leaves = _clipped(boxes, case["image_sizes"], conventions)
        boxes = boxes if leaves and conventions["clip"] == "last" else reported
        scored = self._scores(case, dtype)
        levels = np.unique(case["levels"], return_inverse=True)[1] if "levels" in case else None
        background = reference.BACKGROUND if self.maker.scoring == "softmax" else None
        counts = case.get("counts", [None] * len(trial.output))
        images = [
            Decoded(boxes[own], scored[own], levels, inexact[own], background, reported[own])
            for own in enumerate(map(slice, counts))
        ]
        stages = Stages(
            top_k=case.get("max_candidates"),
            top_k_per=self.top_k_per,
            min_size=_min_size(conventions),
            iou_threshold=case["iou_threshold"],
            nms_per=self.nms_per,
            cap=case["max_detections"],
        )
        verdict = judge_images(images, trial.output, case["score_threshold"], stages, conventions)
        return replace(verdict, reached=verdict.reached | tags(a_box_over_the_edge=leaves))

    def _scores(self, case: Case, dtype: Dtype) -> Bounded:
        logits = case["logits"]
        if self.maker.scoring == "centreness":
            return scores.with_centreness(logits, case["centreness"][..., None], dtype)
        return (scores.softmax if self.maker.scoring == "softmax" else scores.sigmoid)(
            logits, dtype
        )

    def _boxes(self, case: Case, dtype: Dtype, conventions: Conventions) -> tuple[Bounded, Array]:
        """The decoded boxes, and which of them the decoder may have rounded."""
        offsets, anchors = case["offsets"], case["anchors"]
        anchors = anchors[:, :, None] if self.maker.box_per_class else anchors
        anchors = np.broadcast_to(anchors, offsets.shape)
        moved = (offsets != (0 if self.maker.weights else 0.5)).any(axis=-1)
        # Neutral offsets give the anchor back exactly, if it has bits to spare for its centre.
        step = np.ldexp(4 * dtype.unit, np.frexp(abs(anchors).max(axis=-1, keepdims=True))[1])
        inexact = moved | (anchors % step != 0).any(axis=-1)
        plain = Bounded.rows(anchors, dtype)
        value, error = plain.value.copy(), plain.error.copy()
        if inexact.any():
            decode: Any = reference.fcos_box
            if self.maker.weights:
                decode = _coder_for(offsets, conventions)
            given = Bounded.rounded(offsets[inexact], dtype).columns()
            decoded = Bounded.stack(decode(given, plain[inexact].columns()))
            value[inexact], error[inexact] = decoded.value, decoded.error
        return Bounded(value, error, dtype), inexact


def _coder(conventions: Conventions) -> reference.Coder:
    return reference.Coder(weights_of(conventions), **clamps_of(conventions))


def _coder_for(offsets: Array, conventions: Conventions) -> reference.Coder:
    """Reads the weights only if a box moves, and the clamp only if one could be clamped."""
    if not offsets.any():
        return reference.UNIT_CODER
    weights = weights_of(conventions)
    log_ratios = (offsets / weights)[..., 2:]
    if log_ratios.max() <= 0 and log_ratios.min() >= -1:
        return reference.Coder(weights)
    return _coder(conventions)


def _min_size(conventions: Conventions) -> float | None:
    return None if conventions["min_size"] == "none" else float(conventions["min_size"])


def _clipped(boxes: Bounded, sizes: Array, conventions: Conventions) -> tuple[Bounded, bool]:
    """Also says whether any box left its image. If none does, clipping cannot matter."""
    sizes = sizes.reshape(len(sizes), *[1] * (boxes.value.ndim - 2), 2)
    rounded = Bounded(sizes, abs(boxes.dtype.round(sizes) - sizes), boxes.dtype)
    limits = np.tile((rounded.value - SAFETY * rounded.error)[..., ::-1], 2)
    leaves = bool(((boxes.value < 0) | (boxes.value > limits)).any())
    if leaves and conventions["clip"]:
        return Bounded.stack(clip_box(boxes.columns(), *rounded.columns())), leaves
    return boxes, leaves

"""Whole post-processing, beside ultralytics' and the methods of torchvision's detectors.

The peers that move classes apart round the boxes, so a decision on the threshold may differ.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
import torchvision

from benchmarks import timing
from benchmarks.nms import torchvision_nms
from benchmarks.timing import Entry, Race, installed, on
from benchmarks.workloads import (
    anchors_and_targets,
    detections,
    disjoint,
    head_output,
    identical,
    one_huge,
)
from detspec import implementations
from detspec.libraries import stay_offline
from detspec.libraries.torchvision import heads

_PREDICTION = 0.25, 0.7, 300  # score threshold, IoU threshold, cap
_VALIDATION = 0.001, 0.7, 300
_LEVELS = [151_200, 37_800, 9450, 2457, 693]
_IMAGE_SIZE = 800, 1344


def _image_by_image(
    boxes: Any, scores: Any, score_threshold: float, iou_threshold: float, cap: int
) -> list[Any]:
    results = []
    for own_boxes, own_scores in zip(boxes, scores, strict=True):
        (anchors,) = torch.where(own_scores.amax(1) > score_threshold)
        found = own_boxes[anchors], *own_scores[anchors].max(1)
        kept = torchvision.ops.batched_nms(*found, iou_threshold)[:cap]
        results.append([column[kept] for column in found])
    return results


def _rows(images: Any) -> Any:
    """One table of every image's boxes, scores and labels."""
    if isinstance(images, implementations.PaddedDetections):
        images = [
            [column[:count] for column in image] for *image, count in zip(*images, strict=True)
        ]
    columns = (image.values() if isinstance(image, dict) else image for image in images)
    return torch.cat(
        [own if torch.is_tensor(own) else torch.column_stack([*own]) for own in columns]
    )


def _same_detections(first: Any, second: Any) -> bool:
    """Decoders round differently, and ties have no order: compare each column's sorted values."""
    first, second = np.sort(first, axis=0), np.sort(second, axis=0)
    return first.shape == second.shape and np.allclose(first, second, rtol=1e-6, atol=1e-3)


def _race(
    inputs: list[Any], functions: dict[str, Any], must_reach: float | None, device: str
) -> Race:
    """The last of `functions` gives the expected result. The entries share their tensors."""
    tensors = [on(device, *arrays) for arrays in inputs]
    entries = [Entry(name, partial(partial, own), _rows) for name, own in functions.items()]
    peer = [*functions.values()][-1]
    return Race(tensors, entries, lambda *own: _rows(peer(*own)), _same_detections, must_reach)


def _generic(name: str, images: int, device: str) -> Race:
    def ours(*tensors: Any) -> Any:
        return getattr(implementations, name)(*tensors, *_PREDICTION)

    functions = {
        "detspec": ours,
        "torchvision, loop": lambda *own: _image_by_image(*own, *_PREDICTION),
    }
    must_reach = (2 if device == "cpu" else 5) if images == 8 else None
    race = _race([head_output(images, seed) for seed in range(3)], functions, must_reach, device)
    if device == "cpu" or name != "padded_postprocess":
        return race
    graph = Entry("detspec, graph", lambda *own: timing.graphed(partial(ours, *own)), _rows)
    loop = torch.compile(functions["torchvision, loop"])
    compiled = Entry("torchvision, loop, compiled", partial(partial, loop), _rows)
    return race._replace(entries=[graph, *race.entries, compiled])


def _yolo(images: int, multi_label: bool, device: str) -> Race:
    settings = _VALIDATION if multi_label else _PREDICTION

    def ours(prediction: Any) -> Any:
        return implementations.yolo_postprocess(prediction, *settings, multi_label=multi_label)

    def ultralytics(prediction: Any) -> Any:
        stay_offline()
        from ultralytics.utils.nms import non_max_suppression

        options = {"multi_label": multi_label, "max_det": settings[2], "max_time_img": 3600}
        return non_max_suppression(prediction, *settings[:2], **options)

    inputs = []
    for boxes, scores in (head_output(images, seed) for seed in range(3)):
        low, high = np.split(boxes, 2, axis=2)
        scores *= 1.005  # so that some 3,000 pairs of noise pass the threshold of validation
        inputs.append([np.dstack([(low + high) / 2, high - low, scores]).transpose(0, 2, 1).copy()])
    functions = {"detspec": ours} | (
        {"ultralytics": ultralytics} if installed("ultralytics") else {}
    )
    race = _race(inputs, functions, 2 if images == 8 else None, device)
    return race._replace(expected=partial(_yolo_class_by_class, multi_label, *settings))


def _yolo_class_by_class(
    multi_label: bool, score_threshold: float, iou_threshold: float, cap: int, prediction: Any
) -> Any:
    images = []
    for rows in prediction.cpu().transpose(1, 2):
        scores = rows[:, 4:]
        competing = multi_label | (scores == scores.amax(1, keepdim=True))
        anchors, labels = torch.where(competing & (scores > score_threshold))
        boxes = torchvision.ops.box_convert(rows[anchors, :4], "cxcywh", "xyxy")
        found = boxes, scores[anchors, labels], labels
        kept = torchvision_nms(*(column.numpy() for column in found), threshold=iou_threshold)
        images.append([column[kept[:cap]] for column in found])
    return _rows(images)


def _logits(rng: np.random.Generator, images: int, anchors: int, classes: int) -> Any:
    """Noise far below the threshold, and 3,000 pairs an image that see something."""
    logits = rng.random((images, anchors, classes), np.float32)
    logits -= 7
    for image in logits:
        image.ravel()[rng.integers(image.size, size=3000)] = rng.normal(-1, 1.5, 3000)
    return logits


def _retinanet(rng: np.random.Generator, images: int, anchors: Any) -> tuple[Any, ...]:
    offsets = rng.standard_normal((images, len(anchors), 4), np.float32) / 5
    return (
        [_logits(rng, images, len(anchors), 80), offsets, anchors],
        _LEVELS,
        (0.05, 0.5, 1000, 300),
    )


def _fcos(rng: np.random.Generator, images: int, anchors: Any) -> tuple[Any, ...]:
    anchors, levels = anchors[3::9].copy(), [count // 9 for count in _LEVELS]
    centreness = rng.standard_normal((images, len(anchors)), np.float32)
    distances = 2 * rng.random((images, len(anchors), 4), np.float32)
    arrays = [_logits(rng, images, len(anchors), 80), centreness, distances, anchors]
    return arrays, levels, (0.2, 0.6, 1000, 100)


def _with_background(logits: Any) -> Any:
    logits[..., 0] = 0
    return logits


def _ssd(rng: np.random.Generator, images: int, anchors: Any) -> tuple[Any, ...]:
    offsets = rng.standard_normal((images, 8732, 4), np.float32)
    logits = _with_background(_logits(rng, images, 8732, 81))
    return [logits, offsets, anchors[-8732:]], None, (0.01, 0.45, 400, 200)


def _rpn(rng: np.random.Generator, images: int, anchors: Any) -> tuple[Any, ...]:
    offsets = rng.standard_normal((images, len(anchors), 4), np.float32) / 5
    logits = rng.standard_normal((images, len(anchors)), np.float32) - 4
    return [logits, offsets, anchors], _LEVELS, (0.0, 0.7, 1000, 1000)


def _anchored(name: str, scene: Callable[..., Any], peer: Any, images: int, device: str) -> Race:
    arrays, levels, settings = scene(np.random.default_rng(0), images, anchors_and_targets()[0])
    rest = [*([levels] if levels else []), torch.tensor([_IMAGE_SIZE] * images), *settings]
    functions = {
        "detspec": lambda *own: getattr(implementations, name)(*own, *rest),
        "torchvision": lambda *own: peer(*own, *rest),
    }
    return _race([arrays], functions, 2 if images == 8 else None, device)


def _fast_rcnn(images: int, device: str) -> Race:
    rng, sizes = np.random.default_rng(0), torch.tensor([_IMAGE_SIZE] * images)
    logits = _with_background(_logits(rng, images, 1000, 81)).reshape(-1, 81)
    offsets = rng.standard_normal((len(logits), 4 * 81), np.float32)
    proposals = [detections(1000, seed=image)[0] for image in range(images)]

    def calling(function: Any) -> Any:
        return lambda logits, offsets, *own: function(logits, offsets, own, sizes, 0.05, 0.5, 100)

    functions = {
        "detspec": calling(implementations.fast_rcnn_postprocess),
        "torchvision": calling(heads.fast_rcnn),
    }
    return _race([[logits, offsets, *proposals]], functions, 2 if images == 8 else None, device)


def _unusual(scene: Callable[..., Any], anchors: int, classes: int, device: str) -> Race:
    """Two images in which nearly every score passes."""
    scores = np.random.default_rng(0).uniform(0.2, 1, (2, anchors, classes)).astype(np.float32)
    boxes = np.stack([scene(anchors, seed=seed)[0] for seed in range(2)])
    functions = {
        "detspec": lambda *own: implementations.postprocess(*own, *_PREDICTION),
        "torchvision, loop": lambda *own: _image_by_image(*own, *_PREDICTION),
    }
    return _race([[boxes, scores]], functions, None, device)


_HEADS = {
    "batch": partial(_generic, "postprocess"),
    "padded": partial(_generic, "padded_postprocess"),
    "yolo": lambda images, device: _yolo(images, False, device),
    "yolo-validation": lambda images, device: _yolo(images, True, device),
    "retinanet": partial(_anchored, "retinanet_postprocess", _retinanet, heads.retinanet),
    "fcos": partial(_anchored, "fcos_postprocess", _fcos, heads.fcos),
    "ssd": partial(_anchored, "ssd_postprocess", _ssd, heads.ssd),
    "rpn": partial(_anchored, "rpn_proposals", _rpn, heads.rpn),
    "fast-rcnn": _fast_rcnn,
}
RACES = {
    **{f"{name}-{n}": partial(race, n) for name, race in _HEADS.items() for n in (1, 8)},
    "batch-32": partial(_generic, "postprocess", 32),
    "5-anchors": partial(_unusual, detections, 5, 3),
    "all-pass": partial(_unusual, detections, 8400, 80),
    "all-pass-identical": partial(_unusual, identical, 4000, 3),
    "all-pass-disjoint": partial(_unusual, disjoint, 4000, 3),
    "all-pass-one-huge": partial(_unusual, one_huge, 4000, 3),
}

if __name__ == "__main__":
    timing.main(__doc__, RACES)

"""Masks and label maps beside every installed peer, each of which gets its own input format."""

import importlib
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np
import torch
import torchvision

from benchmarks.timing import Entry, Race, installed, on
from benchmarks.workloads import label_maps, mask_pair
from detspec import implementations as ours
from detspec.libraries.hotcoco.masks import as_dataset
from detspec.libraries.pycocotools.masks import mask_tools as pycocotools

_CLASSES, _IGNORED = 19, 255
_THINGS, _STUFFS = tuple(range(8)), tuple(range(8, _CLASSES))


@cache
def _masks(count: int) -> tuple[Any, ...]:
    """A few masks the size of a mask head's output, or many the size of an image."""
    first, second = mask_pair(count)
    if count < 10:
        return tuple(np.ascontiguousarray(m[:, 4::17, ::23]) for m in (first, second))
    return first, second


def _mask_tools() -> Iterator[tuple[str, Any]]:
    for name in ("pycocotools", "hotcoco", "ultrafast_pycocotools", "faster_coco_eval"):
        if installed(name):
            package = importlib.import_module(name)
            yield name, getattr(package, "mask", None) or importlib.import_module(f"{name}.mask")


def _given(function: Callable[..., Any], *first: Any) -> Callable[..., Any]:
    """An entry's `prepare`, for inputs that need no conversion."""
    return lambda *inputs: partial(function, *first, *inputs)


def _on_tensors(name: str, function: Callable[..., Any], device: str) -> Entry:
    return Entry(name, lambda *arrays: partial(function, *on(device, *arrays)))


def _both(function: Callable[..., Any], device: str) -> list[Entry]:
    entries = [_on_tensors("detspec, tensors", function, device)]
    if device == "cpu":
        entries.insert(0, Entry("detspec, NumPy", _given(function)))
    return entries


def _iou_by_product(masks1: Any, masks2: Any) -> Any:
    first, second = masks1.flatten(1).float(), masks2.flatten(1).float()
    shared = first @ second.T
    return shared / (first.sum(1)[:, None] + second.sum(1) - shared).clamp(min=1)


def _iou_by_runs(tools: Any, masks1: Any, masks2: Any) -> Any:
    """Transposed masks have the same IoU, and are in Fortran order with no copy."""
    first, second = (tools.encode(masks.view(np.uint8).T) for masks in (masks1, masks2))
    return tools.iou(first, second, [0] * len(second))


def _single(output: Any) -> Any:
    return np.asarray(output, np.float32)


def _dense_iou(count: int, device: str) -> Race:
    entries = _both(ours.mask_iou, device)
    entries.append(_on_tensors("torch product", _iou_by_product, device))
    if device == "cpu":
        # On small masks, where the call is the cost, the bar is pycocotools.
        peers = [*_mask_tools()][: None if count > 10 else 1]
        entries += [Entry(name, _given(_iou_by_runs, tools), _single) for name, tools in peers]
    else:
        entries.append(
            _on_tensors("torch product, compiled", torch.compile(_iou_by_product), device)
        )
    bar = (1.5 if device == "cpu" else 2) if count > 10 else None
    return Race(
        [_masks(count)], entries, lambda *m: _iou_by_product(*on("cpu", *m)), must_reach=bar
    )


def _iou_of_encoded(first: Any, second: Any) -> Any:
    a, b = ours.pack_rles(first), ours.pack_rles(second)
    shared = ours.paired_intersections(a, b, *np.indices((len(a), len(b))).reshape(2, -1))
    shared = shared.reshape(len(a), len(b))
    return shared / (a.areas[:, None] + b.areas - shared).clip(1)


def _encoded(masks: Any) -> Any:
    return pycocotools().encode(np.asfortranarray(masks.transpose(1, 2, 0), np.uint8))


def _encoded_iou(device: str) -> Race:
    def by(tools: Any, first: Any, second: Any) -> Any:
        return tools.iou(first, second, [0] * len(second))

    entries = [Entry("detspec", _given(_iou_of_encoded))]
    entries += [Entry(name, _given(by, tools)) for name, tools in _mask_tools()]
    return Race([[_encoded(masks) for masks in _masks(100)]], entries, partial(by, pycocotools()))


def _encode(count: int, order: Any, device: str) -> Race:
    coco = pycocotools()

    def by_pycocotools(mask: Any) -> Any:
        return coco.encode(np.asfortranarray(mask))["counts"].decode()

    def by_us(mask: Any) -> Any:
        return ours.rle_to_string(ours.rle_encode(mask))

    inputs = [[np.asarray(mask, np.uint8, order)] for mask in _masks(count)[0][:20]]
    entries = [Entry("detspec", _given(by_us))]
    return Race(inputs, [*entries, Entry("pycocotools", _given(by_pycocotools))], by_pycocotools)


def _decode(count: int, device: str) -> Race:
    coco = pycocotools()
    entries = [
        Entry("detspec", lambda rle: partial(ours.rle_decode, rle["counts"], rle["size"])),
        Entry("pycocotools", _given(coco.decode)),
    ]
    return Race([[rle] for rle in _encoded(_masks(count)[0][:20])], entries, coco.decode)


def _encoded_boxes(count: int, device: str) -> Race:
    coco = pycocotools()

    def sized(packed: Any) -> Any:
        return np.hstack([packed.boxes[:, :2], packed.boxes[:, 2:] - packed.boxes[:, :2]])

    entries = [
        Entry("detspec", _given(ours.pack_rles), sized),
        Entry("pycocotools", _given(coco.toBbox)),
    ]
    return Race([[_encoded(_masks(count)[0])]], entries, coco.toBbox)


def _boxes(count: int, device: str) -> Race:
    theirs = torchvision.ops.masks_to_boxes
    entries = _both(ours.masks_to_boxes, device)
    entries.append(_on_tensors("torchvision", theirs, device))
    return Race([_masks(count)[:1]], entries, lambda masks: theirs(torch.from_numpy(masks)))


def _by_bincount(predictions: Any, targets: Any) -> Any:
    kept = targets != _IGNORED
    cells = targets[kept].astype(np.int64) * _CLASSES + predictions[kept]
    return np.bincount(cells, minlength=_CLASSES**2).reshape(_CLASSES, _CLASSES)


def _confusion(dtype: str, noise: float, device: str) -> Race:
    def by_hotcoco(predictions: Any, targets: Any) -> Any:
        evaluator = importlib.import_module("hotcoco.semantic").SemanticEval(_CLASSES)
        evaluator.update(targets, predictions)
        return evaluator.confusion()

    function = partial(ours.confusion_matrix, num_classes=_CLASSES, ignore_index=_IGNORED)
    entries = [*_both(function, device), Entry("NumPy", _given(_by_bincount))]
    if installed("hotcoco"):
        entries.append(Entry("hotcoco", _given(by_hotcoco)))
    maps = [labels.astype(dtype) for labels in label_maps(noise=noise)[::-1]]
    return Race([maps], entries, _by_bincount, must_reach=2 if dtype == "uint8" else None)


def _panoptic_maps(images: int = 8, segments: int = 25) -> Any:
    """Predictions and targets, (B, 480, 640, 2) each: blobs painted over void."""
    rng = np.random.default_rng(0)
    maps = np.full((2, images, 480, 640, 2), (_IGNORED, 0), np.int32)
    for image in range(images):
        for index, blob in enumerate(rng.choice(100, segments, replace=False)):
            label = rng.integers(_CLASSES)
            for side, masks in zip(maps, _masks(100), strict=True):
                side[image][masks[blob]] = label, index * (label in _THINGS)
    return maps


def _from_segment_ids(predictions: Any, targets: Any) -> Callable[[], float]:
    def segments(image: Any) -> Any:
        ids = np.where(image[..., 0] == _IGNORED, 0, 1000 * (image[..., 0] + 1) + image[..., 1])
        return ids, {one: one // 1000 - 1 for one in np.unique(ids).tolist() if one}

    images = [(*segments(p), *segments(t)) for p, t in zip(predictions, targets, strict=True)]

    def evaluate() -> float:
        each = (ours.panoptic_statistics(p, t, a, b, _CLASSES) for p, a, t, b in images)
        return sum(each, ours.PanopticStatistics.zeros(_CLASSES)).summary()["PQ"]

    return evaluate


def _from_run_lengths(predictions: Any, targets: Any) -> Callable[[], Any]:
    from hotcoco.panoptic import PanopticEval

    truth, found = (as_dataset(maps, _THINGS, _STUFFS) for maps in (targets, predictions))

    def evaluate() -> Any:
        evaluator = PanopticEval(truth, found)
        evaluator.evaluate()
        return evaluator.stats[0]

    return evaluate


_quality = partial(ours.panoptic_quality, things=_THINGS, stuffs=_STUFFS)


def _panoptic(device: str) -> Race:
    entries = [Entry("detspec, from segment ids", _from_segment_ids)]
    if installed("hotcoco"):
        entries.append(Entry("hotcoco, from run lengths", _from_run_lengths))
    agree = partial(np.isclose, rtol=1e-12, atol=0)
    return Race([_panoptic_maps()], entries, _quality, agree, must_reach=1)


def _panoptic_pairs(device: str) -> Race:
    """Small, as torchmetrics takes seconds on a whole image. Void, which it excuses, is stuff."""

    def by_torchmetrics(*maps: Any) -> Any:
        from torchmetrics.functional.detection import panoptic_quality

        return partial(panoptic_quality, *on("cpu", *maps), _THINGS, _STUFFS)

    entries = _both(_quality, "cpu")
    if installed("torchmetrics"):
        entries.append(Entry("torchmetrics", by_torchmetrics))
    maps = np.minimum(_panoptic_maps(1)[:, :, ::4, ::4], (_CLASSES - 1, 99), dtype=np.int32)
    return Race([maps], entries, _quality, partial(np.isclose, rtol=1e-6), must_reach=1)


_SIZES = {"3x28x28": 3, "100x480x640": 100}
RACES = {
    **{f"iou-{name}": partial(_dense_iou, count) for name, count in _SIZES.items()},
    "iou-encoded": _encoded_iou,
    **{f"boxes-{name}": partial(_boxes, count) for name, count in _SIZES.items()},
    **{f"boxes-encoded-{name}": partial(_encoded_boxes, count) for name, count in _SIZES.items()},
    **{
        f"encode-{name.partition('x')[2]}-{order}": partial(_encode, count, order)
        for name, count in _SIZES.items()
        for order in "FC"
    },
    **{f"decode-{name.partition('x')[2]}": partial(_decode, n) for name, n in _SIZES.items()},
    "confusion-uint8": partial(_confusion, "uint8", 0),
    "confusion-uint8-noisy": partial(_confusion, "uint8", 0.2),
    "confusion-int64": partial(_confusion, "int64", 0),
    "panoptic": _panoptic,
    "panoptic-pairs": _panoptic_pairs,
}

"""NMS beside every installed peer. The expected indices are torchvision's on the CPU."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
import torchvision

from benchmarks import timing
from benchmarks.timing import Entry, Race, installed, on
from benchmarks.workloads import detections, disjoint, identical, one_huge
from detspec.implementations import batched_nms, nms, padded_nms
from detspec.libraries import stay_offline


def _onnxruntime(threshold: float) -> Callable[[Any, Any], Any]:
    stay_offline()
    import onnx.parser
    import onnxruntime

    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": 17]>
        nms (float[1, N, 4] boxes, float[1, 1, N] scores) => (int64[K, 3] kept)
        <int64[1] cap = {{1000000}}, float[1] threshold = {{{threshold}}}>
        {{ kept = NonMaxSuppression(boxes, scores, cap, threshold) }}""")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda b, s: session.run(None, {"boxes": b[None], "scores": s[None, None]})[0][:, 2]


def _class_blind(threshold: float) -> Iterator[tuple[str, Callable[[Any, Any], Any], type]]:
    """The peers that take no labels, each with the type of scores that it wants."""
    if installed("onnxruntime") and installed("onnx"):
        yield "onnxruntime", _onnxruntime(threshold), np.float32
    if installed("powerboxes"):
        import powerboxes

        yield "powerboxes", lambda b, s: powerboxes.nms(b, s, threshold, 0), np.float64
        yield "powerboxes rtree", lambda b, s: powerboxes.rtree_nms(b, s, threshold, 0), np.float64


def _class_by_class(
    suppress: Callable[[Any, Any], Any], boxes: Any, scores: Any, labels: Any
) -> Any:
    groups = (np.flatnonzero(labels == label) for label in np.unique(labels))
    kept = np.concatenate([rows[suppress(boxes[rows], scores[rows])] for rows in groups])
    return kept[np.argsort(-scores[kept], kind="stable")]


def _classes_apart(
    suppress: Callable[[Any, Any], Any], boxes: Any, scores: Any, labels: Any
) -> Any:
    return suppress(boxes + (labels.astype(boxes.dtype) * (boxes.max() + 1))[:, None], scores)


def _host_peers(threshold: float, classes: bool) -> Iterator[Entry]:
    """Each takes (boxes, scores), and also labels if there are `classes`."""
    if installed("cv2"):
        import cv2

        cv2.setNumThreads(1)

        def opencv(boxes: Any, *rest: Any) -> Callable[[], Any]:
            sized = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2].astype(np.float64)])
            function = cv2.dnn.NMSBoxesBatched if classes else cv2.dnn.NMSBoxes
            labels = [labels.astype(np.int32) for labels in rest[1:]]
            return partial(function, sized, rest[0], *labels, 0, threshold)

        yield Entry("OpenCV", opencv)
    if installed("lsnms"):
        import lsnms

        yield Entry("lsnms", lambda b, s, *labels: partial(lsnms.nms, b, s, threshold, 0, *labels))
    for name, suppress, dtype in _class_blind(threshold):
        forms = {name: suppress}
        if classes:
            forms = {
                f"{name}, loop": partial(_class_by_class, suppress),
                f"{name}, offset": partial(_classes_apart, suppress),
            }
        for title, form in forms.items():
            yield Entry(
                title, lambda b, s, *rest, f=form, t=dtype: partial(f, b, s.astype(t), *rest)
            )


def torchvision_nms(boxes: Any, scores: Any, labels: Any = None, *, threshold: float) -> Any:
    """Of NumPy arrays. It takes one class at a time, as `batched_nms` would round the boxes."""
    if labels is None:
        return torchvision.ops.nms(*on("cpu", boxes, scores), threshold).numpy()
    return _class_by_class(partial(torchvision_nms, threshold=threshold), boxes, scores, labels)


def _race(
    scene: Callable[..., Any],
    count: int,
    must_reach: float | None,
    device: str,
    threshold: float = 0.5,
    **shape: Any,
) -> Race:
    classes = "classes" in shape
    # Repeating one input would let the branch predictor learn it.
    seeds = range(min(max(20_000 // count, 1), 200))
    inputs = [scene(count, seed=seed, **shape)[: 2 + classes] for seed in seeds]
    ours = batched_nms if classes else nms
    theirs = torchvision.ops.batched_nms if classes else torchvision.ops.nms
    entries = [
        Entry("detspec, tensors", lambda *arrays: partial(ours, *on(device, *arrays), threshold)),
        Entry("torchvision", lambda *arrays: partial(theirs, *on(device, *arrays), threshold)),
    ]
    expected = partial(torchvision_nms, threshold=threshold)
    if device != "cpu":
        return Race(inputs, entries, expected)
    on_arrays = Entry("detspec, NumPy", lambda *arrays: partial(ours, *arrays, threshold))
    entries = [on_arrays, *entries, *_host_peers(threshold, classes)]
    return Race(inputs, entries, expected, must_reach=must_reach)


def _among(names: tuple[str, ...], *arguments: Any, **shape: Any) -> Race:
    """The race of only those entries whose names end in one of `names`."""
    race = _race(*arguments, **shape)
    return race._replace(entries=[own for own in race.entries if own.name.endswith(names)])


def _padded(count: int, device: str, images: int = 8, cap: int = 100) -> Race:
    def ours(boxes: Any, scores: Any, labels: Any) -> Any:
        return padded_nms(boxes, scores, 0.5, cap, idxs=labels)[0]

    def loop(*batch: Any) -> Any:
        return [torchvision.ops.batched_nms(*own, 0.5)[:cap] for own in zip(*batch, strict=True)]

    def expected(*batch: Any) -> Any:
        return [torchvision_nms(*own, threshold=0.5)[:cap] for own in zip(*batch, strict=True)]

    scenes = [detections(count, 80, seed=seed) for seed in range(images)]
    entries = [
        Entry("detspec", lambda *arrays: partial(ours, *on(device, *arrays))),
        Entry("torchvision, loop", lambda *own: partial(loop, *on(device, *own)), torch.stack),
    ]
    if device != "cpu":
        compiled = torch.compile(loop)
        entries.append(
            Entry(
                "torchvision, loop, compiled",
                lambda *own: partial(compiled, *on(device, *own)),
                torch.stack,
            )
        )
    return Race([[*map(np.stack, zip(*scenes, strict=True))]], entries, expected, must_reach=3)


_TENSORS = "tensors", "torchvision"
_ARRAYS = "NumPy", "OpenCV", "lsnms", "onnxruntime", "powerboxes", "rtree", "loop", "offset"
_SIZES = {1000: 5, 10_000: 10, 30_000: 10}  # with the ratios to reach
_SPARSE = {"size": (10_000, 10_000)}
RACES = {
    "100": partial(_among, _TENSORS, detections, 100, 3),
    "100-in-80-classes": partial(_among, _TENSORS, detections, 100, 3, classes=80),
    "100-numpy": partial(_among, _ARRAYS, detections, 100, None),
    "100-in-80-classes-numpy": partial(_among, _ARRAYS, detections, 100, None, classes=80),
    **{f"{n}": partial(_race, detections, n, least) for n, least in _SIZES.items()},
    **{
        f"{n}-in-80-classes": partial(_race, detections, n, least, classes=80)
        for n, least in _SIZES.items()
    },
    "10000-sparse": partial(_race, detections, 10_000, 10, per_object=3, **_SPARSE),
    "30000-sparse": partial(_race, detections, 30_000, 10, per_object=3, **_SPARSE),
    "10000-sparse-in-80-classes": partial(
        _race, detections, 10_000, 10, per_object=3, classes=80, **_SPARSE
    ),
    **{f"10000-iou-{t}": partial(_race, detections, 10_000, 10, threshold=t) for t in (0.3, 0.7)},
    "10000-identical": partial(_race, identical, 10_000, None),
    "10000-disjoint": partial(_race, disjoint, 10_000, None),
    "10000-one-huge": partial(_race, one_huge, 10_000, None),
    **{f"padded-8x{n}": partial(_padded, n) for n in (1000, 8400)},
}

if __name__ == "__main__":
    timing.main(__doc__, RACES)

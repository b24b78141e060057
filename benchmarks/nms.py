"""NMS beside every installed peer. The expected indices are torchvision's on the CPU."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torchvision

from benchmarks import timing
from benchmarks.timing import Entry, Race, installed, on
from benchmarks.workloads import detections, disjoint, identical
from detspec.implementations import batched_nms, nms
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


def _race(
    scene: Callable[..., Any], count: int, device: str, threshold: float = 0.5, **shape: Any
) -> Race:
    classes = "classes" in shape
    # Repeating one input would let the branch predictor learn it.
    seeds = range(min(max(40_000 // count, 2), 200))
    inputs = [scene(count, seed=seed, **shape)[: 2 + classes] for seed in seeds]
    ours = batched_nms if classes else nms
    theirs = torchvision.ops.batched_nms if classes else torchvision.ops.nms
    entries = [
        Entry("detspec, tensors", lambda *arrays: partial(ours, *on(device, *arrays), threshold)),
        Entry("torchvision", lambda *arrays: partial(theirs, *on(device, *arrays), threshold)),
    ]
    if device == "cpu":
        entries.insert(
            0, Entry("detspec, NumPy", lambda *arrays: partial(ours, *arrays, threshold))
        )
        entries += _host_peers(threshold, classes)

    def plain(boxes: Any, scores: Any) -> Any:
        return torchvision.ops.nms(*on("cpu", boxes, scores), threshold).numpy()

    return Race(inputs, entries, partial(_class_by_class, plain) if classes else plain)


_SIZES = (100, 1000, 10_000, 30_000)
RACES = {
    **{f"{n}": partial(_race, detections, n) for n in _SIZES},
    **{f"{n}-in-80-classes": partial(_race, detections, n, classes=80) for n in _SIZES},
    **{f"10000-iou-{t}": partial(_race, detections, 10_000, threshold=t) for t in (0.3, 0.7)},
    "10000-sparse": partial(_race, detections, 10_000, per_object=3, size=(10_000, 10_000)),
    "10000-identical": partial(_race, identical, 10_000),
    "10000-disjoint": partial(_race, disjoint, 10_000),
}

if __name__ == "__main__":
    timing.main(__doc__, RACES)

"""One call of a model. Standalone tests embed these functions."""

from typing import Any

import numpy as np

from detspec.commands import by_name
from detspec.spec.core.dtypes import Array


def session_of(path: str) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # errors are raised, and need no log
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def run_model(model: Any, plan: dict[str, Any], /, *arguments: Any, **keywords: Any) -> Any:
    """`model` is a path or a session. `plan` comes from `Wiring.plan`."""
    session = session_of(model) if isinstance(model, str) else model
    named = by_name(plan["arguments"], arguments, keywords) | plan["constants"]
    if "rois" in named:
        named |= {"batch_indices": named["rois"][:, 0], "roi_corners": named["rois"][:, 1:]}
    feeds = {}
    for name, (source, dtype, before, after) in plan["feeds"].items():
        array = np.asarray(named[source])
        # A float array keeps its dtype: rounding it here would be held against the model.
        if not (isinstance(named[source], np.ndarray) and array.dtype.kind == dtype[0] == "f"):
            array = array.astype(dtype)
        shape = (1,) * before + array.shape[max(-before, 0) :] + (1,) * after
        feeds[name] = np.ascontiguousarray(array).reshape(shape)
    outputs = session.run(None, feeds)
    if plan["returns"] == "detections":
        names = [output.name.lower() for output in session.get_outputs()]
        return per_image(dict(zip(names, outputs, strict=True)))
    if plan["returns"] == "selected":
        return outputs[0][:, 2]
    if plan["returns"] == "indices":
        return np.atleast_1d(outputs[0].squeeze())
    outputs = [output[0] if plan["batched"] else output for output in outputs]
    return outputs[0] if len(outputs) == 1 else outputs


def per_image(outputs: dict[str, Array]) -> list[Any]:
    """From rows, or boxes, scores and labels; with a batch axis or without; padded or not."""

    def place(name: str) -> int:
        if outputs[name].ndim == rank:
            return 0
        return 2 if outputs[name].dtype.kind in "iu" or "label" in name or "class" in name else 1

    counts = [outputs.pop(name).ravel() for name in list(outputs) if name.startswith("num")]
    rank = max(output.ndim for output in outputs.values())
    parts = [
        outputs[name][None] if rank < 3 else outputs[name] for name in sorted(outputs, key=place)
    ]
    images = []
    for number, image in enumerate(zip(*parts, strict=True)):
        count = len(image[0])
        if counts:
            count = int(counts[0][number])
        elif rank == 3:
            # Padding has neither a box nor a score.
            filled = np.column_stack(image[:2]).any(axis=1)
            count = int(np.flatnonzero(filled).max(initial=-1)) + 1
        images.append(image[0][:count] if len(image) == 1 else [part[:count] for part in image])
    return images

"""COCO evaluation beside the fastest peers, from the detections to the twelve figures.

The peers get their ground truth loaded and indexed beforehand, except in the race from files.
pycocotools and faster-coco-eval are left out, as they take from 10 seconds to a minute.
"""

import contextlib
import importlib
import io
import os
import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch

import detspec
from benchmarks import workloads
from benchmarks.timing import Entry, Race, installed
from detspec.implementations import coco_eval

_PEERS = "ultrafast_pycocotools", "hotcoco"
_SIZE = 480, 640

_val2017 = cache(workloads.coco)
_agree = partial(np.allclose, rtol=0, atol=1e-12)


def _figures(output: dict[str, float]) -> list[float]:
    return list(output.values())


def _by_peer(peer: Any, truth: Any, results: Any, iou_type: str) -> Any:
    if isinstance(results, list):  # a peer writes into the records, and then refuses them
        results = [*map(dict, results)]
    with contextlib.redirect_stdout(io.StringIO()):
        truth = peer.COCO(truth) if isinstance(truth, str) else truth
        evaluation = peer.COCOeval(truth, truth.loadRes(results), iou_type)
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return evaluation.stats


def _peers(truth: Any, results: Any, iou_type: str = "bbox") -> Iterator[Entry]:
    def prepare(peer: Any) -> Callable[[], Any]:
        with contextlib.redirect_stdout(io.StringIO()):
            loaded = truth if isinstance(truth, str) else peer.COCO(truth)
        return partial(_by_peer, peer, loaded, results, iou_type)

    os.environ.setdefault("RAYON_NUM_THREADS", str(torch.get_num_threads()))
    for name in filter(installed, _PEERS):
        yield Entry(name.replace("_", "-"), partial(prepare, importlib.import_module(name)))


def _race(ours: dict[str, Callable[[], Any]], peers: list[Entry], must_reach: float | None) -> Race:
    """The first peer gives the expected figures."""
    entries = [Entry(name, partial(partial, call), _figures) for name, call in ours.items()]
    judge = (peers or entries)[0]
    return Race([()], [*entries, *peers], lambda: judge.read(judge.prepare()()), _agree, must_reach)


def _columns(data: workloads.Coco) -> tuple[dict[str, Any], dict[str, Any]]:
    def corners(boxes: Any) -> Any:
        return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])

    predictions = {"image_ids": data.dt_image, "labels": data.dt_category, "scores": data.dt_score}
    targets = {"image_ids": data.gt_image, "labels": data.gt_category, "area": data.gt_area}
    return (
        predictions | {"boxes": corners(data.dt_box)},
        targets | {"boxes": corners(data.gt_box), "iscrowd": data.gt_crowd},
    )


def _by_image(columns: dict[str, Any], image_ids: Any) -> list[dict[str, Any]]:
    order = columns["image_ids"].argsort(kind="stable")
    cuts = columns["image_ids"][order].searchsorted(image_ids[1:])
    keys = [key for key in columns if key != "image_ids"]
    return [{key: columns[key][rows] for key in keys} for rows in np.split(order, cuts)]


def _updating(predictions: Any, targets: Any, image_ids: list[int]) -> Any:
    evaluator = detspec.Evaluator()
    for prediction, target, image_id in zip(predictions, targets, image_ids, strict=True):
        evaluator.update([prediction], [target], [image_id])
    return evaluator.compute()


def _boxes(device: str) -> Race:
    data = _val2017()
    columns, image_ids = _columns(data), np.sort(data.image_ids)
    images = [_by_image(side, image_ids) for side in columns]
    ours = {
        "detspec, flat arrays": partial(coco_eval, *columns),
        "detspec, a dict for each image": partial(coco_eval, *images),
        "detspec, an update for each image": partial(_updating, *images, image_ids.tolist()),
    }
    results = np.column_stack([data.dt_image, data.dt_box, data.dt_score, data.dt_category])
    return _race(ours, list(_peers(workloads.coco_ground_truth_json(data), results)), 4)


def _ten_times(device: str) -> Race:
    """Ten copies at once against one copy ten times. Copies tie, so only recalls must agree."""

    def copies(columns: dict[str, Any]) -> dict[str, Any]:
        tiled = {key: np.concatenate([column] * 10) for key, column in columns.items()}
        return tiled | {"image_ids": (columns["image_ids"] + 10**6 * np.c_[:10]).ravel()}

    def recalls(output: dict[str, float]) -> list[float]:
        return _figures(output)[6:]

    def repeatedly() -> Any:
        return [coco_eval(*columns) for _ in range(10)][0]  # noqa: RUF015

    columns = _columns(_val2017())
    entries = [
        Entry("detspec, at once", lambda: partial(coco_eval, *map(copies, columns)), recalls),
        Entry("a tenth, ten times", lambda: repeatedly, recalls),
    ]
    return Race([()], entries, lambda: recalls(coco_eval(*columns)), _agree, 10 / 12)


def _ellipses(boxes: Any) -> list[dict[str, Any]]:
    from pycocotools.mask import frPyObjects

    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    ring = (np.stack([np.cos(angles), np.sin(angles)], 1) + 1) / 2
    polygons = (boxes[:, None, :2] + boxes[:, None, 2:] * ring).reshape(len(boxes), -1)
    rles = frPyObjects(polygons.tolist(), *_SIZE)
    return [{"size": rle["size"], "counts": rle["counts"].decode()} for rle in rles]


def _masks(device: str) -> Race:
    data = workloads.coco(images=500, gts=3678)
    predicted, true = _ellipses(data.dt_box), _ellipses(data.gt_box)
    truth, results = workloads.coco_ground_truth_json(data), workloads.coco_results_json(data)
    for record, mask in zip([*truth["annotations"], *results], true + predicted, strict=True):
        record["segmentation"] = mask
    for record in results:
        del record["bbox"]
    predictions, targets = _columns(data)
    columns = predictions | {"masks": predicted}, targets | {"masks": true}
    ours = {"detspec": partial(coco_eval, *columns, iou_type="segm")}
    return _race(ours, list(_peers(truth, results, "segm")), 1)


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory()


def _files(device: str) -> Race:
    paths = [str(Path(_scratch().name, name)) for name in ("truth.json", "results.json")]
    makers = workloads.coco_ground_truth_json, workloads.coco_results_json
    for path, make in zip(paths, makers, strict=True):
        Path(path).write_bytes(msgspec.json.encode(make(_val2017())))
    return _race({"detspec": partial(detspec.evaluate_files, *paths)}, list(_peers(*paths)), None)


RACES = {"boxes": _boxes, "boxes-ten-times": _ten_times, "masks": _masks, "files": _files}

"""A way to score detections, as a value on each axis. Protocols and libraries are all methods."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from detspec.implementations._arrays import Array
from detspec.implementations.precision import engine
from detspec.implementations.precision.columns import Columns, select
from detspec.implementations.precision.figures import COCO_THRESHOLDS

_ULTRALYTICS_EPS = 1e-7


@dataclass(frozen=True)
class Method:
    """The defaults are COCO's. An explanation changes the axes in this order."""

    iou_thresholds: tuple[float, ...] = COCO_THRESHOLDS
    iou_grid: Literal["float64", "float32"] = "float64"
    max_dets: int | Literal["all"] = 100
    crowd: Literal["region", "difficult", "dropped"] = "region"
    difficult: Literal["ordinary", "ignored", "dropped"] = "ordinary"
    match: engine.Match = "best_unmatched"
    gt_tie: Literal["last", "first"] = "last"
    score_tie: Literal["image_order", "file_order"] = "image_order"
    pixel_offset: int = 0
    arithmetic: Literal["float64", "float32_inputs", "float32"] = "float64"
    """The last is ultralytics': IoUs with its eps, and their thresholds, in float32."""
    annotation_ids: Literal["unused", "as_pycocotools"] = "unused"
    recall_grid: Literal["exact", "float64", "float32"] = "float64"
    integration: Literal["101_points", "11_points", "all_points", "trapezoid"] = "101_points"

    def hits(self, predictions: Columns, targets: Columns) -> engine.Hits:
        predictions, targets = self._rounded(predictions), self._rounded(self._objects(targets))
        if self.score_tie == "file_order":
            ranks = np.empty(len(predictions["scores"]))
            ranks[np.argsort(-predictions["scores"], kind="stable")] = np.arange(len(ranks))
            predictions = predictions | {"scores": -ranks}
        if self.pixel_offset:
            predictions, targets = without(predictions, "sizes"), without(targets, "sizes")
        single = self.arithmetic == "float32"
        rules = engine.Rules(
            tuple(np.array(self.iou_thresholds, "float32" if single else self.iou_grid).tolist()),
            max_dets=(engine.UNCAPPED if self.max_dets == "all" else self.max_dets,),
            match=self.match,
            gt_tie=self.gt_tie,
            pixel_offset=self.pixel_offset,
            eps=_ULTRALYTICS_EPS if single else 0,
        )
        return engine.find_hits(predictions, targets, rules)

    def average_precisions(self, hits: engine.Hits) -> Array:
        """(class, threshold), with NaN where no object counts."""
        if self.integration == "trapezoid":
            return _trapezoids(hits)
        if self.recall_grid != "float32":
            return hits.average_precisions(self.integration, self.recall_grid)[:, 0]
        from detspec.reference.precision import recall_points

        points = recall_points(engine.STEPS[self.integration], "float32")
        means: Array = hits.envelopes(np.array(points, float))[1][:, 0].mean(-1)
        return means

    def _objects(self, targets: Columns) -> Columns:
        if self.annotation_ids == "as_pycocotools" and "ids" in targets:
            # It looks each annotation up by its id, and takes the id 0 to mean "no match".
            last = {one: row for row, one in enumerate(targets["ids"].tolist())}
            rows = np.array([last[one] for one in targets["ids"].tolist()], int)
            targets = select(targets, rows) | {"lost": targets["ids"] == 0}
        nothing = np.zeros(len(targets["labels"]), bool)
        crowd, difficult = targets.get("iscrowd", nothing), targets.get("difficult", nothing)
        dropped = crowd & (self.crowd == "dropped") | difficult & (self.difficult == "dropped")
        ignored = crowd & (self.crowd == "difficult") | difficult & (self.difficult == "ignored")
        flags = {"iscrowd": crowd & (self.crowd == "region"), "difficult": ignored}
        return select(targets | flags, np.flatnonzero(~dropped))

    def _rounded(self, columns: Columns) -> Columns:
        if self.arithmetic == "float64":
            return columns
        if "scores" in columns:
            columns = columns | {"scores": columns["scores"].astype(np.float32).astype(float)}
        if "masks" in columns:
            return columns
        boxes = columns["boxes"].astype(np.float32)
        if self.arithmetic == "float32_inputs":  # the sides are taken before they are widened
            corners, sides = boxes[:, :2].astype(float), boxes[:, 2:] - boxes[:, :2]
            boxes = np.hstack([corners, corners + sides])
        return without(columns, "sizes") | {"boxes": boxes}


COCO = Method()
VOC10 = Method(
    iou_thresholds=(0.5,),
    max_dets="all",
    crowd="difficult",
    difficult="ignored",
    match="best_then_check",
    gt_tie="first",
    score_tie="file_order",
    pixel_offset=1,
    recall_grid="exact",
    integration="all_points",
)
VOC07 = replace(VOC10, integration="11_points")


def without(columns: Columns, unwanted: str) -> Columns:
    return {key: column for key, column in columns.items() if key != unwanted}


def _trapezoids(hits: engine.Hits) -> Array:
    """Straight lines join the envelope's corners, and it drops to 0 at the last recall reached."""
    grid = engine.recall_points(100, "float64")
    areas = np.full(hits.found.shape[1::2], np.nan)
    for (own, step), found in np.ndenumerate(hits.found[-1, :, 0]):
        if objects := hits.objects[own, 0, 0]:
            ranks = hits.ranks[0, step, hits.starts[own] :][:found]
            # Each hit gives two corners: just before it, and at it.
            counts = np.arange(1, 2 * found + 2) // 2
            before_and_at = np.stack([ranks - 1, ranks], 1).ravel().clip(1)
            precisions = np.append(counts[:-1] / before_and_at, 0)
            envelope = np.maximum.accumulate(precisions[::-1])[::-1]
            areas[own, step] = np.trapezoid(np.interp(grid, counts / objects, envelope), grid)
    return areas

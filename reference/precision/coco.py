"""COCO's twelve figures: AP and AR over IoU thresholds, area ranges and caps on predictions."""

from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Literal, NamedTuple

from detspec.reference.precision import (
    COCO_MATCHING,
    Grid,
    Image,
    Matching,
    groups_by_class,
    ranked_average_precision,
    ranking,
    spaced,
)

__all__ = ["coco_eval"]

USUAL_CAPS = (1, 10, 100)
NO_OBJECT = -1
"""A figure whose area range holds no object."""

# Both ends count, so an area of 32 x 32 is small and medium.
ALL_AREAS = (0, 10**10)
AREA_RANGES = {"s": (0, 32**2), "m": (32**2, 96**2), "l": (96**2, 10**10)}

_sampled = lru_cache(maxsize=1024)(ranked_average_precision)  # most thresholds rank alike


class Figure(NamedTuple):
    measure: Literal["AP", "AR"]
    max_dets: int
    area_range: tuple[int, int] = ALL_AREAS
    thresholds: Sequence[int] = range(10)
    """Indices into `iou_thresholds`."""


def iou_thresholds(grid: Grid) -> Sequence[Fraction]:
    """0.5, 0.55, ..., 0.95."""
    return spaced(Fraction(1, 2), Fraction(19, 20), 9, grid)


def figures(max_dets: Sequence[int] = USUAL_CAPS) -> dict[str, Figure]:
    """In pycocotools' order. Each cap has its own AR, and every other figure takes the largest."""
    most = max(max_dets)
    return {
        "AP": Figure("AP", most),
        "AP50": Figure("AP", most, thresholds=(0,)),
        "AP75": Figure("AP", most, thresholds=(5,)),
        **{f"AP{size}": Figure("AP", most, areas) for size, areas in AREA_RANGES.items()},
        **{f"AR{cap}": Figure("AR", cap) for cap in max_dets},
        **{f"AR{size}": Figure("AR", most, areas) for size, areas in AREA_RANGES.items()},
    }


def coco_eval(
    predictions: Sequence[Image],
    targets: Sequence[Image],
    *,
    iou_type: Literal["bbox", "segm"] = "bbox",
    max_dets: Sequence[int] = USUAL_CAPS,
    recall_grid: Grid = "float64",
    iou_grid: Grid = "float64",
    matching: Matching = COCO_MATCHING,
    predicted_area: Literal["mask", "box"] = "mask",
) -> dict[str, Fraction]:
    """Each figure is a mean over its thresholds and over the classes with an object in its range.

    An object's area is its `area`, or else that of its box or, with "segm", its mask.
    A prediction's is that of its mask too, unless `predicted_area` is "box".
    """
    classes = groups_by_class(predictions, targets, matching.pixel_offset, masks=iou_type == "segm")
    if predicted_area == "box":
        for groups in classes.values():
            groups[:] = (group._replace(areas=group.box_areas) for group in groups)
    thresholds = iou_thresholds(iou_grid)

    def value(figure: Figure) -> Fraction:
        rankings = (
            ranking(groups, thresholds[index], matching, figure.max_dets, figure.area_range)
            for groups in classes.values()
            for index in figure.thresholds
        )
        terms = [
            _sampled(tuple(hits), objects, "101_points", recall_grid)
            if figure.measure == "AP"
            else Fraction(sum(hits), objects)
            for hits, objects in rankings
            if objects
        ]
        return Fraction(sum(terms), len(terms)) if terms else Fraction(NO_OBJECT)

    return {name: value(figure) for name, figure in figures(max_dets).items()}

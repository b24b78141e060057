"""Judging COCO's figures: each may take any value between its lowest and highest legal one."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np

from detspec.reference import boxes
from detspec.reference.precision import coco as reference
from detspec.reference.precision.coco import ALL_AREAS, NO_OBJECT, USUAL_CAPS, Figure
from detspec.spec.boxes.limits import sides
from detspec.spec.core.axes import Conventions
from detspec.spec.core.bounded import Bounded, Interval
from detspec.spec.core.domain import Case
from detspec.spec.core.dtypes import Array
from detspec.spec.core.outputs import read_array
from detspec.spec.core.verdicts import Rule, Trial, Verdict, judge_values, tags
from detspec.spec.precision import curves, masks
from detspec.spec.precision.axes import COCO_CAP
from detspec.spec.precision.candidates import Scene, bits
from detspec.spec.precision.outcomes import Outcomes, Passes, TooOpenError

COUNTS_THE_HITS = Rule(
    "recall-is-the-share-of-objects-found",
    "AR is the share of a class's objects that its best predictions in each image find, "
    "averaged over the thresholds and the classes that have an object.",
)
MARKS_EMPTY_RANGES = Rule(
    "only-an-empty-range-gives-minus-one", "A figure is -1 if, and only if, it has no object."
)
SIZES = {"a small object": "s", "a medium object": "m", "a large object": "l"}
# One threshold of ten that may go either way for every object moves a figure this far.
_RESOLUTION = 0.1


@cache
def _figures(caps: tuple[int, ...]) -> dict[str, Figure]:
    """A recall is named after its cap or, as pycocotools' users have it, after the usual cap."""
    usual = {f"AR{name}": Figure("AR", cap) for name, cap in zip(USUAL_CAPS, caps, strict=True)}
    figures = reference.figures(caps)
    return figures | {name: one for name, one in usual.items() if name not in figures}


def figures_of(case: Case) -> dict[str, Figure]:
    return _figures(case.get("max_dets", USUAL_CAPS))


def read_figures(output: Any, names: Sequence[str]) -> dict[str, float]:
    known = [name for name in names if name in output] if hasattr(output, "keys") else []
    if not known:
        raise ValueError(f"expected a dict with any of the keys {', '.join(names)}")
    return {name: float(read_array(output[name], ())) for name in known}


def _mask_sizes(scene: Scene, conventions: Conventions) -> Interval:
    case = scene.case
    sizes = case["masks"].sum(axis=(1, 2)) * case["zoom"] ** 2
    boxed = np.where(case["is_object"], sizes, sides(masks.tight_boxes(case)).prod(axis=1))
    if (boxed != sizes).any() and conventions["predicted_area"] == "box":
        sizes = boxed
    return Interval(sizes, sizes)


def _box_sizes(scene: Scene, conventions: Conventions) -> Interval:
    """A pixel that is added to each side for the IoU may or may not count here."""
    corners, offset = scene.case["boxes"], conventions["pixel_offset"]
    # On quarter pixels, float32 holds every area near a bound exactly.
    if not scene.dtype.is_coarse and (4 * corners % 1 == 0).all():
        return Interval(sides(corners).prod(axis=1), (sides(corners) + offset).prod(axis=1))
    columns = Bounded.rows(corners, scene.dtype).columns()
    low, high = (boxes.area(columns, added).interval(0) for added in (0, offset))
    return Interval(np.maximum(low.low, 0), high.high)


class _Ranges:
    """The legal range of each figure of one scene."""

    def __init__(self, scene: Scene, conventions: Conventions) -> None:
        self.scene, self._conventions = scene, conventions
        self.outcomes = Outcomes(scene, conventions, scene.first_object)
        self.outside = cache(self._find_outside)
        self._passes, self._alike = cache(self.outcomes.passes_on_grid), cache(self._find_alike)

    @cached_property
    def _areas(self) -> Interval:
        case = self.scene.case
        sizes = _mask_sizes if "masks" in case else _box_sizes
        legal = sizes(self.scene, self._conventions)
        if "area" not in case:
            return legal
        low, high = (
            np.where(case["is_object"], case["area"], end) for end in (legal.low, legal.high)
        )
        return Interval(low, high)

    def _find_outside(self, area_range: tuple[int, int]) -> int:
        if area_range == ALL_AREAS:  # whose end no image reaches
            return 0
        (least, most), areas = area_range, self._areas
        outside = (areas.high < least) | (areas.low > most)
        if (~outside & ((areas.low < least) | (areas.high > most))).any():
            raise TooOpenError
        return bits(outside)

    def _find_alike(self, label: int, thresholds: Sequence[int]) -> Mapping[Passes, int]:
        """Thresholds that the same pairs pass give the same matching."""
        return Counter(self._passes(label, index) for index in thresholds)

    def _of_class(self, label: int, objects: int, figure: Figure) -> tuple[float, float]:
        outside, low, high = self.outside(figure.area_range), 0.0, 0.0
        for passes, times in self._alike(label, figure.thresholds).items():
            if figure.measure == "AR":
                matchings = self.outcomes.matchings(label, passes, outside, figure.max_dets)
                values = [matched.hits.bit_count() / objects for matched in matchings]
            else:
                values = [
                    area
                    for ranks in self.outcomes.ranks(label, passes, outside, figure.max_dets)
                    for area in curves.legal_areas(ranks, objects, self._conventions)
                ]
            low, high = low + times * min(values), high + times * max(values)
        return low, high

    def of(self, figure: Figure | None) -> tuple[float, float]:
        if figure is None:
            return NO_OBJECT, NO_OBJECT
        try:
            counts = self.scene.counts(self.outside(figure.area_range))
        except TooOpenError:
            self.outcomes.by_rounding = True
            return NO_OBJECT, 1
        if not counts:
            return NO_OBJECT, NO_OBJECT
        try:
            lows, highs = zip(
                *(self._of_class(*one, figure) for one in counts.items()), strict=True
            )
        except TooOpenError:
            self.outcomes.by_rounding = True
            return 0, 1
        terms = len(counts) * len(figure.thresholds)
        return sum(lows) / terms, sum(highs) / terms

    def describe(self, name: str, figure: Figure) -> str:
        """The classes at the figure's lowest threshold, and what the figure is."""
        first, last = ((10 + figure.thresholds[end]) / 20 for end in (0, -1))
        terms = [f"IoU {first}" + f" to {last}" * (first < last)]
        if figure.area_range != ALL_AREAS:
            least, most = figure.area_range
            terms.append(f"areas from {least}" + f" to {most}" * (most < ALL_AREAS[1]))
        subject = f"{name} ({', '.join(terms)}, the best {figure.max_dets} of a class in an image)"
        try:
            outside, classes = self.outside(figure.area_range), {}
            for label, objects in self.scene.counts(outside).items():
                passes = self._passes(label, figure.thresholds[0])
                classes[label] = (
                    objects,
                    self.outcomes.ranks(label, passes, outside, figure.max_dets),
                )
        except TooOpenError:
            return f"The highest possible {subject}"
        if not classes:
            return f"No object counts, so {subject}"
        return f"At IoU {first}: {curves.describe(classes)} {subject}"


def _as_computed(name: str, case: Case, conventions: Conventions) -> Figure | None:
    """None if the subject's conventions lose the figure."""
    figure = figures_of(case)[name]
    if name == "AP" and figure.max_dets != COCO_CAP and conventions["headline_cap"] == COCO_CAP:
        return figure._replace(max_dets=COCO_CAP) if COCO_CAP in case["max_dets"] else None
    return figure


def judge(trial: Trial, conventions: Conventions) -> Verdict:
    scene, figures = Scene.of(trial.case, trial.dtype), figures_of(trial.case)
    ranges, names = _Ranges(scene, conventions), list(trial.output)
    lows, highs = ends = np.array(
        [ranges.of(_as_computed(n, scene.case, conventions)) for n in names]
    ).T
    legal = curves.around(ends, 101 + 10 + len(scene.objects), scene.dtype)
    actual: Array = np.array([*trial.output.values()])
    for index in np.flatnonzero(~legal.holds(actual))[:1]:
        name = names[index]
        rule = curves.FOLLOWS_THE_CURVE if figures[name].measure == "AP" else COUNTS_THE_HITS
        return judge_values(
            MARKS_EMPTY_RANGES if NO_OBJECT in (highs[index], actual[index]) else rule,
            np.asarray(actual[index]),
            Bounded.exactly(highs[index], scene.dtype),
            lambda name=name: ranges.describe(name, figures[name]),
            legal=legal[index],
            source=f"actual[{name!r}]",
        )

    filled = {name[2:] for name, low in zip(names, lows, strict=True) if low != NO_OBJECT}
    reached = curves.reached(ranges.outcomes, perfect=lows[0] == 1)
    reached |= tags(all_twelve_figures=len(names) >= 12)
    reached |= {case for case, size in SIZES.items() if size in filled}
    vague = 2 * np.count_nonzero(highs - lows > _RESOLUTION) > np.count_nonzero(highs >= 0)
    return Verdict(undecided=bool(ranges.outcomes.by_rounding and vague), reached=reached)

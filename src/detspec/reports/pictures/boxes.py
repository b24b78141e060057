"""Boxes on a plane, with y downwards as in an image."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from detspec.reports.pictures.canvas import LETTER, LINE, Panel, number
from detspec.spec.core.dtypes import Array

_MOST_DRAWN = 40
_MOST_LABELLED = 10
_WIDTH, _HEIGHT, _TOP, _MARGIN = 310, 240, 24, 12
_LEAST_SIDE, _INSET = 4, 3


@dataclass(frozen=True)
class Box:
    corners: Array
    label: str
    style: str
    """Classes of pictures.css. The first box with `wrong` is what a crowd is drawn around."""


def box_panels(scenes: Sequence[tuple[str, Sequence[Box]]]) -> list[Panel]:
    """A panel for each caption, all at one scale."""
    everything = [box for _, boxes in scenes for box in boxes]
    focus = max(everything, key=lambda box: "wrong" in box.style).corners if everything else 0
    shown = [_selection(boxes, focus) for _, boxes in scenes]
    plane = _Plane([box for boxes in shown for box in boxes])
    panels = []
    for (caption, boxes), drawn in zip(scenes, shown, strict=True):
        left_out = f" ({len(drawn)} of {len(boxes)} drawn)" if len(drawn) < len(boxes) else ""
        panels.append(plane.panel(caption + left_out, drawn))
    return panels


def _selection(boxes: Sequence[Box], focus: Array | int) -> list[Box]:
    """Of a crowd, those nearest to `focus`. The wrong ones come last, and so lie on top."""
    finite = [box for box in boxes if np.isfinite(box.corners).all()]
    if len(finite) > _MOST_DRAWN:
        finite = sorted(finite, key=lambda box: np.abs(box.corners - focus).max())[:_MOST_DRAWN]
    return sorted(finite, key=lambda box: "wrong" in box.style)


class _Plane:
    def __init__(self, boxes: Sequence[Box]) -> None:
        self.points = np.reshape(
            [box.corners for box in boxes] or [np.array([0, 0, 1, 1])], (-1, 2)
        )
        # Halves, since the distance between two finite numbers can overflow.
        self.low = self.points.min(axis=0) / 2
        extent = self.points.max(axis=0) / 2 - self.low
        self.left = _MARGIN + LETTER * max(len(number(y)) for y in self.points[:, 1])
        room = np.array([_WIDTH - self.left - 2 * _MARGIN, _HEIGHT - _TOP - _MARGIN])
        self.unit = (extent / room).max() or 1
        self.origin = np.array([self.left, _TOP]) + (room - extent / self.unit) / 2

    def place(self, points: Array) -> Array:
        placed: Array = self.origin + (points / 2 - self.low) / self.unit
        return placed

    def panel(self, caption: str, boxes: Sequence[Box]) -> Panel:
        panel = Panel(caption, _WIDTH, _HEIGHT)
        for x, text in self._ticks(0):
            panel.add("path", "rule", d=f"M{x:.1f} {_TOP - 6}V{_HEIGHT}")
            panel.write(x, _TOP - 10, text, "tick middle")
        for y, text in self._ticks(1):
            panel.add("path", "rule", d=f"M{self.left - 6:.1f} {y:.1f}H{_WIDTH}")
            panel.write(self.left - 9, y + 4, text, "tick end")
        outlines = self._outlines(boxes)
        for box, (x, y, width, height) in zip(boxes, outlines, strict=True):
            hint = f"{box.label} at {box.corners.tolist()}"
            panel.add("rect", f"box {box.style}", hint, x=x, y=y, width=width, height=height)
        taken: list[tuple[float, float, float]] = []
        for box, (x, y, width, height) in [*zip(boxes, outlines, strict=True)][-_MOST_LABELLED:]:
            if len(boxes) <= _MOST_LABELLED or "wrong" in box.style:
                length = LETTER * len(box.label)
                below = height if width < length and height < 3 * LINE else 0
                spot = _free_spot(x + 6, y + below + LINE + 2, length, taken)
                panel.write(*spot, box.label, f"label {box.style}")
        if not boxes:
            panel.write(_WIDTH / 2, _HEIGHT / 2, "no boxes", "label middle")
        return panel

    def _ticks(self, axis: int) -> Iterator[tuple[float, str]]:
        """At the boxes' own edges, as many as there is room for."""
        values = np.unique(self.points[:, axis])
        places = self.place(np.column_stack([values, values]))[:, axis]
        free = -np.inf
        for value, place in zip(values, places, strict=True):
            half = LINE if axis else LETTER * (len(number(value)) + 2) / 2
            if place - half >= free:
                free = place + half
                yield place, number(value)

    def _outlines(self, boxes: Sequence[Box]) -> list[Array]:
        """x, y, width and height. A box that would hide an earlier one is drawn around it."""
        outlines: list[Array] = []
        for box in boxes:
            low, high = np.sort(self.place(box.corners.reshape(2, 2)), axis=0)
            sides = np.maximum(high - low, _LEAST_SIDE)
            outline = np.concatenate([(low + high - sides) / 2, sides])
            for other in outlines if len(boxes) <= _MOST_LABELLED else ():
                if np.abs(outline - other).max() < 1:
                    outline += [-_INSET, -_INSET, 2 * _INSET, 2 * _INSET]
            outlines.append(outline)
        return outlines


def _free_spot(
    x: float, y: float, width: float, taken: list[tuple[float, float, float]]
) -> tuple[float, float]:
    """The nearest line to (x, y) on which a label covers no other."""
    x = max(2, min(x, _WIDTH - width - 2))
    lines = (y + LINE * step * way for step in range(_HEIGHT // LINE) for way in (1, -1))
    free = (
        line
        for line in lines
        if _TOP < line < _HEIGHT - 2
        and all(
            abs(line - at) >= LINE - _INSET - 1 or x > end or x + width < start
            for start, end, at in taken
        )
    )
    y = next(free, y)
    taken.append((x, x + width, y))
    return x, y

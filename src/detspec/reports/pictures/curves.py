"""Curves through given points."""

from collections.abc import Sequence

import numpy as np

from detspec.reports.pictures.canvas import Panel, number

_WIDTH, _HEIGHT, _LEFT, _MARGIN = 310, 220, 48, 24
_MOST_DOTS = 40


def curve_panel(title: str, points: Sequence[Sequence[float]]) -> Panel:
    """The axes take in 0 and 1 at least."""
    panel, values = Panel(title, _WIDTH, _HEIGHT), np.reshape(points, (-1, 2))
    low, high = values.min(axis=0, initial=0), values.max(axis=0, initial=1)
    origin = np.array([_LEFT, _HEIGHT - _MARGIN])
    reach = np.array([_WIDTH - _LEFT - _MARGIN, 2 * _MARGIN - _HEIGHT])
    for share in (0, 0.25, 0.5, 0.75, 1):
        (x, y), (across, up) = origin + share * reach, low + share * (high - low)
        lines = f"M{x:.1f} {origin[1]}v{reach[1]}M{origin[0]} {y:.1f}h{reach[0]}"
        panel.add("path", "rule", d=lines)
        panel.write(x, origin[1] + 16, number(across, 2), "tick middle")
        panel.write(origin[0] - 6, y + 4, number(up, 2), "tick end")
    placed = origin + (values - low) / (high - low) * reach
    panel.add("polyline", "curve", points=" ".join(f"{x:.1f},{y:.1f}" for x, y in placed))
    for (x, y), value in zip(placed, values if len(values) <= _MOST_DOTS else (), strict=False):
        panel.add("circle", "dot", ", ".join(map(number, value)), cx=x, cy=y, r=3.5)
    return panel

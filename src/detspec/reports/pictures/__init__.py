"""Pictures of a counterexample. They follow from roles and shapes, never from an operation."""

import itertools
from importlib.resources import files

import numpy as np

from detspec.reports.pictures.canvas import Figure, Panel
from detspec.reports.pictures.curves import curve_panel
from detspec.reports.pictures.grids import answer_grids, input_grids, pairing_grids
from detspec.reports.pictures.scenes import answer_figures, box_parts, input_figures
from detspec.results import Finding

_MOST_CURVES = 4
_GAP, _CAPTION = 16, 30


@np.errstate(all="ignore")  # a wrong answer may hold any number
def figures(finding: Finding) -> list[Figure]:
    grids = input_grids(finding, drawn=[part.name for part in box_parts(finding)])
    if scenes := answer_figures(finding):
        # A coordinate can be wrong by less than a picture shows.
        numbers = answer_grids(finding) if finding.output_role == "corners" else ()
        return [*scenes, *numbers, *grids]
    if pairs := list(pairing_grids(finding)):
        return pairs
    some = itertools.islice(finding.curves.items(), _MOST_CURVES)
    curves = [Figure("Behind the expected answer", [curve_panel(*curve) for curve in some])]
    return [*input_figures(finding), *grids, *curves * bool(finding.curves), *answer_grids(finding)]


def stylesheet() -> str:
    return files("detspec.reports").joinpath("templates/pictures.css").read_text("utf-8")


def svg_file(finding: Finding) -> str:
    """The finding's first figure, as a file of its own."""
    figure = figures(finding)[0]
    width = sum(panel.width + _GAP for panel in figure.panels) + _GAP
    height = max(panel.height for panel in figure.panels) + _CAPTION + _GAP
    sheet, left = Panel(f"{figure.title}. {figure.key}", width, height), _GAP
    sheet.root.set("xmlns", "http://www.w3.org/2000/svg")
    sheet.add("style", "").text = stylesheet()
    sheet.add("rect", "paper", width=width, height=height, rx=8)
    for panel in figure.panels:
        sheet.write(left, _CAPTION - 8, panel.caption, "caption")
        sheet.add("g", "", transform=f"translate({left} {_CAPTION})").append(panel.root)
        left += panel.width + _GAP
    return sheet.svg() + "\n"

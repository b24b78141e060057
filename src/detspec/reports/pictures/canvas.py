"""The SVG that pictures are made of. Colours are left to classes in pictures.css."""

from collections.abc import Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element, SubElement, tostring

from detspec.reports.text import one_line

LETTER, LINE = 6.7, 14
"""The width of a letter and the height of a line."""


class Panel:
    """One drawing and its caption."""

    def __init__(self, caption: str, width: float, height: float) -> None:
        self.caption, self.width, self.height = one_line(caption), round(width), round(height)
        self.root = Element("svg", width=str(self.width), height=str(self.height), role="img")
        self.root.attrib |= {"viewBox": f"0 0 {self.width} {self.height}", "class": "picture"}
        self.root.set("aria-label", self.caption)

    def add(self, tag: str, style: str, hint: str = "", **attributes: float | str) -> Element:
        """`hint` shows under the pointer."""
        shown = {k: v if isinstance(v, str) else f"{v:.1f}" for k, v in attributes.items()}
        element = SubElement(self.root, tag, shown | {"class": style})
        if hint:
            SubElement(element, "title").text = one_line(hint)
        return element

    def write(self, x: float, y: float, text: str, style: str) -> None:
        self.add("text", style, x=x, y=y).text = one_line(text)

    def svg(self) -> str:
        return tostring(self.root, "unicode")


@dataclass(frozen=True)
class Figure:
    title: str
    panels: Sequence[Panel]
    key: str = ""
    """How to read it."""


def number(value: float, digits: int = 4) -> str:
    whole = float(value).is_integer() and abs(value) < 10**7
    return str(int(value)) if whole else f"{value:.{digits}g}"

"""Recognised ways to get a head wrong."""

from collections.abc import Callable, Iterator
from functools import partial

from detspec.reference.boxes import Box, corners_to_centre
from detspec.spec.core.axes import Conventions
from detspec.spec.core.bounded import Bounded
from detspec.spec.core.operation import Mistake
from detspec.spec.core.verdicts import Trial, Verdict

Misread = Callable[[Box], Box]

SIZES_SWAPPED = Mistake(
    "The rows of image_sizes are read as (width, height).",
    "Sizes are (height, width).",
    lambda case: {"image_sizes": case["image_sizes"][:, ::-1]},
)


def _read_as_size(box: Box) -> Box:
    x, y, width, height = box
    return x, y, x + width, y + height


_FORMATS: dict[str, Misread] = {
    "centre x, centre y, width, height, but reads x1, y1, x2, y2": corners_to_centre,
    "x, y, width, height, but reads x1, y1, x2, y2": lambda b: (*b[:2], b[2] - b[0], b[3] - b[1]),
    "x1, y1, x2, y2, but reads x, y, width, height": _read_as_size,
    "a centre, but reads it as the top left corner": lambda b: _read_as_size(corners_to_centre(b)),
}


def of_box_formats(judge: Callable[..., Verdict]) -> Iterator[Mistake]:
    """The boxes are returned rightly, and only NMS takes them for others.

    `judge` takes the keyword `suppressed_as`: what NMS makes of the right corners.
    """

    def mistaken(misread: Misread, trial: Trial, conventions: Conventions) -> Verdict:
        return judge(
            trial, conventions, suppressed_as=lambda b: Bounded.stack(misread(b.columns()))
        )

    for words, misread in _FORMATS.items():
        fix = "Convert the boxes to the format that this NMS takes."
        yield Mistake(f"NMS is given {words}.", fix, judge=partial(mistaken, misread))

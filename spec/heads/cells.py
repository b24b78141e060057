"""Which cell of YOLOv1's grid is responsible for an object."""

from collections.abc import Iterator

import numpy as np

from detspec.reference.heads import yolo as reference
from detspec.spec.boxes.limits import box_count_limits, sides
from detspec.spec.core.axes import Conventions
from detspec.spec.core.bounded import Bounded, Interval
from detspec.spec.core.domain import Case, Limit, Space
from detspec.spec.core.dtypes import Array
from detspec.spec.core.fields import Field
from detspec.spec.core.operation import Operation
from detspec.spec.core.outputs import array_of
from detspec.spec.core.source import RandomSource, Source
from detspec.spec.core.verdicts import Rule, Trial, Verdict, judge_values, tags

HOLDS_THE_CENTRE = Rule(
    "the-cell-holds-the-centre",
    "A box belongs to the cell that holds its centre. A cell includes its top and left edges.",
)


def judge(trial: Trial, conventions: Conventions) -> Verdict:
    boxes, dtype = trial.case["boxes"], trial.dtype
    image, grid = np.array(trial.case["image_size"]), np.array(trial.case["grid_size"])
    sizes = (Bounded.rounded(size, dtype).columns() for size in (image, grid))
    position = Bounded.stack(reference.grid_position(Bounded.rows(boxes, dtype).columns(), *sizes))
    # With small whole corners and powers of two no formula rounds, so the edges can be judged.
    whole = ((boxes % 1 == 0) & (boxes < 2 ** (dtype.real.bits - 1))).all(axis=1, keepdims=True)
    exact = whole & (np.frexp(image)[0] == 0.5) & (np.frexp(grid)[0] == 0.5)
    legal = Bounded(position.value, position.error * ~exact, dtype).interval(floor=0)
    return judge_values(
        HOLDS_THE_CENTRE,
        trial.output,
        Bounded.exactly(np.floor(position.value), dtype),
        lambda box, axis: f"The {('row', 'column')[axis]} of box {box}",
        legal=Interval(*(np.floor(end).clip(0, grid - 1) for end in (legal.low, legal.high))),
        reached=tags(a_centre_on_an_edge=(exact & (position.value % 1 == 0)).any()),
    )


def _case(centres: Array, image: tuple[int, int], grid: tuple[int, int], space: Space) -> Case:
    """`centres` are shares of the image. Each box reaches half way to the nearest border."""
    longest = min(space["max_image_side"], space.dtype.highest)
    size = np.minimum(image, longest)
    centres = np.resize(centres, (space.count("boxes", len(centres)), 2))
    half = np.minimum(centres, 1 - centres) / 2
    boxes = space.dtype.round(np.hstack([centres - half, centres + half]) * np.tile(size[::-1], 2))
    whole = np.array([0, 0, *2 ** np.floor(np.log2(size[::-1]))])
    fits = (sides(boxes) > 0).all(axis=1) & (boxes[:, 2:] <= size[::-1]).all(axis=1)
    return {
        "boxes": np.where(np.reshape(fits, (-1, 1)), boxes, whole),
        "image_size": size,
        "grid_size": np.minimum(grid, space["max_grid_side"]),
    }


def probes(space: Space) -> Iterator[Case]:
    yield _case(np.array([(0.1, 0.7), (0.9, 0.3), (0.5, 0.5)]), (96, 120), (5, 7), space)
    yield _case(np.array([(0.25, 0.5), (0.75, 0.25)]), (32, 64), (4, 8), space)


def _on_the_lattice(source: Source, space: Space) -> Case:
    """Whole corners, and sizes that are powers of two: a 16-bit format decides little else."""
    height, width, rows, columns = map(source.choice, [(64, 32)] * 2 + [(4, 8, 2, 1)] * 2)
    eighths = source.several(lambda s: (s.integer(1, 7), s.integer(1, 7)), 1, 6, more=0.8)
    return _case(np.array(eighths) / 8, (height, width), (rows, columns), space)


def build(source: Source, space: Space) -> Case:
    if space.dtype.is_coarse and not source.chance(0.25):
        return _on_the_lattice(source, space)

    def image_side() -> int:
        return source.choice((64, 448, 512, source.integer(1, space["max_image_side"])))

    def share(source: Source) -> float:
        edge = source.integer(1, 7) / 8
        return source.choice((edge, edge - 2**-9, source.real(0, 1), source.real(0, 1)))

    image = image_side(), image_side()
    rows, columns = (source.choice((7, 7, 4, 8, 1, 13, source.integer(1, 80))) for _ in range(2))
    centres = source.several(lambda source: (share(source), share(source)), 0, 6, more=0.8)
    return _case(np.array(centres).reshape(-1, 2), image, (rows, columns), space)


def build_large(source: RandomSource, space: Space) -> Iterator[Case]:
    side, cells = space["max_image_side"], space["max_grid_side"]
    for count in space.large_counts("boxes"):
        centres = source.bulk().random((count, 2))
        yield _case(centres, (side, source.integer(1, side)), (cells, 7), space)


def _lie_in_the_image(case: Case) -> bool:
    boxes = case["boxes"]
    return bool((sides(boxes) > 0).all() and (boxes[:, 2:] <= case["image_size"][::-1]).all())


YOLOV1_CELLS = Operation(
    name="yolov1_cells",
    summary="The (row, column) of the grid cell that is responsible for each box in the image.",
    formula="row = floor(y / height * rows), column = floor(x / width * columns), at the centre",
    fields=(
        Field("boxes", ("boxes", 4), "corners", least=0),
        Field("image_size", (2,), type="integer", plain=True, least=1),
        Field("grid_size", (2,), type="integer", plain=True, least=1),
    ),
    precondition=_lie_in_the_image,
    returns=array_of("(N, 2) rows and columns", lambda case: (len(case["boxes"]), 2)),
    rules=(HOLDS_THE_CENTRE,),
    limits=(
        *box_count_limits("boxes", most=300),
        Limit("max_image_side", 4096, "the longest image side", lambda c: max(c["image_size"])),
        Limit("max_grid_side", 80, "the most cells on a side", lambda c: max(c["grid_size"])),
    ),
    probes=probes,
    build=build,
    build_large=build_large,
    judge=judge,
    answer=lambda case, conventions: reference.yolov1_cells(**case),
    hard_cases=("a centre on an edge",),
)

OPERATIONS = (YOLOV1_CELLS,)

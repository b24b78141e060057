"""Masks, feature maps and matrices as grids of shaded cells."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

from detspec.reports.pictures.canvas import LETTER, Figure, Panel, number
from detspec.reports.pictures.values import errors, is_indices, leaves, notable
from detspec.results import Finding
from detspec.spec.core.dtypes import Array

_MOST_FIGURES, _MOST_PLANES = 3, 4
_MOST_NUMBERED = 8
"""The rows and the columns up to which each cell shows its number."""
_MOST_BLOCKS = 48
_SHADES, _SIDE, _ROW = 6, 192, 28


def input_grids(finding: Finding, drawn: Collection[str]) -> Iterator[Figure]:
    """The arguments of two or more dimensions, except those named in `drawn`."""
    arrays = (
        (path, array)
        for path, array in leaves(finding.input)
        if array.ndim > 1 and array.size and path.rpartition(".")[2] not in drawn
    )
    panels = []
    for path, array in itertools.islice(arrays, _MOST_FIGURES):
        count = array[..., 0, 0].size
        for index in itertools.islice(np.ndindex(array.shape[:-2]), _MOST_PLANES):
            of = f", one of {count}" * (count > _MOST_PLANES)
            caption = f"{path}{list(index) or ''}: {array.shape[-2]} by {array.shape[-1]}{of}"
            panels += _panels({caption: array[index]}, np.zeros(array.shape[-2:], bool))
    if panels:
        yield Figure("Input", panels)


def answer_grids(finding: Finding) -> Iterator[Figure]:
    """Each array of the answer that is wrong, around its worst element."""
    expected = dict(leaves(finding.expected_value))
    pairs = {
        path: (expected[path], actual, errors(expected[path], actual))
        for path, actual in leaves(finding.actual_value)
        if path in expected and expected[path].shape == actual.shape and actual.size
    }
    worst = max((error.max() for _, _, error in pairs.values()), default=0)
    wrong = [path for path, (_, _, error) in pairs.items() if notable(error, worst).any()]
    for path in wrong[:_MOST_FIGURES]:
        right, actual, error = (np.atleast_2d(array) for array in pairs[path])
        *plane, row, column = map(int, np.unravel_index(error.argmax(), error.shape))
        right, actual, marks = (a[tuple(plane)] for a in (right, actual, notable(error, worst)))
        first = (0, 0)
        if not (_is_mask(right) and _is_mask(actual)):
            first = _start(row, right.shape[0]), _start(column, right.shape[1])
            window = tuple(slice(start, start + _MOST_NUMBERED) for start in first)
            right, actual, marks = right[window], actual[window], marks[window]
        whole = right.shape == error.shape[-2:]
        key = "Red marks the largest differences."
        key += "" if whole else f" The whole is {error.shape[-2]} by {error.shape[-1]}."
        title = f"Output{' ' * path[:1].isalpha()}{path}{plane or ''}"
        yield Figure(title, _panels({"Expected": right, "Actual": actual}, marks, first), key)


def pairing_grids(finding: Finding) -> Iterator[Figure]:
    """Where the input is one matrix, and each answer is rows and columns of it."""
    answers = {"Expected": finding.expected_value, "Actual": finding.actual_value}
    matrices = [array for _, array in leaves(finding.input) if array.ndim]
    if [m.ndim for m in matrices] != [2] or not all(map(_is_pairing, answers.values())):
        return
    matrix, panels = matrices[0], []
    for name, answer in answers.items() if matrix.size else ():
        pairs = set(zip(*answer, strict=False))
        chosen = np.reshape([cell in pairs for cell in np.ndindex(matrix.shape)], matrix.shape)
        panels += _panels({name: matrix}, chosen)
    if panels:
        yield Figure("Pairs", panels, "Red marks the cells that each answer chooses.")


def _is_pairing(value: Any) -> bool:
    return isinstance(value, list | tuple) and len(value) == 2 and all(map(is_indices, value))


def _start(middle: int, size: int) -> int:
    return max(0, min(middle - _MOST_NUMBERED // 2, size - _MOST_NUMBERED))


def _is_mask(plane: Array) -> bool:
    return bool(np.isin(plane, (0, 1)).all())


def _panels(planes: dict[str, Array], marks: Array, first: Sequence[int] = (0, 0)) -> list[Panel]:
    """Planes of one shape, on one scale of shades."""
    stack = np.stack(list(planes.values()))
    finite = np.where(np.isfinite(stack), stack, 0)
    shades = finite / (np.abs(finite).max() or 1)
    if max(marks.shape) > _MOST_NUMBERED:
        return [_shaded(*pair, marks) for pair in zip(planes, shades, strict=True)]
    digits = next((n for n in range(3, 17) if _tells_apart(stack[:, marks], n)), 17)
    texts = np.vectorize(number)(stack, digits)
    width = max(_ROW, LETTER * max(map(len, texts.flat)) + 10)
    return [
        _numbered(caption, shade, text, marks, first, width)
        for caption, shade, text in zip(planes, shades, texts, strict=True)
    ]


def _tells_apart(columns: Array, digits: int) -> bool:
    return all(len({number(value, digits) for value in cell}) == len(cell) for cell in columns.T)


def _numbered(
    caption: str, shades: Array, texts: Array, marks: Array, first: Sequence[int], width: float
) -> Panel:
    rows, columns = marks.shape
    left, top = LETTER * len(str(first[0] + rows)) + 10, 20
    panel = Panel(caption, left + columns * width + 8, top + rows * _ROW + 8)
    for row in range(rows):
        panel.write(left - 5, top + (row + 0.65) * _ROW, str(first[0] + row), "tick end")
    for column in range(columns):
        panel.write(left + (column + 0.5) * width, top - 6, str(first[1] + column), "tick middle")
    for row, column in np.ndindex(marks.shape):
        x, y, wrong = left + column * width, top + row * _ROW, " wrong" * bool(marks[row, column])
        style = f"cell {_shade(int(_levels(shades[row, column])))}{wrong}"
        panel.add("rect", style, x=x + 1, y=y + 1, width=width - 2, height=_ROW - 2)
        panel.write(x + width / 2, y + 0.65 * _ROW, str(texts[row, column]), "value middle")
    return panel


def _shaded(caption: str, shades: Array, marks: Array) -> Panel:
    """Large planes are averaged over blocks, and each shade is one path."""
    step = -(-max(marks.shape) // _MOST_BLOCKS)

    def blocks(plane: Array) -> Array:
        for axis in (0, 1):
            plane = np.add.reduceat(plane, range(0, plane.shape[axis], step), axis, float)
        return plane

    levels = _levels(blocks(shades) / blocks(np.ones(marks.shape)))
    rows, columns = levels.shape
    scale = _SIDE / max(rows, columns)
    panel = Panel(caption, columns * scale + 16, rows * scale + 16)
    panel.add("rect", "cell shade0", x=8, y=8, width=columns * scale, height=rows * scale)
    layers = {_shade(level): levels == level for level in np.unique(levels).tolist() if level}
    for style, cells in (layers | {"patch": blocks(marks) > 0}).items():
        if cells.any():
            panel.add("path", style, d=_runs(cells), transform=f"translate(8 8) scale({scale:.3f})")
    return panel


def _runs(cells: Array) -> str:
    edges = np.argwhere(np.diff(cells, prepend=False, append=False)).reshape(-1, 4)
    return "".join(f"M{start} {row}H{end}v1H{start}z" for row, start, _, end in edges.tolist())


def _levels(shades: Array) -> Array:
    """Only zero is blank, so that a lone pixel in a block still shows."""
    levels: Array = (np.sign(shades) * np.ceil(np.abs(shades) * _SHADES).clip(0, _SHADES)).astype(
        int
    )
    return levels


def _shade(level: int) -> str:
    return f"shade{abs(level)}" + " negative" * (level < 0)

"""COCO's run-length encoding, both ways, and the box of an encoded mask."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from detspec.reference.masks import masks_to_boxes
from detspec.reference.masks.rle import rle_decode, rle_encode, rle_from_string, rle_to_string
from detspec.spec.core.axes import Conventions
from detspec.spec.core.domain import Case
from detspec.spec.core.dtypes import NUMBERS
from detspec.spec.core.operation import Mistake, Operation, Option
from detspec.spec.core.outputs import Returns, array_of, as_array
from detspec.spec.core.verdicts import Failure, Rule, Trial, Verdict, tags
from detspec.spec.masks import boxes, cases, runs

DESCRIBES_THE_MASK = Rule(
    "runs-describe-the-mask",
    "Background and foreground take turns down the columns, background first, to the last pixel.",
)

_HARD_CASES = ("a first pixel that is set", "a run across columns", "a run of several digits")
_MOST_RUNS_SHOWN = 16


def read_runs(output: Any) -> list[int]:
    """From runs, the compressed string, or a dict that has either as its counts."""
    counts = output.get("counts") if isinstance(output, Mapping) else output
    if isinstance(counts, str | bytes):
        return rle_from_string(counts if isinstance(counts, str) else counts.decode())
    array = as_array(counts)
    if array.ndim != 1 or array.dtype.kind not in "iuf" or (array % 1).any():
        raise ValueError(f"expected runs or a string, got {array.dtype} {array.shape}")
    return [int(run) for run in array.tolist()]


def without_empty_runs(counts: list[int]) -> list[int]:
    """Neighbours of one kind are joined. A negative run stays, and so matches no mask."""
    joined = [0]
    for index, run in enumerate(counts):
        if run > 0 and index % 2 != len(joined) % 2:
            joined[-1] += run
        elif run:
            joined.append(run)
    return joined


def _shown(counts: list[int]) -> str:
    if len(counts) > _MOST_RUNS_SHOWN:
        return f"[{', '.join(map(str, counts[:_MOST_RUNS_SHOWN]))}, ...]"
    return f"{counts} ({rle_to_string(counts)!r} as a string)"


def _reached(case: Case) -> frozenset[str]:
    mask, counts = case["mask"], runs.counts_of(case)
    return tags(
        a_first_pixel_that_is_set=mask[0, 0],
        a_run_across_columns=(mask[-1, :-1] * mask[0, 1:]).any(),
        a_run_of_several_digits=counts.max() > 15,
        a_run_of_length_0=(counts[1:] == 0).any(),
    )


def _judge_encoding(trial: Trial, conventions: Conventions) -> Verdict:
    expected = runs.counts_of(trial.case).tolist()
    if without_empty_runs(trial.output) == expected:
        return Verdict(reached=_reached(trial.case))
    message = f"Down the columns, from background, the runs are {_shown(expected)}, "
    message += f"but the function returned {_shown(trial.output)}."
    check = f"without_empty_runs(actual) == {expected}"
    return Verdict(Failure(DESCRIBES_THE_MASK, message, check, (without_empty_runs,)))


def _judge_decoding(trial: Trial, conventions: Conventions) -> Verdict:
    mask = trial.case["mask"]
    for row, column in np.argwhere(trial.output != mask)[:1].tolist():
        value = int(mask[row, column])
        message = (
            f"The pixel in row {row} and column {column} is number {column * len(mask) + row} down "
            f"the columns. The runs {_shown(runs.counts_of(trial.case).tolist())} make it {value}, "
            f"but the function returned {trial.output[row, column]:g}."
        )
        return Verdict(Failure(DESCRIBES_THE_MASK, message, f"actual[{row}, {column}] == {value}"))
    return Verdict(reached=_reached(trial.case))


def _decoded(case: Case) -> Any:
    return rle_decode(runs.counts_of(case).tolist(), case["mask"].shape)


def _is_binary(case: Case) -> bool:
    return case["mask"].size > 0 and cases.is_binary({"mask": case["mask"]})


_ALONG_THE_ROWS = "its runs go along the rows", "Flatten the mask column by column (order='F')."

RLE_ENCODE = Operation(
    name="rle_encode",
    summary="A mask as COCO's run lengths.",
    formula="counts = the lengths of the runs of 0, 1, 0, ... in column-major order",
    fields=(runs.MASK,),
    precondition=_is_binary,
    dtypes=("bool", *NUMBERS),
    returns=Returns(
        "the runs, their compressed string, or a dict with either as `counts`",
        read_runs,
        lambda case: {},
    ),
    rules=(DESCRIBES_THE_MASK,),
    limits=runs.SIDES,
    probes=runs.probes,
    build=runs.build,
    build_large=runs.build_large,
    judge=_judge_encoding,
    answer=lambda case, conventions: rle_encode(case["mask"].tolist()),
    hard_cases=_HARD_CASES,
    mistakes=(Mistake(*_ALONG_THE_ROWS, misread=lambda case: {"mask": case["mask"].T}),),
)

RLE_DECODE = replace(
    RLE_ENCODE,
    name="rle_decode",
    summary="The mask of this (height, width) that COCO's run lengths describe.",
    formula="mask[y, x] = the parity of the run that holds pixel x * height + y",
    fields=runs.FIELDS,
    layout=runs.AS_RUNS,
    dtypes=("int64",),
    returns=array_of("an (H, W) mask", lambda case: case["mask"].shape),
    limits=runs.LIMITS,
    judge=_judge_decoding,
    answer=lambda case, conventions: _decoded(case),
    hard_cases=(*_HARD_CASES, "a run of length 0"),
    mistakes=(
        Mistake(
            *_ALONG_THE_ROWS,
            misread=lambda case: {"mask": case["mask"].T.reshape(case["mask"].shape)},
        ),
    ),
    options=(
        Option(
            "compressed",
            "`counts` is the compressed string, not an array of runs.",
            lambda record: replace(record, layout=runs.AS_STRING),
        ),
    ),
)


def _judge_box(trial: Trial, conventions: Conventions) -> Verdict:
    verdict = boxes.judge_boxes(trial.case["mask"], trial.output, conventions)
    return replace(verdict, reached=verdict.reached | _reached(trial.case))


RLE_TO_BOX = replace(
    RLE_DECODE,
    name="rle_to_box",
    summary="The least corner box around the mask that COCO's run lengths describe.",
    formula="box = masks_to_boxes(rle_decode(counts, size))",
    returns=array_of("a corner box", lambda case: (4,), "corners"),
    axes=boxes.AXES,
    rules=(boxes.IS_TIGHT,),
    judge=_judge_box,
    answer=lambda case, conventions: masks_to_boxes(
        [_decoded(case)], pixel_offset=conventions["pixel_offset"]
    )[0],
    hard_cases=(*boxes.HARD_CASES, "a run across columns", "a run of length 0"),
    mistakes=(),
)

OPERATIONS = (RLE_ENCODE, RLE_DECODE, RLE_TO_BOX)

"""Findings and results made without a search."""

from dataclasses import replace

import numpy as np

from detspec import spec
from detspec.results import Convention, Finding, Part, Result, Run

AWKWARD = "<b id=planted>&amp;\"'</b> ]]> ``` `x` | [a](b) **c** {{ 7 }} \\ "
AWKWARD += "\x1b[31m\x00\x07\r\u202e\udc80\n# end"


def finding_of(operation, case, actual, expected=None, **fields):
    record = spec.operation(operation)
    dtype = record.space().dtype
    case = record.settle(case, dtype)
    return Finding(
        rule=record.rule_id(record.rules[0]),
        kind="violation",
        statement=record.rules[0].statement,
        message="The answer is wrong.",
        dtype=dtype.name,
        input=record.arguments(case, dtype),
        expected=str(expected),
        actual=str(actual),
        script="assert False\n",
        parts=[Part(f.name, f.role, f.shape, f.cast(case[f.name], dtype)) for f in record.fields],
        expected_value=expected,
        actual_value=actual,
        **{"output_role": record.returns.role, **fields},
    )


def two_boxes(actual=(0,), **fields):
    case = {"boxes": [[0, 0, 2, 2], [3, 1, 5, 4]], "scores": [1, 0.5], "iou_threshold": 0.5}
    return replace(finding_of("nms", case, list(actual), [0, 1]), **fields)


def result_with(*findings, **fields):
    conventions = [Convention("iou_cmp", [">"], "an IoU equal to the threshold keeps")]
    run = Run("float32", None, 40, 1, conventions, {"boxes": 9}, ["tied scores"], ["a chain"])
    rules = [spec.operation("nms").rule_id(rule) for rule in spec.operation("nms").all_rules]
    return replace(
        Result("nms", "mine.py:nms", [*findings], [run], calls=50, rules=rules), **fields
    )


def awkward_results():
    """`AWKWARD` in every place that a subject or a file can fill."""
    places = ("rule", "statement", "message", "expected", "actual", "script", "diagnosis", "fix")
    finding = two_boxes(**dict.fromkeys(places, AWKWARD), curves={AWKWARD: [(0, 1)]})
    named = replace(finding, input={AWKWARD: np.eye(2)}, actual_value=None, expected_value=None)
    runs = [
        Run("float32", conventions=[Convention(AWKWARD, [AWKWARD], AWKWARD)], reached=[AWKWARD]),
        Run("float16", unsupported=AWKWARD),
    ]
    everything = finding, named, replace(finding, known=AWKWARD)
    return [
        result_with(*everything, subject=AWKWARD, runs=runs, fixed=[finding]),
        Result(AWKWARD, AWKWARD, error=AWKWARD),
    ]

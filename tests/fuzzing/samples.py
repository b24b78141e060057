"""Sound inputs of every operation, and the command as a reader."""

from click.testing import CliRunner

from detspec import spec
from detspec.cli import main

# Between them, these have each form of argument and of output.
_VARIED = ("nms", "postprocess", "roi_align", "coco_eval", "mean_iou", "box_convert")


def operations(thorough):
    return list(spec.operations()) if thorough else _VARIED


def call_of(name):
    """An ordinary case, its arguments, and a right output."""
    record = spec.operation(name)
    space = record.space()
    case = record.settle(next(iter(record.probes(space))), space.dtype)
    usual = {axis.name: next(iter(axis.values)) for axis in record.axes}
    output = record.returns.read(record.answer(case, usual), **record.returns.options(case))
    return case, record.arguments(case, space.dtype), output


def command(*words):
    """An error must be status 2 with words, and anything that the command raises is let through."""
    ran = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert ran.exit_code in (0, 1, 2)
    assert ran.exit_code < 2 or ran.output.strip()
    return ran

"""Right functions that go wrong at certain sizes, as kernels that work in blocks do."""

from functools import partial

import numpy as np

from tests.planted import Planted, anchors, boxes, heads, matching, regions, upsampling
from tests.planted.losses import focal_in_numpy


def losing_the_tail(function, axis, block, lost):
    """The output's last entry is 0 where the last block is `lost` entries short of full."""

    def blocked(*call):
        output = np.array(function(*call))
        if output.ndim > axis and output.shape[axis] >= block == lost + output.shape[axis] % block:
            np.moveaxis(output, axis, 0)[-1] = 0
        return output

    return blocked


def full_block_lost(function, axis, block):
    return losing_the_tail(function, axis, block, lost=block)


def lone_entry_lost(function, axis, block):
    return losing_the_tail(function, axis, block, lost=block - 1)


def guesses_the_layout(prediction, *settings):
    """It looks for the axis that has the length of the channels, and tries the last one first."""
    square = prediction.shape[1] == prediction.shape[2]
    return heads.yolo(heads.plain)(prediction.swapaxes(1, 2) if square else prediction, *settings)


def labels_in_six_bits(*call):
    return [(boxes, scores, labels % 64) for boxes, scores, labels in heads.plain(*call)]


def greedy_at(size):
    return lambda cost: (matching.greedy if size in cost.shape else matching.solve)(cost)


def fault(name, operation, function, rule, **shrinks_to):
    return Planted(name, operation, function, rule, shrinks_to=shrinks_to)


FAULTS = [
    fault(
        "a full block of columns",
        "box_iou",
        full_block_lost(partial(boxes.iou, empty=1), 1, 256),
        "",
    ),
    fault(
        "a full block of boxes",
        "decode_boxes",
        full_block_lost(anchors.decode, 0, 1024),
        anchors.DECODES,
    ),
    fault(
        "a full block of classes",
        "focal_loss",
        full_block_lost(focal_in_numpy, 1, 64),
        "is-the-focal-loss",
        anchors=1,
    ),
    fault(
        "a lone last channel",
        "roi_align",
        lone_entry_lost(regions.align, 1, 128),
        regions.RULES["roi_align"],
        boxes=1,
    ),
    fault(
        "a lone last RoI",
        "roi_pool",
        lone_entry_lost(regions.pool, 0, 256),
        regions.RULES["roi_pool"],
        channels=1,
    ),
    fault(
        "a lone last channel",
        "upsample_nearest",
        lone_entry_lost(upsampling.nearest, 1, 32),
        upsampling.COPIES,
        images=1,
    ),
    fault("a square input is turned", "yolo_postprocess", guesses_the_layout, "", images=1),
    fault("labels in six bits", "postprocess", labels_in_six_bits, heads.ORIGIN, boxes=1),
    fault("greedy on a side of 128", "assignment", greedy_at(128), "has-the-least-cost"),
]

"""A failure's message points at the right entry, and gives the right value."""

import numpy as np
import pytest

from tests.judges.hearings import judged

SOFT = [(0, 0, 8, 4), (0, 0, 8, 2), (20, 0, 28, 4), (20, 0, 28, 2)], [1, 0.5, 0.75, 0.25], 0.25, 0


@pytest.mark.parametrize(
    ("call", "conventions", "words"),
    [
        (("hard_negatives", ([1, 2], [0, 1], 1), [0, 0]), {}, "among the negatives twice"),
        (("hard_negatives", ([1, 2], [0, 1], 1), [1]), {}, "although it is not one"),
        (("masks_to_boxes", [[[[1]]]], [(1, 1, 1, 1)]), {}, "masks[0] has pixels"),
        (("rle_to_box", ([0, 1], (1, 1)), (5, 5, 5, 5), "int64"), {}, "The mask has pixels"),
        (("fpn_level", [[(0, 0, 3, 8)]], [5]), {"pixel_offset": 1}, "Box 0 is 4 by 9"),
        (
            ("roi_pool", (np.ones((1, 1, 1, 1)), [(0, 5, 5, 6, 6)], (1, 1), 1), [[[[2]]]]),
            {},
            "is 0,",
        ),
        (("assignment", [[(5, 1), (1, 5)]], [(0, 1), (0, 1)]), {}, "columns [1, 0] cost 2"),
        (("linear_soft_nms", SOFT, ([0, 2, 1], [1, 0.75, 0.5])), {}, "by the boxes [0],"),
        (("linear_soft_nms", SOFT, ([1, 3], [0.5, 0.25])), {}, "Box 1 is picked at 0.5"),
        (
            ("paste_masks", ([[[0.5]]], [(0, 0, 1, 1)], (1, 1)), [[[2]]]),
            {"threshold": 0.5},
            "is 1,",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_message(call, conventions, words):
    assert words in judged(*call, **conventions).failure.message

from fractions import Fraction

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from detspec.reference.boxes import area, box_iou
from tests.support import smallest


def boxes(shortest):
    place, side = st.integers(0, 6), st.integers(shortest, 4)
    return st.builds(lambda x, y, w, h: (x, y, x + w, y + h), place, place, side, side)


def iou(a, b, **conventions):
    return box_iou([a], [b], **conventions)[0][0]


def squares(box):
    return {(x, y) for x in range(box[0], box[2]) for y in range(box[1], box[3])}


@pytest.mark.claim("IOU-1")
@given(boxes(0), boxes(0))
def test_iou_counts_shared_squares_and_is_one_for_equal_boxes_only(a, b):
    assume(area(a) or area(b))
    assert iou(a, b) == Fraction(len(squares(a) & squares(b)), len(squares(a) | squares(b)))
    assert 0 <= iou(a, b) == iou(b, a) <= 1
    assert (iou(a, b) == 1) == (a == b)
    assert iou(*([3 * value - 7 for value in box] for box in (a, b))) == iou(a, b)


@pytest.mark.claim("IOU-1")
def test_a_box_without_area_is_the_exception():
    assert smallest(boxes(0), lambda box: iou(box, box) != 1) == (0, 0, 0, 0)


@pytest.mark.claim("IOU-2")
def test_thirty_of_sixty_squares():
    a, b = (0, 0, 9, 5), (3, 0, 12, 5)
    assert iou(a, b) == Fraction(30, 60)
    assert iou(a, b, pixel_offset=1) == Fraction(42, 78)


@pytest.mark.claim("IOU-3")
def test_boxes_that_touch_can_have_iou_zero():
    def touch(a, b):
        return all(a[axis] <= b[axis + 2] and b[axis] <= a[axis + 2] for axis in (0, 1))

    a, b = smallest(st.tuples(boxes(1), boxes(1)), lambda pair: touch(*pair) and iou(*pair) == 0)
    assert area(a) == area(b) == 1

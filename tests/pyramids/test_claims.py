import math
from fractions import Fraction
from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from detspec import reference
from detspec.reference.anchors import BACKGROUND, centre_and_size
from detspec.reference.boxes import area
from detspec.reference.pyramids import add_upsampled
from detspec.strategies import arguments
from tests.support import smallest

SIDES = st.integers(1, 2000)
RATIOS = (0.5, 1, 2)


def level(width, height):
    return reference.fpn_level([(0, 0, width, height)])[0]


@pytest.mark.claim("FPN-1")
def test_strides_and_the_cells_that_an_object_touches():
    assert [Fraction(1024, h) for h, _ in reference.pyramid_sizes((1024, 1024))] == [
        4,
        8,
        16,
        32,
        64,
    ]

    def touched(left):
        cells = reference.anchor_grid((16, 256), 16, [16], [1], centre_offset=0.5)
        return np.count_nonzero(reference.box_iou([(left, 0, left + 32, 32)], cells))

    assert touched(0) == touched(48) == 2
    assert touched(smallest(st.integers(0, 200), lambda left: touched(left) != 2)) == 3


@pytest.mark.claim("FPN-2")
@given(arguments("image_pyramid_cost"))
def test_the_cost_of_an_image_pyramid(call):
    assert reference.image_pyramid_cost([0.5, 1, 2]) == Fraction(21, 4)
    doubled = reference.image_pyramid_cost(2 * call["scales"])
    assert doubled == 4 * reference.image_pyramid_cost(**call)


@pytest.mark.claim("FPN-3")
@given(arguments("fpn_top_down", domain={"max_images": 1, "max_height": 4, "max_width": 4}))
def test_the_top_down_pass_is_linear_and_goes_only_down(call):
    features, *weights = call.values()

    def pyramid(features):
        return [np.array(maps) for maps in reference.fpn_top_down(features, *weights)]

    # The finest map alone, and the rest times -3.
    finest = [features[0], *map(np.zeros_like, features[1:])]
    rest = [-3 * (maps - part) for maps, part in zip(features, finest, strict=True)]
    whole, of_finest, of_rest = map(pyramid, (features, finest, rest))
    assert [maps.shape[2:] for maps in whole[:-1]] == [maps.shape[2:] for maps in features]
    for both, first, second in zip(whole, of_finest, of_rest, strict=True):
        assert (both == first - second / 3).all()
    assert not any(maps.any() for maps in of_finest[1:-1])


@pytest.mark.claim("FPN-3")
def test_the_merge_takes_m_and_not_p():
    one, tripling = np.ones((1, 1, 1, 1)), np.pad([[[[3]]]], [(0, 0), (0, 0), (1, 1), (1, 1)])
    pyramid = reference.fpn_top_down([one, 10 * one, 100 * one], [one] * 3, [tripling] * 3)
    assert np.ravel(pyramid).tolist() == [333, 330, 300, 300]


def lines_up(side):
    sides = [height for height, _ in reference.pyramid_sizes((side, side))[:-1]]
    return all(fine == 2 * coarse for fine, coarse in pairwise(sides))


@pytest.mark.claim("FPN-4")
@given(SIDES)
def test_levels_line_up_at_multiples_of_32_and_just_below(side):
    assert lines_up(32 * side)
    assert lines_up(side) == (-side % 32 < 4)


@pytest.mark.claim("FPN-4")
def test_a_side_need_not_be_a_multiple_of_32_and_upsampling_makes_blocks():
    assert smallest(st.integers(1, 60), lambda side: side % 32 and lines_up(side)) == 29
    assert add_upsampled([[[0] * 4] * 2], [[[1, 2]]]) == [[[1, 1, 2, 2], [1, 1, 2, 2]]]


@pytest.mark.claim("FPN-5")
def test_fifteen_shapes():
    sizes = (32, 64, 128, 256, 512)
    cells = [reference.anchor_grid((1, 1), size // 8, [size], RATIOS) for size in sizes]
    assert [[float(area(box)) for box in cell] for cell in cells] == [[s**2] * 3 for s in sizes]
    assert len({box for cell in cells for box in cell}) == 15
    (rounded,) = reference.anchor_grid((1, 1), 4, [32], [0.5], rounding="half_extents")
    assert centre_and_size(rounded)[2:] == (46, 22)


@pytest.mark.claim("FPN-5")
@given(SIDES, SIDES)
def test_p6_is_every_second_cell_of_p5(height, width):
    *_, p5, p6 = reference.pyramid_sizes((height, width))
    assert p6 == np.empty(p5)[::2, ::2].shape


@pytest.mark.claim("FPN-6")
@given(arguments("fpn_level"))
def test_the_formula_counts_the_steps_that_an_area_reaches(call):
    areas = [area([*map(Fraction, box)]) for box in call["boxes"].tolist()]
    steps = [sum(one >= side**2 for side in (112, 224, 448)) for one in areas]
    assert reference.fpn_level(**call) == [2 + count for count in steps]


@pytest.mark.claim("FPN-7")
@given(st.fractions(112, 896, max_denominator=8).filter(lambda side: side < 896))
def test_halving_drops_a_level_inside_the_clamp(side):
    assert level(side / 2, side / 2) == level(side, side) - 1
    assert (level(side, side) == 4) == (224 <= side < 448)


@pytest.mark.claim("FPN-7")
def test_the_range_of_p4_is_half_open_and_the_clamp_stops_halving():
    def stays(side):
        return level(side, side) == level(side / 2, side / 2)

    assert smallest(st.integers(224, 448), lambda side: level(side, side) != 4) == 448
    assert smallest(st.integers(112, 2000), stays) == 896
    assert stays(111)


@pytest.mark.claim("FPN-8")
@given(SIDES, SIDES)
def test_the_root_of_the_area_covers_14_to_28_cells(width, height):
    cells = Fraction(width * height, 4 ** level(width, height))
    assert (14**2 <= cells < 28**2) == (56**2 <= width * height < 896**2)


@pytest.mark.claim("FPN-8")
def test_a_side_can_cover_fewer_than_14_cells():
    def has_a_short_side(sides):
        return math.prod(sides) < 896**2 and min(sides) / 2 ** level(*sides) < 14

    width, height = smallest(st.tuples(*[st.integers(56, 895)] * 2), has_a_short_side)
    assert (width, height, level(width, height)) == (56, 224, 3)
    assert [level(896, 56), level(32, 32), level(1024, 1024)] == [4, 2, 5]


def ious_of_a_small_object(x, y, side=48, **options):
    anchors = reference.anchor_grid((side, side), 4, [32], RATIOS, **options)
    return reference.box_iou([(x, y, x + 10, y + 10)], anchors)[0]


@pytest.mark.claim("FPN-9")
def test_a_small_object_is_positive_only_through_its_best_anchors():
    for x, y in product((0, 19), (2, 37)):
        ious = ious_of_a_small_object(x, y)
        assert float(max(ious)) == 100 / 1024
        assert set(reference.match_anchors([ious], 0.7, 0.3, rescue="none")) == {BACKGROUND}
        assert set(reference.match_anchors([ious], 0.7, 0.3)) == {BACKGROUND, 0}


@pytest.mark.claim("FPN-9")
def test_rounded_anchors_pass_the_bound_and_tie():
    def best(x, side=16):
        return max(ious_of_a_small_object(x, x, side, rounding="half_extents"))

    assert best(smallest(st.integers(0, 6), lambda x: best(x) > 0.098)) == Fraction(100, 1012)
    ious = ious_of_a_small_object(59, 59, 96, rounding="half_extents")
    assert ious.count(max(ious)) == 54


@pytest.mark.claim("FPN-10")
@given(SIDES, SIDES)
def test_the_finest_level_has_most_of_the_cells(rows, columns):
    cells = [h * w for h, w in reference.pyramid_sizes((32 * rows, 32 * columns))[:-1]]
    assert Fraction(cells[0], sum(cells)) == Fraction(64, 85)

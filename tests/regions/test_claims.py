import random
from fractions import Fraction

import numpy as np
import pytest
import torch
from hypothesis import find, given, settings
from hypothesis import strategies as st
from torchvision.models.detection.roi_heads import paste_masks_in_image

from detspec import reference
from detspec.strategies import arguments

SIDE = 6
HALF = Fraction(1, 2)
COLUMN_NUMBERS = [[[[1, 2, 3, 4]] * 4]]

# At least one cell long, and between the outer centres whether or not it is aligned.
spans = st.integers(2, 4 * SIDE - 8).flatmap(
    lambda low: st.integers(low + 4, 4 * SIDE - 4).map(lambda high: (low / 4, high / 4))
)


@pytest.mark.claim("ROI-1")
@given(call=arguments("roi_pool", domain={"min_boxes": 1}))
def test_pooling_gives_every_region_the_same_size(call):
    shape = len(call["rois"]), call["features"].shape[1], *call["output_size"]
    assert np.shape(reference.roi_pool(**call)) == shape


@pytest.mark.claim("ROI-2")
def test_pooling_rounds_a_region_out_to_a_whole_cell():
    assert reference.roi_pool(COLUMN_NUMBERS, [[0, 0, 0, 2.5, 1]], (1, 1)) == [[[[4]]]]
    assert reference.roi_pool(COLUMN_NUMBERS, [[0, 0, 0, 2.49, 1]], (1, 1)) == [[[[3]]]]


@pytest.mark.claim("ROI-2")
@pytest.mark.parametrize(("aligned", "slip"), [(True, 0), (False, HALF)])
@given(
    xs=spans,
    ys=spans,
    slopes=st.tuples(st.integers(-9, 9), st.integers(-9, 9)),
    bins=st.integers(1, 3),
    ratio=st.integers(0, 3),
)
def test_on_an_affine_map_a_bin_is_the_value_at_its_centre(
    aligned, slip, xs, ys, slopes, bins, ratio
):
    def plane(rows, columns):
        return [[slopes[0] * y + slopes[1] * x + 1 for x in columns] for y in rows]

    def centres(low, high, count):
        return [Fraction(low) + (i + HALF) * Fraction(high - low) / count for i in range(count)]

    cells, roi = centres(0, SIDE, SIDE), [0, xs[0], ys[0], xs[1], ys[1]]
    pooled = reference.roi_align(
        [[plane(cells, cells)]], [roi], (bins, bins), 1, ratio, aligned=aligned
    )
    assert pooled == [[plane(*([at + slip for at in centres(*span, bins)] for span in (ys, xs)))]]


@pytest.mark.claim("ROI-2")
def test_the_default_is_half_a_cell_off():
    call = COLUMN_NUMBERS, [[0, 1, 1, 3, 3]], (1, 1), 1, 2
    assert reference.roi_align(*call) == [[[[3]]]]
    assert reference.roi_align(*call, aligned=True) == [[[[2.5]]]]


def spills(call, method):
    pasted = reference.paste_masks(**call, method=method, threshold=0.5)
    return any(
        not (x1 <= x + 0.5 <= x2 and y1 <= y + 0.5 <= y2)
        for plane, (x1, y1, x2, y2) in zip(pasted, call["boxes"], strict=True)
        for y, x in np.argwhere(plane)
    )


@pytest.mark.claim("MASK-2")
@given(call=arguments("paste_masks"))
def test_a_sampled_mask_stays_inside_its_box(call):
    assert not spills(call, "sample")


@pytest.mark.claim("MASK-2")
def test_a_resized_mask_spills_over():
    call = find(
        arguments("paste_masks", domain={"outside_image": False, "min_side": 1}),
        lambda call: spills(call, "resize"),
        settings=settings(max_examples=500, database=None),
        random=random.Random(0),
    )
    assert len(call["boxes"]) == 1
    assert not spills(call, "sample")


@pytest.mark.claim("MASK-2")
def test_a_full_mask_in_a_box_of_100_pixels_gets_144():
    masks, boxes = torch.ones(1, 28, 28), torch.tensor([[3.0, 3, 13, 13]])
    assert (paste_masks_in_image(masks[None], boxes, (16, 16)) >= 0.5).sum() == 144
    for method, pixels in (("resize", 144), ("sample", 100)):
        pasted = reference.paste_masks(masks, boxes, (16, 16), method=method, threshold=0.5)
        assert np.sum(pasted) == pixels

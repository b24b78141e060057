import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask as coco

import detspec
from detspec import implementations as ours
from detspec import reference
from detspec.implementations import RleError
from detspec.strategies import arguments
from tests.masks.peers import built_in, by_pycocotools
from tests.support import tensors

WITNESS = np.array([[1, 0, 0], [1, 1, 0]])


def test_the_worked_example():
    for package in (reference, ours):
        assert [*package.rle_encode(WITNESS)] == [0, 2, 1, 1, 2]
        assert package.rle_to_string([0, 2, 1, 1, 2]) == "021O1"
        assert package.rle_to_string(package.rle_encode(0 * WITNESS)) == "6"
        assert np.array_equal(package.rle_decode(package.rle_from_string("021O1"), (2, 3)), WITNESS)


@given(call=arguments("rle_encode"), order=st.sampled_from("CF"))
def test_encoding_equals_the_reference_and_pycocotools(call, order, device):
    mask, theirs = np.asarray(call["mask"], order=order), by_pycocotools("rle_encode")(**call)
    counts = reference.rle_encode(mask.tolist())
    assert ours.rle_encode(mask).tolist() == counts
    assert ours.rle_encode(*tensors(call, device)).equal(torch.tensor(counts, device=device))
    assert reference.rle_to_string(counts) == theirs["counts"].decode()
    assert ours.masks_to_rles(mask[None]) == [theirs | {"counts": theirs["counts"].decode()}]


@pytest.mark.parametrize("density", [0, 0.002, 0.5, 0.998, 1])
def test_large_masks_are_encoded_alike_in_any_memory_order(density):
    mask = np.random.default_rng(0).random((140, 90)) < density
    for view in (mask, mask.T, mask[::-1], mask[::2], 255 * mask):
        expected = by_pycocotools("rle_encode")(view)["counts"].decode()
        assert ours.rle_to_string(ours.rle_encode(view)) == expected


@pytest.mark.filterwarnings("ignore:__array__ implementation")  # from pycocotools
@given(call=arguments("rle_decode"))
def test_decoding_equals_the_reference_and_pycocotools(call, device):
    counts, size = call.values()
    text = coco.frPyObjects({"size": size, "counts": counts.tolist()}, *size)["counts"]
    expected = np.array(reference.rle_decode(counts, size))
    assert np.array_equal(by_pycocotools("rle_decode")(text.decode(), size), expected)
    for form in (counts, counts.tolist(), text, text.decode()):
        np.testing.assert_array_equal(ours.rle_decode(form, size), expected, strict=True)
    assert ours.rle_decode(*tensors(call, device)).equal(torch.tensor(expected, device=device))


@given(st.lists(st.integers(0, 2**32 - 1) | st.integers(0, 40), max_size=8))
def test_any_runs_survive_the_string(counts):
    text = ours.rle_to_string(counts)
    assert text == reference.rle_to_string(counts)
    assert ours.rle_from_string(text).tolist() == reference.rle_from_string(text) == counts


@given(st.text(st.characters(min_codepoint=46, max_codepoint=113), max_size=6))
def test_any_text_is_read_as_the_reference_reads_it_or_refused(text):
    try:
        counts = reference.rle_from_string(text)
    except ValueError:
        counts = [-1]
    if min(counts, default=0) >= 0:
        assert ours.rle_from_string(text).tolist() == counts
    else:
        with pytest.raises(RleError):
            ours.rle_from_string(text)


@pytest.mark.parametrize(
    ("counts", "size", "cause"),
    [
        ("021O", (2, 3), "add up to 4 pixels, but the mask is 2 by 3"),
        ([3, 4], (2, 3), "add up to 7 pixels"),
        ([], (2, 3), "add up to 0 pixels"),
        ("02 1", (2, 3), "character outside '0' to 'o' at position 2"),
        ("02é", (2, 3), "character outside"),
        ("02P", (2, 3), "cut short"),
        ("O7", (2, 3), "negative run at position 0"),
        ("oooooooo0", (2, 3), "run above"),
        ([7, -1], (2, 3), "run 1 must be from 0"),
        ([2**63, 2**63], (2, 3), "run 0 must be from 0"),
        ("6", (10**6, 10**6), "at most 4294967295 pixels"),
    ],
)
def test_a_broken_encoding_is_refused_with_its_cause(counts, size, cause):
    with pytest.raises(RleError, match=cause):
        ours.rle_decode(counts, size)
    with pytest.raises(RleError, match=cause) as raised:
        ours.pack_rles([{"size": [2, 3], "counts": "6"}, {"size": size, "counts": counts}])
    assert raised.value.index == 1


@pytest.mark.parametrize("counts", [[], [5], [3, 4], [7, -1]])
def test_the_reference_refuses_runs_that_do_not_fill_the_mask(counts):
    with pytest.raises(ValueError, match="a mask of 2 by 3"):
        reference.rle_decode(counts, (2, 3))


@pytest.mark.parametrize(
    ("rle", "cause"),
    [
        ({"counts": "6"}, "has no 'size'"),
        ({"size": [6], "counts": "6"}, "size must be"),
        ({"size": [-2, -3], "counts": "6"}, "height must be at least 0"),
        ({"size": [2, 3], "counts": [2.5, 3.5]}, "counts must hold integers"),
    ],
)
def test_a_malformed_dict_is_refused_with_its_cause(rle, cause):
    with pytest.raises(RleError, match=cause):
        ours.pack_rles([rle])


@given(call=arguments("rle_to_box"))
def test_packed_masks_have_the_area_and_the_box_of_their_pixels(call):
    mask, packed = np.array(reference.rle_decode(**call)), ours.pack_rles([call, call])
    assert packed.areas.tolist() == [mask.sum()] * 2
    assert packed.boxes.tolist() == reference.masks_to_boxes([mask] * 2, pixel_offset=0)
    plain = ours.pack_rles(ours.masks_to_rles(mask[None]))
    assert ours.paired_intersections(packed, plain, np.array([1]), np.array([0])) == mask.sum()
    if mask.any():
        theirs = by_pycocotools("rle_to_box")(ours.rle_to_string(call["counts"]), call["size"])
        assert packed.boxes[0].tolist() == [*theirs]


def test_foreground_runs_of_length_0_do_not_stretch_the_box():
    """https://github.com/cocodataset/cocoapi/pull/477"""
    packed = ours.pack_rles([{"size": [3, 3], "counts": [1, 0, 3, 1, 4]}])
    assert packed.boxes.tolist() == [[1, 1, 2, 2]]


@given(call=arguments("mask_iou"))
def test_paired_intersections_count_the_shared_pixels(call):
    first, second = call.values()
    rows, columns = np.indices((len(first), len(second))).reshape(2, -1)
    packed = (ours.pack_rles(ours.masks_to_rles(masks)) for masks in (first, second))
    expected = (first[rows] & second[columns]).sum((1, 2))
    assert ours.paired_intersections(*packed, rows, columns).tolist() == expected.tolist()


def test_pairs_of_unlike_sizes_or_out_of_range_are_refused():
    packed = ours.pack_rles([{"size": size, "counts": "06"} for size in ([2, 3], [3, 2])])
    with pytest.raises(ValueError, match=r"masks1\[0\] has the size \[2, 3\], but masks2\[1\]"):
        ours.paired_intersections(packed, packed, np.array([1, 0]), np.array([1, 1]))
    with pytest.raises(IndexError):
        ours.paired_intersections(packed, packed, np.array([2]), np.array([0]))


@given(call=arguments("masks_to_boxes"))
def test_boxes_equal_the_reference_torchvision_and_pycocotools(call, device):
    from torchvision.ops import masks_to_boxes

    masks, (tensor,) = call["masks"], tensors(call, device)
    assert ours.masks_to_boxes(masks).tolist() == reference.masks_to_boxes(masks)
    torch.testing.assert_close(ours.masks_to_boxes(tensor), masks_to_boxes(tensor), rtol=0, atol=0)
    for mask, box in zip(masks, ours.masks_to_boxes(masks, pixel_offset=0), strict=True):
        x, y, width, height = coco.toBbox(by_pycocotools("rle_encode")(mask))
        assert box.tolist() == [x, y, x + width, y + height]


def test_an_empty_mask_has_the_box_of_zeros():
    """https://github.com/pytorch/vision/pull/9357"""
    for size in ((2, 2), (0, 2), (2, 0)):
        assert ours.masks_to_boxes(np.zeros((1, *size)), pixel_offset=0).tolist() == [[0] * 4]


def test_numpy_arrays_need_no_torch():
    program = (
        "import sys, numpy as np\n"
        "from detspec import implementations as ours\n"
        "maps = np.ones((1, 2, 2), np.int64)\n"
        "ours.mask_iou(maps, maps), ours.masks_to_boxes(maps), ours.masks_to_rles(maps)\n"
        "ours.mean_iou(maps, maps, 2), ours.panoptic_quality(maps[None], maps[None], [1], [])\n"
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


@pytest.mark.libraries
def test_ultrafast_pycocotools_lets_runs_of_length_0_stretch_the_box():
    subject = built_in("ultrafast-pycocotools", "toBbox")
    (finding,) = detspec.verify("rle_to_box", subject, examples=20).findings
    assert (finding.kind, finding.avoided_by) == ("violation", {"empty_runs": False})

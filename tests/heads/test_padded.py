"""The padded functions give what the plain ones do."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from detspec.implementations import padded_nms, padded_postprocess, postprocess
from detspec.strategies import arguments
from tests.heads.batches import as_lists, unpadded
from tests.heads.test_selection import DENSE
from tests.support import tensors
from tests.suppression.crowds import ragged_batch, torchvision_nms

BATCH = torch.zeros(1, 3, 4)


@given(call=arguments("postprocess"), options=DENSE)
def test_padded_postprocess_equals_postprocess(device, call, options):
    call = tensors(call, device)
    found = padded_postprocess(*call, **options)
    assert found.boxes.shape == (len(call[0]), call[-1], 4)
    assert as_lists(unpadded(found)) == as_lists(postprocess(*call, **options))


@pytest.mark.parametrize("cap", [0, 5, 400])
@pytest.mark.parametrize("by_class", [False, True])
def test_padded_nms_equals_torchvision(device, seed, by_class, cap):
    sizes = 300, 0, 1, 70
    boxes, scores, _ = ragged_batch(seed, sizes, None)
    scores, labels = scores.max(2)
    classes = labels.to(device) if by_class else None
    kept, counts = padded_nms(boxes.to(device), scores.to(device), 0.5, cap, idxs=classes)
    for image, size in enumerate(sizes):
        own = boxes[image, :size], scores[image, :size], labels[image, :size] * by_class
        expected = torchvision_nms(*own, 0.5)[:cap]
        assert kept[image].tolist() == expected + [-1] * (cap - len(expected))
        assert counts[image] == len(expected)


@given(images=st.integers(0, 2), anchors=st.integers(0, 2))
def test_nothing_to_find_gives_only_padding(device, images, anchors):
    boxes = torch.zeros(images, anchors, 4, device=device)
    found = padded_postprocess(boxes, boxes, 0.5, 0.5, 3)
    assert as_lists(unpadded(found)) == [[[], [], []]] * images
    assert (
        padded_nms(boxes, boxes[..., 0], 0.5, 3, score_threshold=0)[0].tolist()
        == [[-1] * 3] * images
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: padded_nms(BATCH, BATCH, 0.5, 1), "scores must have shape"),
        (lambda: padded_nms(BATCH, BATCH[..., 0], 0.5, 1, idxs=BATCH), "idxs must have shape"),
        (lambda: padded_nms(BATCH, BATCH[..., 0], 2, 1), "iou_threshold"),
        (lambda: padded_nms(BATCH, BATCH[..., 0], 0.5, None), "max_detections"),
        (lambda: padded_postprocess(BATCH, BATCH, torch.nan, 0.5, 1), "score_threshold"),
        (lambda: padded_postprocess(BATCH, BATCH, 0.5, 0.5, None), "max_detections"),
    ],
)
def test_an_error_names_the_argument(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()

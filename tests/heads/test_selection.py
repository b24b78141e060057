"""The post-processors, with each of their options, against the reference and torchvision."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import detspec
from detspec import implementations, reference
from detspec.implementations import detr_postprocess, postprocess, yolo_postprocess
from detspec.strategies import arguments
from tests.heads.batches import as_lists
from tests.support import tensors
from tests.suppression.crowds import ragged_batch

NAN, INF = float("nan"), float("inf")
FILTER = {"multi_label": st.booleans(), "max_candidates": st.sampled_from([None, 1, 2, 5])}
DENSE = st.fixed_dictionaries({**FILTER, "class_agnostic": st.booleans()})
CLASSES = st.none() | st.lists(st.integers(0, 3), max_size=3)
DETR = st.fixed_dictionaries(
    {**FILTER, "scoring": st.sampled_from(["softmax", "sigmoid"]), "clip": st.booleans()}
)


def conventions_of(options):
    conventions = {name: value for name, value in options.items() if value is not None}
    if conventions.pop("class_agnostic", False):
        conventions["class_mode"] = "agnostic"
    return conventions


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize(
    ("name", "options"),
    [("postprocess", DENSE), ("yolo_postprocess", DENSE), ("detr_postprocess", DETR)],
    ids=["generic", "yolo", "detr"],
)
@given(data=st.data())
def test_each_option_gives_its_convention(device, name, options, dtype, data):
    call, options = data.draw(arguments(name, dtype=dtype)), data.draw(options)
    images = getattr(implementations, name)(*tensors(call, device), **options)
    assert {part.device.type for image in images for part in image} == {torch.device(device).type}
    detspec.assert_correct(name, call, images, like="detspec", conventions=conventions_of(options))


@given(call=arguments("postprocess", dtype="int32"), options=DENSE, classes=CLASSES)
def test_equals_the_reference_where_no_rounding_can_matter(device, call, options, classes):
    """This fixes the order of ties too, which the judge leaves open."""
    call.update(score_threshold=0.25, iou_threshold=0.5)
    options = options | {"classes": classes}
    selection = reference.Selection(**conventions_of(options))
    expected = reference.postprocess(*call.values(), selection=selection)
    assert as_lists(postprocess(*tensors(call, device), **options)) == [
        [[*map(list, boxes)], scores, labels] for boxes, scores, labels in expected
    ]


@pytest.mark.parametrize("cap", [None, 300])
def test_a_large_ragged_batch_equals_torchvision(device, seed, cap):
    boxes, scores, expected = ragged_batch(seed, (70, 9000, 0, 1, 4096, 4500), cap)
    found = postprocess(boxes.to(device), scores.to(device), -10, 0.5, cap)
    assert as_lists(found) == as_lists(expected)


@pytest.mark.parametrize("multi_label", [False, True])
def test_a_nan_score_never_passes(device, multi_label):
    boxes = torch.tensor([[[0, 0, 1, 1], [2, 2, 3, 3], [4, 4, NAN, 5]]], device=device)
    scores = torch.tensor([[[NAN, 0.75], [NAN, NAN], [0, INF]]], device=device)
    (image,) = postprocess(boxes, scores, 0.5, 0.5, None, multi_label=multi_label)
    assert image.scores.tolist() == ([INF, 0.75] if multi_label else [INF])


def test_a_logit_that_spoils_the_softmax_drops_its_query(device):
    logits = torch.tensor([[[NAN, 9, 0], [INF, 0, 0], [-INF, 0, -INF]]], device=device)
    (image,) = detr_postprocess(logits, torch.ones(1, 3, 4, device=device), 0.5, [(10, 20)])
    assert as_lists([image]) == [[[[10, 5, 30, 15]], [1], [1]]]


@pytest.mark.parametrize(("images", "anchors"), [(0, 3), (1, 0), (2, 0), (2, 3)])
def test_nothing_to_find_gives_empty_detections(device, images, anchors):
    boxes = torch.zeros(images, anchors, 4, device=device)
    for found in (
        postprocess(boxes, boxes, 0.5, 0.5, 10),
        yolo_postprocess(torch.zeros(images, 6, anchors, device=device), 0.5, 0.5, 10),
        detr_postprocess(boxes, boxes, 0.5, torch.ones(images, 2)),
    ):
        assert [[part.shape for part in image] for image in found] == [
            [(0, 4), (0,), (0,)]
        ] * images


BATCH = torch.zeros(1, 3, 4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: postprocess(BATCH, BATCH[:, :2], 0.5, 0.5, 1), "scores must have shape"),
        (lambda: postprocess(BATCH, BATCH[..., :0], 0.5, 0.5, 1), "scores' number of classes"),
        (lambda: postprocess(BATCH, BATCH, NAN, 0.5, 1), "score_threshold"),
        (lambda: postprocess(BATCH, BATCH, 0.5, 2, 1), "iou_threshold"),
        (lambda: postprocess(BATCH, BATCH, 0.5, 0.5, -1), "max_detections"),
        (lambda: postprocess(BATCH, BATCH, 0.5, 0.5, 1, max_candidates=-1), "max_candidates"),
        (lambda: postprocess(BATCH, BATCH, 0.5, 0.5, 1, classes=[-1]), "classes"),
        (lambda: yolo_postprocess(BATCH, 0.5, 0.5, 1), "prediction's number of channels"),
        (lambda: detr_postprocess(BATCH, BATCH, 0.5, [(1, 1)] * 2), "image_sizes must have shape"),
        (lambda: detr_postprocess(BATCH[..., :1], BATCH, 0.5, [(1, 1)]), "logits' number of"),
        (lambda: detr_postprocess(BATCH, BATCH, 0.5, [(1, 1)], scoring="max"), "scoring"),
    ],
)
def test_an_error_names_the_argument(call, message):
    with pytest.raises(ValueError, match=message):
        call()

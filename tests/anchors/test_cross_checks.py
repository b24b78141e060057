"""The reference, the implementations and torchvision give legal answers to the same calls."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.models.detection._utils import BoxCoder

import detspec
from detspec import implementations, reference, spec
from detspec.libraries.detspec.anchors import CONVENTIONS
from detspec.libraries.torchvision import anchors as torchvision
from detspec.strategies import arguments
from tests.support import tensors

WEIGHTS = st.sampled_from([(1, 1, 1, 1), (10, 10, 5, 5), (2, 3, 0.5, 4)])


def assert_like_ours(operation, call, *outputs, **conventions):
    for output in outputs:
        detspec.assert_correct(operation, call, output, like="detspec", conventions=conventions)


@pytest.mark.parametrize("operation", CONVENTIONS)
@given(data=st.data())
def test_reference_and_implementation_in_every_dtype(operation, device, data):
    dtype = data.draw(st.sampled_from(spec.operation(operation).dtypes))
    call = data.draw(arguments(operation, dtype=dtype))
    ours = getattr(implementations, operation)(*tensors(call, device))
    assert all(part.device.type == device for part in (ours if type(ours) is tuple else [ours]))
    assert_like_ours(operation, call, ours, getattr(reference, operation)(**call))


@given(arguments("encode_boxes"), WEIGHTS)
def test_encode_boxes(device, call, weights):
    given = tensors(call, device)
    assert_like_ours(
        "encode_boxes",
        call,
        reference.encode_boxes(**call, weights=weights),
        implementations.encode_boxes(*given, weights),
        BoxCoder(weights).encode_single(*given),
        weights=weights,
    )


@given(arguments("decode_boxes"), WEIGHTS, st.sampled_from([2.0, 4.5]))
def test_decode_boxes(device, call, weights, clamp):
    given = tensors(call, device)
    assert_like_ours(
        "decode_boxes",
        call,
        reference.decode_boxes(**call, weights=weights, max_log_ratio=clamp),
        implementations.decode_boxes(*given, weights, clamp),
        BoxCoder(weights, clamp).decode_single(*given),
        weights=weights,
        clamp=clamp,
    )


@given(arguments("anchor_grid", domain={"ragged": False}))
def test_anchor_grid(device, call):
    given = tensors(call, device)
    rounded = implementations.anchor_grid(*given, rounded=True), torchvision.anchor_grid(*given)
    assert_like_ours("anchor_grid", call, *rounded, rounding="half_extents")
    centred = implementations.anchor_grid(*given, centre_offset=0.5)
    assert_like_ours("anchor_grid", call, centred, centre_offset=0.5)


@given(arguments("default_boxes"))
def test_default_boxes(device, call):
    given = tensors(call, device)
    assert_like_ours("default_boxes", call, torchvision.default_boxes(*given))
    unclipped = implementations.default_boxes(*given, clip=False)
    assert_like_ours("default_boxes", call, unclipped, clip="none")


@given(
    arguments("match_anchors", domain={"min_objects": 1, "min_anchors": 1, "stray_objects": False})
)
def test_match_anchors(device, call):
    given = tensors(call, device)
    assert torch.equal(implementations.match_anchors(*given), torchvision.match_anchors(*given))
    plain = implementations.match_anchors(*given, allow_low_quality_matches=False)
    assert_like_ours("match_anchors", call, plain, rescue="none")


@given(arguments("sample_anchors"))
def test_sample_anchors(device, call):
    assert_like_ours("sample_anchors", call, torchvision.sample_anchors(*tensors(call, device)))


@given(arguments("hard_negatives", domain={"min_anchors": 1, "scarce_negatives": False}))
def test_hard_negatives(device, call):
    assert_like_ours("hard_negatives", call, torchvision.hard_negatives(*tensors(call, device)))


@given(arguments("cluster_anchors"))
def test_a_further_round_of_clustering_starts_from_the_last(device, call):
    sizes, anchors = tensors(call, device)
    moved = implementations.cluster_anchors(sizes, anchors)[1]
    assert_like_ours(
        "cluster_anchors", (sizes, moved), implementations.cluster_anchors(sizes, anchors, rounds=2)
    )

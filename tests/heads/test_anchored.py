"""The heads that correct anchors, against the reference and torchvision."""

import subprocess
import sys

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import detspec
from detspec import implementations
from detspec.libraries.torchvision.heads import ADAPTERS
from detspec.strategies import arguments
from tests.support import run_script, tensors

TORCHVISION = {adapter.operation: adapter.function for adapter in ADAPTERS}
every_head = pytest.mark.parametrize("name", TORCHVISION)


@every_head
@given(data=st.data())
def test_it_follows_the_reference_as_torchvision_does(device, name, data):
    dtype = data.draw(st.sampled_from(detspec.spec.operation(name).dtypes))
    call = data.draw(arguments(name, dtype=dtype))
    images = getattr(implementations, name)(*tensors(call, device))
    assert {part.device.type for image in images for part in image} == {torch.device(device).type}
    detspec.assert_correct(name, call, images, like="detspec")
    if dtype == "float64":  # where its class offset loses nothing that float32 could show
        theirs = TORCHVISION[name](*tensors(call, device))
        single = [
            [part.float() if part.is_floating_point() else part for part in _parts(image)]
            for image in theirs
        ]
        detspec.assert_correct(name, call, single, like="torchvision")


def _parts(image):
    return image.values() if isinstance(image, dict) else image


def ordinary_call(name, device="cpu"):
    record = detspec.spec.operation(name)
    space = record.space()
    call = record.arguments(
        record.settle(next(iter(record.probes(space))), space.dtype), space.dtype
    )
    return dict(zip(call, tensors(call, device), strict=True))


@every_head
@pytest.mark.parametrize("spoilt", [0, 1], ids=["score", "box"])
def test_a_nan_drops_its_own_detection_only(device, name, spoilt):
    call, function = ordinary_call(name, device), getattr(implementations, name)
    before = function(**call)
    array = call["logits"] if spoilt == 0 else call.get("offsets", call.get("distances"))
    # Anchor 2 of the first image overlaps no other, and has the lowest score of those kept.
    array[(2,) if name == "fast_rcnn_postprocess" else (0, 2)] = float("nan")
    after = function(**call)
    assert len(after[0][0]) == len(before[0][0]) - 1
    assert all(box in before[0][0].tolist() for box in after[0][0].tolist())
    assert torch.equal(after[1][0], before[1][0])


@pytest.mark.parametrize(
    ("name", "argument", "value"),
    [
        ("retinanet_postprocess", "anchors_per_level", [2, 2]),
        ("retinanet_postprocess", "anchors", torch.ones(4, 4)),
        ("retinanet_postprocess", "max_candidates", -1),
        ("fcos_postprocess", "centreness", torch.ones(2, 5, device="meta")),
        ("ssd_postprocess", "image_sizes", [(8, 8)]),
        ("rpn_proposals", "logits", torch.ones(2, 5, 1)),
        ("rpn_proposals", "min_size", -1),
        ("fast_rcnn_postprocess", "offsets", torch.ones(10, 4)),
        ("fast_rcnn_postprocess", "proposals", [torch.ones(5, 4), torch.ones(4, 4)]),
    ],
)
def test_a_bad_argument_is_named(name, argument, value):
    with pytest.raises(ValueError, match=argument):
        getattr(implementations, name)(**ordinary_call(name) | {argument: value})


@pytest.mark.power
@every_head
def test_torchvision_loses_precision_to_the_offset_that_parts_classes_or_levels(name, seed):
    settings = {"arrays": "torch", "like": "torchvision", "domain": {"max_boxes": 8}}
    result = detspec.verify(name, TORCHVISION[name], seed=seed, examples=5, **settings)
    (finding,) = result.findings
    assert finding.kind == "precision"
    with pytest.raises(AssertionError):
        run_script(finding.script)


@pytest.mark.libraries
def test_the_example_verifies_real_rcnns(pytestconfig):
    example = pytestconfig.rootpath / "examples" / "torchvision_rcnn.py"
    run = subprocess.run([sys.executable, example], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    passed = [line.split()[1] for line in run.stdout.splitlines() if line.startswith("PASS")]
    assert passed == [*["rpn_proposals", "fast_rcnn_postprocess"] * 2, "paste_masks"]
    assert run.stdout.count("detects [10, 10] objects") == 2


def test_a_users_own_case_may_have_any_min_size():
    call = ordinary_call("rpn_proposals") | {"min_size": 4.5}
    settings = {"arrays": "torch", "options": ["min_size"], "cases": [[*call.values()]]}

    def verified(function):
        return detspec.verify("rpn_proposals", function, **settings).status

    def ignoring_it(*arguments, min_size):
        return implementations.rpn_proposals(*arguments, min_size=min(min_size, 2.3))

    assert (verified(implementations.rpn_proposals), verified(ignoring_it)) == ("pass", "fail")

from unittest import mock

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import detspec
from detspec import implementations as ours
from detspec import reference
from detspec.identification import Hypotheses
from detspec.implementations import _arrays, _threads
from detspec.spec.core.source import RandomSource
from detspec.spec.core.verdicts import Trial
from detspec.strategies import arguments
from tests.masks.peers import built_in

calls = st.sampled_from(["int64", "uint8"]).flatmap(
    lambda dtype: arguments(
        "mean_iou", dtype=dtype, options=["ignore_index"], domain={"max_side": 12}
    )
)


def on(device, call):
    maps = {side: torch.tensor(call[side], device=device) for side in ("predictions", "targets")}
    return call | maps


@given(call=calls)
def test_the_implementations_equal_the_reference(call, device):
    ignoring = {"ignore_index": call["ignore_index"]}
    for given_call in (call, on(device, call)):
        matrix = ours.confusion_matrix(**given_call)
        assert type(matrix) is type(given_call["targets"])
        assert matrix.tolist() == reference.confusion_matrix(**call)
        expected = np.array(reference.class_scores(**call), np.float64)
        np.testing.assert_array_equal(ours.class_iou(matrix, **ignoring).tolist(), expected)
        for name in ("mean_iou", "mean_dice"):
            exact = getattr(reference, name)(**call)
            assert getattr(ours, name)(**given_call) == pytest.approx(exact, rel=1e-15)


@given(call=calls)
def test_the_path_that_stays_on_the_device_gives_the_same(call):
    expected = ours.confusion_matrix(**call).tolist(), pytest.approx(ours.mean_iou(**call))
    boxes = ours.masks_to_boxes(call["targets"]).tolist()
    with mock.patch.object(_arrays, "on_cuda", torch.is_tensor):
        call = on("cpu", call)
        assert (ours.confusion_matrix(**call).tolist(), ours.mean_iou(**call)) == expected
        assert ours.masks_to_boxes(call["targets"]).tolist() == boxes


@pytest.mark.parametrize(("classes", "dtype"), [(3, "uint8"), (255, "uint8"), (300, "int64")])
def test_regions_and_noise_are_counted_exactly_on_three_threads(classes, dtype, monkeypatch):
    monkeypatch.setattr(_threads, "thread_count", lambda: 3)
    monkeypatch.setattr(_threads, "_NANOSECONDS_PER_THREAD", 1)
    rng = np.random.default_rng(0)
    found, true = rng.integers(classes, size=(2, 12_001)).repeat(101, 1)
    found[rng.integers(len(found), size=5000)] = classes - 1
    true[500:900] = classes
    cells = (true * classes + found)[true != classes]
    matrix = ours.confusion_matrix(
        found.astype(dtype), true.astype(dtype), classes, ignore_index=classes
    )
    assert np.array_equal(matrix.ravel(), np.bincount(cells, minlength=classes**2))


@pytest.mark.parametrize("on_device", [False, True])
@pytest.mark.parametrize(
    ("found", "true", "message"),
    [
        ([0, 1], [0, 3], r"targets\[0, 1\] is 3, but the classes are 0 to 2"),
        ([0, 1], [-1, 0], r"targets\[0, 0\] is -1"),
        ([9, 255], [255, 0], r"predictions\[0, 1\] is 255, .* only a true 255 is ignored"),
        ([2**16, 0], [0, 0], r"predictions\[0, 0\] is 65536"),
    ],
)
def test_a_label_out_of_range_is_named(found, true, message, on_device, monkeypatch):
    monkeypatch.setattr(_arrays, "on_cuda", lambda array: on_device and torch.is_tensor(array))
    with pytest.raises(ValueError, match=message):
        ours.confusion_matrix(torch.tensor([found]), torch.tensor([true]), 3, ignore_index=255)


def test_an_ignore_label_that_the_dtype_cannot_hold_ignores_nothing():
    maps = np.array([0, 255], np.uint8)
    with pytest.raises(ValueError, match=r"targets\[1\] is 255"):
        ours.confusion_matrix(maps, maps, 2, ignore_index=-1)


def test_other_bad_arguments_are_named():
    maps = np.zeros((2, 3), np.int64)
    with pytest.raises(TypeError, match="predictions must hold integers, not float64"):
        ours.mean_iou(maps / 1, maps, 2)
    with pytest.raises(ValueError, match=r"predictions must have shape \(2, 3\)"):
        ours.mean_iou(maps.T, maps, 2)
    with pytest.raises(ValueError, match="num_classes must be from 1 to 16384"):
        ours.mean_iou(maps, maps, 10**6)


def test_nothing_to_score_is_nan():
    maps = np.zeros((1, 2, 2), np.int64)
    assert np.isnan(ours.mean_iou(maps, maps, 2, ignore_index=0))
    assert np.isnan(ours.mean_dice(maps[:0], maps[:0], 2))


def test_absent_classes_neither_lower_nor_raise_a_perfect_score():
    """torchmetrics issues 2866, 2851 and 2846."""
    maps = np.array([[[0, 0]], [[1, 1]]])
    assert ours.mean_iou(maps, maps, 3) == ours.mean_dice(maps, maps, 3) == 1
    assert ours.class_dice(ours.confusion_matrix(maps, maps, 2)).tolist() == [1, 1]


def test_a_class_that_is_only_predicted_scores_0():
    """https://github.com/Project-MONAI/MONAI/issues/4510"""
    ones = np.ones((2, 2), np.int64)
    assert ours.class_dice(ours.confusion_matrix(ones, 0 * ones, 2)).tolist() == [0, 0]


@pytest.mark.parametrize("per_class", [[], ["per_class"]], ids=["mean", "per-class"])
@pytest.mark.parametrize(
    ("name", "option"), [("mean_iou", "ignore_index"), ("panoptic_quality", "crowd_ids")]
)
def test_with_options_the_judge_accepts_the_reference_and_nothing_far_from_it(
    name, option, per_class
):
    record = detspec.spec.operation(name).with_options([option, *per_class])
    space, hypotheses = record.space(domain={"max_side": 8}), Hypotheses.all_of(record, {})
    rejected = 0
    for seed in range(80):
        source = RandomSource(str(seed))
        case = record.settle(record.build(source, space), space.dtype)
        if record.belongs(case, space):
            conventions = hypotheses.conventions(source.below(len(hypotheses.rows)))
            answer = np.array(record.answer(case, conventions), np.float64)
            assert not record.judge(Trial(case, answer, space.dtype), conventions).failure
            off = Trial(case, np.asarray(answer + 1e-4), space.dtype)
            rejected += bool(record.judge(off, conventions).failure)
    assert rejected > 60


@pytest.mark.libraries
def test_generalized_dice_is_named_as_scoring_absent_classes_0():
    subject = built_in("torchmetrics", "GeneralizedDiceScore")
    result = detspec.verify("mean_dice", subject, examples=5, domain={"max_side": 8})
    assert result.conventions["absent_class"] == 0

from fractions import Fraction

import numpy as np
import pytest
import torch
from hypothesis import given

import detspec
from detspec import implementations as ours
from detspec import reference
from detspec.spec.masks.segments import in_a_row
from detspec.strategies import arguments
from tests.masks.peers import built_in

calls = arguments("panoptic_quality", options=["crowd_ids"], domain={"max_side": 12})


def assert_equal(statistics, tallies):
    assert statistics.true_positives.tolist() == [len(one.matches) for one in tallies]
    assert statistics.false_positives.tolist() == [one.false_positives for one in tallies]
    assert statistics.false_negatives.tolist() == [one.false_negatives for one in tallies]
    for name, values in statistics.per_class().items():
        exact = np.array([getattr(one, name.lower()) for one in tallies], np.float64)
        np.testing.assert_allclose(values, exact, rtol=1e-15)


@given(call=calls)
def test_the_statistics_and_their_mean_equal_the_reference(call, device):
    assert_equal(
        ours.panoptic_batch_statistics(**call), reference.panoptic_tallies(**call).values()
    )
    maps = {side: torch.tensor(call[side], device=device) for side in ("predictions", "targets")}
    exact = np.array(reference.panoptic_quality(**call), np.float64)
    np.testing.assert_allclose(ours.panoptic_quality(**call | maps), exact, rtol=1e-15)


@given(call=calls)
def test_images_of_segment_ids_add_up_to_the_batch(call):
    categories = [*call["things"], *call["stuffs"]]

    def segments(image):
        labels = image[..., 0]
        ids = (1000 * (labels + 1) + image[..., 1] * np.isin(labels, call["things"])) << 20
        ids *= np.isin(labels, categories)
        return ids, {i: categories.index((i >> 20) // 1000 - 1) for i in set(ids[ids > 0].tolist())}

    total = ours.PanopticStatistics.zeros(len(categories))
    for pair in zip(call["predictions"], call["targets"], strict=True):
        (found, found_classes), (true, true_classes) = map(segments, pair)
        things = [i for i, label in true_classes.items() if label < len(call["things"])]
        crowd = [i for i in things if (i >> 20) % 1000 in call["crowd_ids"]]
        total += ours.panoptic_statistics(
            found, true, found_classes, true_classes, len(categories), crowd=crowd
        )
    assert_equal(total, reference.panoptic_tallies(**call).values())


@pytest.mark.parametrize(
    ("prediction", "target", "expected"),
    [
        pytest.param("1111", "11..", 1, id="true void leaves the union"),
        pytest.param("111.", "1111", Fraction(3, 4), id="predicted void stays in it"),
        pytest.param("..s", "11s", Fraction(1, 2), id="an object under void is missed"),
        pytest.param("1.", "11", 0, id="a half is no match"),
        pytest.param("0001", "..s1", Fraction(1, 2), id="over half on void is excused"),
        pytest.param("001", ".s1", Fraction(1, 3), id="half on void is not"),
        pytest.param("0.1", "231", 1, id="the first crowd excuses"),
        pytest.param(".01", "231", 1, id="the last crowd excuses"),
        pytest.param("000s1", "2.ss1", Fraction(1, 2), id="crowd and void add up"),
        pytest.param("s1", "21", Fraction(1, 2), id="a crowd excuses no other class"),
        pytest.param("111", "112", Fraction(2, 3), id="crowd stays in the union"),
    ],
)
def test_void_and_crowd(prediction, target, expected):
    call = in_a_row(prediction, target, detspec.spec.operation("panoptic_quality").space())
    assert reference.panoptic_quality(**call, crowd_ids=(2, 3)) == expected
    assert ours.panoptic_quality(**call, crowd_ids=(2, 3)) == pytest.approx(expected, rel=1e-15)


def test_classes_come_in_rising_order_and_can_be_summed_up_in_groups():
    """https://github.com/Lightning-AI/torchmetrics/issues/2547"""
    found, true = np.array([[[[(1, 0)] * 4]], [[[(1, 0)] * 3 + [(8, 0)]]]])
    statistics = ours.panoptic_batch_statistics(found, true, set(), {1, 8})
    assert statistics.per_class()["PQ"].tolist() == [0.75, 0]
    assert statistics.summary() == {"PQ": 0.375, "SQ": 0.375, "RQ": 0.5}
    assert statistics.summary(np.array([True, False])) == {"PQ": 0.75, "SQ": 0.75, "RQ": 1}


def test_noise_with_thousands_of_pairs_is_counted_exactly():
    rng = np.random.default_rng(0)
    true = rng.integers([3, 40], size=(1, 60, 70, 2))
    found = np.where(rng.random((1, 60, 70, 1)) < 0.25, np.roll(true, 1, 2), true)
    call = found, true, [0], [1]
    assert_equal(ours.panoptic_batch_statistics(*call), reference.panoptic_tallies(*call).values())


@pytest.mark.parametrize(
    ("classes", "crowd", "message"),
    [
        ({5: 0}, [], "the target has pixels of segment 7, which is not listed"),
        ({5: 0, 7: 0, 9: 0}, [], "the target lists segment 9, which has no pixel"),
        ({5: 0, 7: 0, 0: 0}, [], "the id 0, which marks void"),
        ({5: 0, 7: 2}, [], "segment 7 of the target has class 2, not 0 to 1"),
        ({5: 0, 7: 1}, [6], "the crowd segment 6 is not listed"),
    ],
)
def test_segments_that_do_not_fit_their_map_are_refused(classes, crowd, message):
    ids = np.array([[0, 5, 7]])
    with pytest.raises(ValueError, match=message):
        ours.panoptic_statistics(ids, ids, {5: 0, 7: 0}, classes, 2, crowd=crowd)


def test_a_category_cannot_be_both_thing_and_stuff():
    maps = np.zeros((1, 1, 1, 2), np.int64)
    with pytest.raises(ValueError, match="category 4 is in both"):
        ours.panoptic_quality(maps, maps, [4], [4])


@pytest.mark.libraries
def test_hotcoco_lets_only_the_last_crowd_of_a_class_excuse_a_prediction():
    subject = built_in("hotcoco", "PanopticEval")
    result = detspec.verify("panoptic_quality", subject, examples=5, domain={"max_side": 8})
    assert [finding.kind for finding in result.findings] == ["deviation"]
    assert result.conventions["crowd"] == "last_segment"

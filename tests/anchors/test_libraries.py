"""What the search finds in the anchors of real libraries."""

import math
from types import SimpleNamespace

import pytest
import torch
from torchvision.models.detection._utils import BoxCoder
from torchvision.models.detection.ssd import SSD

import detspec
from detspec.libraries import library
from detspec.spec.core.errors import UsageError
from tests.support import run_script


def verify(name, **settings):
    (subject,) = (one for one in library("torchvision").subjects() if one.name.endswith(name))
    return detspec.verify(subject.operation, subject, examples=100, **settings)


def only_finding(result):
    (finding,) = result.findings
    with pytest.raises(AssertionError):
        run_script(finding.script)
    return finding


def test_an_object_that_overlaps_nothing_makes_all_of_torchvisions_anchors_positive(seed):
    finding = only_finding(verify("_utils.Matcher", seed=seed))
    assert finding.kind == "deviation"
    assert finding.input["ious"].tolist() == [[0, 0]]
    declared = verify("_utils.Matcher", seed=seed, conventions={"rescue_floor": "every_anchor"})
    assert declared.status == "pass", str(declared)


def test_torchvisions_ssd_mines_positives_when_it_runs_out_of_negatives(seed):
    finding = only_finding(verify("SSD.compute_loss", seed=seed))
    assert finding.avoided_by == {"scarce_negatives": False}
    # The same without the adapter: one positive anchor, whose cross-entropy is log 2.
    box = torch.tensor([[0.0, 0, 1, 1]])
    loss = SSD.compute_loss(
        SimpleNamespace(box_coder=BoxCoder((1, 1, 1, 1)), neg_to_pos_ratio=3),
        [{"boxes": box, "labels": torch.tensor([1])}],
        {"bbox_regression": box[None], "cls_logits": torch.zeros(1, 1, 2)},
        [box],
        [torch.tensor([0])],
    )
    assert loss["classification"].item() == pytest.approx(2 * math.log(2))


def test_torchvisions_decoder_undoes_its_encoder_and_no_other(seed):
    def round_trip(weights):
        decode, encode = BoxCoder((10, 10, 5, 5)).decode_single, BoxCoder(weights).encode_single
        settings = {"arrays": "torch", "forward": encode, "like": "torchvision"}
        return detspec.verify("decode_boxes", decode, examples=60, seed=seed, **settings).status

    assert round_trip((10, 10, 5, 5)) == "pass"
    assert round_trip((10, 10, 10, 10)) == "fail"


@pytest.mark.parametrize("weights", ["10,10,5", "1,1,0,1", "usual", (1, 1, 1, math.nan)])
def test_declared_weights_are_four_positive_numbers(weights):
    with pytest.raises(UsageError, match="four positive numbers"):
        detspec.verify("encode_boxes", lambda boxes, anchors: 0, conventions={"weights": weights})

"""Faults in the losses of real libraries, found by a search that knows none of them."""

import pytest

import detspec
from detspec.libraries import library
from tests.support import run_script

THIRD_PARTIES = [
    pytest.param(name, marks=pytest.mark.libraries) for name in ("ultralytics", "transformers")
]


@pytest.mark.parametrize("home", ["torchvision", *THIRD_PARTIES])
def test_the_focal_gradient_is_nan_on_an_easy_example_if_gamma_is_below_one(home, seed):
    (subject,) = (one for one in library(home).subjects() if one.operation == "focal_loss")
    findings = detspec.verify("focal_loss", subject, examples=100, seed=seed).findings
    assert {finding.rule for finding in findings} == {"focal_loss.gradient-is-finite"}
    for finding in findings:
        assert (finding.input["logits"].size, finding.input["gamma"]) == (1, 0.5)
        assert finding.avoided_by["min_gamma"] == 1
        with pytest.raises(AssertionError):
            run_script(finding.script)

import itertools

import pytest

from detspec.calling import Caller
from detspec.diagnosis import Doctor
from detspec.evidence import Exchange
from detspec.identification import Hypotheses
from detspec.libraries import library
from detspec.spec.core.verdicts import Trial
from detspec.subjects import as_subject
from detspec.supply import Supply
from tests.planted import precision

PLAIN = library("detspec").conventions["average_precision"] | {"gt_tie": "first"}
FAULTS = {fault.name: fault.function for fault in precision.FAULTS}


class LastBatchOnly:
    def __init__(self, iou_threshold):
        self.iou_threshold = iou_threshold

    def update(self, predictions, targets):
        self.value = precision.mean_ap(predictions, targets, self.iou_threshold)

    def compute(self):
        return self.value


@pytest.mark.parametrize(
    ("function", "options", "words"),
    [
        (FAULTS["skips images without objects"], [], "without objects are skipped"),
        (FAULTS["skips images without predictions"], [], "without predictions are skipped"),
        (FAULTS["label 0 is background"], [], "taken for the background"),
        (LastBatchOnly, [], "Only the last batch"),
        (precision.mean_ap, ["iscrowd"], "iscrowd of the targets is ignored"),
    ],
)
def test_a_mistake_explains_the_function_that_makes_it(function, options, words):
    subject = as_subject("average_precision", function, options=options)
    record, (space,), call = subject.record, subject.spaces(), Caller(subject)
    usual = Hypotheses.allowed(record, PLAIN)
    wrong, right = [], []
    for case, _ in itertools.islice(Supply(record, space, 0).small(), 100):
        reply = call(case, space.dtype)
        failure = usual.failure(Trial(case, reply.output, space.dtype))
        (wrong if failure else right).append(Exchange(case, reply))
    assert words in Doctor(usual, space.dtype).diagnose(wrong, right[:10]).words

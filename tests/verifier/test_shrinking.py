"""Each shrinker on its own."""

from random import Random

import numpy as np
import pytest
from hypothesis import Phase, given, seed, settings

import detspec
from detspec.shrinking.choices import shrink_choices
from detspec.shrinking.domain import Shrinker
from detspec.shrinking.moves import simpler_numbers
from detspec.spec.core.source import RandomSource
from detspec.strategies import arguments
from tests.planted.suppression import dropped_still_suppress, only_the_last_suppresses, with_iou

NMS = detspec.spec.operation("nms")
SPACE = NMS.space()


@pytest.mark.parametrize(
    "faulty", [with_iou(clamp=False), dropped_still_suppress, only_the_last_suppresses]
)
@pytest.mark.power
def test_hypothesis_alone_shrinks_a_fault_to_three_boxes(faulty, request):
    failing = []

    @seed(request.node.name)
    @settings(max_examples=1000, database=None, phases=[Phase.generate, Phase.shrink])
    @given(arguments("nms"))
    def users_test(call):
        try:
            detspec.assert_correct("nms", call, faulty(*call.values()), like="torchvision")
        except AssertionError:
            failing.append(call)
            raise

    with pytest.raises(AssertionError, match=r"nms\."):
        users_test()
    assert len(failing[-1]["boxes"]) <= 3


def crowded_case():
    sources = (RandomSource(str(number)) for number in range(1000))
    built = ((NMS.settle(NMS.build(source, SPACE), SPACE.dtype), source) for source in sources)
    return next((case, source.tape) for case, source in built if len(case["boxes"]) > 12)


def test_hypothesis_takes_over_from_a_tape():
    case, tape = crowded_case()
    counts = []

    def fails(built):
        counts.append(len(built["boxes"]))
        return counts[-1] >= 4 and (len(counts) > 2 or counts[-1] == len(case["boxes"]))

    shrink_choices(lambda source: NMS.build(source, SPACE), tape, fails)
    assert len(case["boxes"]) in counts[:2]
    assert 4 in counts


def test_the_domain_pass_drops_boxes_and_snaps_to_small_integers():
    case, _ = crowded_case()
    case["boxes"] += Random(0).random()
    case = NMS.settle(case, SPACE.dtype)
    small = Shrinker(NMS, SPACE, case, lambda case: len(case["boxes"]) >= 2).run()
    assert len(small["boxes"]) == 2
    assert np.isin(small["boxes"], (0, 1)).all()


def test_large_and_tiny_numbers_are_rounded_to_a_few_bits():
    assert {3 * 2**20, 4097 * 2**9} <= {*simpler_numbers(3.1 * 2**20), *simpler_numbers(2097700)}
    assert 3 * 2**-40 in simpler_numbers(3.1 * 2**-40)

"""The judges of suppression accept what some order of tied scores gives, and nothing else."""

import itertools
from collections import Counter
from fractions import Fraction
from random import Random

import numpy as np
import pytest

from detspec import reference, spec
from detspec.reference.heads import select
from detspec.reference.numbers import exact
from detspec.spec.core.bounded import Bounded
from detspec.spec.core.dtypes import FLOAT32
from detspec.spec.core.verdicts import Trial
from detspec.spec.heads.judge import Decoded, judge_images
from detspec.spec.suppression import nms
from detspec.spec.suppression.axes import overlap_of
from detspec.spec.suppression.selection import Stages
from tests.judges.hearings import usual_conventions

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

# Every IoU among these is far from 1/2, or exactly 1/2 with a power-of-two union.
BOXES = [(0, 0, 8, 4), (0, 0, 8, 2), (2, 0, 10, 4), (4, 0, 12, 4), (1, 1, 9, 4), (20, 9, 24, 13)]
FLAT = [(3, 1, 3, 3), (30, 30, 30, 30)]
NUDGE = Fraction(1, 2**40)


def untied(scores):
    """The scores with each order of their ties, made strict by raising them a little."""
    ties = [[i for i, own in enumerate(scores) if own == score] for score in set(scores)]
    for orders in itertools.product(*map(itertools.permutations, ties)):
        ranks = {index: rank for order in orders for rank, index in enumerate(order)}
        yield [Fraction(score) + NUDGE * (1 + ranks[i]) for i, score in enumerate(scores)]


def near(legal, entries):
    """The legal outputs, and those with one entry dropped, added or moved."""
    for output in legal:
        yield output
        for place in range(len(output) + 1):
            before, after = output[:place], output[place:]
            yield before + after[1:]
            yield before + after[:2][::-1] + after[2:]
            yield from ((*before, entry, *after) for entry in entries if entry not in output)


def some_boxes(count, choose, pool, pixel_offset=0):
    boxes = np.array(choose.choices(pool, k=count), float) + [choose.choice([0, -16, 32])] * 4
    boxes = boxes[:, choose.choice([[0, 1, 2, 3], [1, 0, 3, 2]])] * choose.choice([1, 2])
    return boxes - [0, 0, pixel_offset, pixel_offset]


def fast_nms(boxes, ranks, labels, threshold, overlap):
    order = sorted(range(len(ranks)), key=lambda index: -ranks[index])
    boxes = exact(boxes)
    return [
        b
        for place, b in enumerate(order)
        if not any(
            labels[a] == labels[b] and overlap.holds(boxes[a], boxes[b], threshold)
            for a in order[:place]
        )
    ]


@pytest.mark.parametrize("part", range(4))
def test_nms(part, seed):
    record, choose, seen = spec.operation("batched_nms"), Random(f"{part} {seed}"), Counter()
    for _ in range(30):
        conventions = usual_conventions(record) | {
            "iou_cmp": choose.choice([">", ">="]),
            "pixel_offset": choose.choice([0, 0, 1]),
            "empty_pair": choose.choice([0, 1]),
            "variant": choose.choice(["greedy", "greedy", "fast"]),
            "output_order": choose.choice(["score", "score", "input", "class"]),
            "tie": "unspecified",
        }
        count, is_fast = choose.randint(2, 4), conventions["variant"] == "fast"
        # 0 >= 0 is left open, and so is 0/0 against a threshold of 1.
        ends = [0] * (conventions["iou_cmp"] == ">") + [1] * (not conventions["empty_pair"])
        pool = BOXES + FLAT * (not conventions["pixel_offset"])
        boxes = some_boxes(count, choose, pool, conventions["pixel_offset"])
        scores = choose.sample([1, 0.75, 0.5, 0.25] if is_fast else [1, 0.75, 0.75, 0.5], count)
        labels, threshold = choose.choices([0, 0, 0, 1], k=count), choose.choice([0.5] * 5 + ends)
        key = {"score": lambda i: 0, "input": lambda i: i, "class": labels.__getitem__}
        run = fast_nms if is_fast else reference.batched_nms
        legal = {
            tuple(
                sorted(
                    run(boxes, ranks, labels, threshold, overlap=overlap_of(conventions)),
                    key=key[conventions["output_order"]],
                )
            )
            for ranks in untied(scores)
        }
        built = {"boxes": boxes, "scores": scores, "labels": labels, "iou_threshold": threshold}
        case = record.settle(built, FLOAT32)
        for output in set(near(legal, range(count))):
            verdict = nms.judge(Trial(case, list(output), FLOAT32), conventions)
            is_passed = verdict.failure is None
            assert is_passed == (output in legal) or verdict.undecided, (case, conventions, output)
            seen[is_passed, verdict.undecided] += 1
    assert seen[True, False] > 4 * seen[True, True]


def some_selection(choose):
    per = choose.choice(["image", "level", "class"])
    return reference.Selection(
        score_cmp=choose.choice([">", ">="]),
        # Only SSD takes the best of each class, and there a box competes in every class.
        multi_label=choose.choice([False, True]) or per == "class",
        classes=choose.choice([None, None, [0, 2]]),
        class_filter=choose.choice(["after_best", "before_best"]),
        max_candidates=choose.choice([None, 1, 2]),
        candidates_per=per,
        min_size=choose.choice([None, None, 1, 2.5]),
        class_mode=choose.choice(["per_class", "agnostic", "per_level"]),
        top_k=choose.choice(["after", "per_class"]),
        output_order=choose.choice(["score", "score", "input", "class"]),
    )


@pytest.mark.parametrize("part", range(6))
def test_the_stages_of_a_head(part, seed):
    choose = Random(f"{part} {seed}")
    for _ in range(20):
        selection, cap = some_selection(choose), choose.choice([1, 2, 9])
        boxes = np.array(choose.sample(BOXES + FLAT[:1], 3), float)
        levels, places = choose.choices([0, 1], k=3), choose.sample(range(9), 4)
        values = choose.sample([1, 0.875, 0.75, 0.75, 0.625, 0.5], 4)

        def matrix(values, places=places):
            return [
                [dict(zip(places, values, strict=True)).get(3 * a + c, 0) for c in range(3)]
                for a in range(3)
            ]

        rows = [(*boxes[p // 3], v, p % 3) for p, v in zip(places, values, strict=True)]
        threshold = Fraction(1, 2) + 9 * NUDGE * (selection.score_cmp == ">")
        legal = {
            tuple((*box, round(score, 5), label) for box, score, label in zip(*found, strict=True))
            for strict in untied(values)
            for found in [
                select(exact(boxes), matrix(strict), threshold, 0.5, cap, selection, levels=levels)
            ]
        }
        decoded = Decoded(
            Bounded.rows(boxes, FLOAT32),
            Bounded.exactly(matrix(values), FLOAT32),
            np.array(levels),
            wanted=selection.classes and np.isin(range(3), selection.classes),
        )
        stages = Stages(
            selection.max_candidates,
            selection.candidates_per,
            selection.min_size,
            0.5,
            {"per_class": "class", "agnostic": "image", "per_level": "level"}[selection.class_mode],
            cap,
            cap_per_class=selection.top_k == "per_class",
        )
        conventions = usual_conventions(spec.operation("postprocess")) | vars(selection)
        for output in set(near(legal, rows)):
            table = np.array(output, float).reshape(-1, 6)
            verdict = judge_images([decoded], [table], 0.5, stages, conventions)
            # Each stage may order a tie anew, and "input" does not order an anchor's classes.
            is_open = len(set(values)) < 4 or (
                selection.output_order == "input" and selection.multi_label
            )
            # A box past its class's cap may have suppressed another class, but is not held to.
            is_open |= selection.top_k == "per_class" and selection.class_mode != "per_class"
            if output in legal or not is_open:
                assert (verdict.failure is None) == (output in legal), (selection, cap, output)

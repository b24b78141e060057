"""Panoptic quality, with things, stuff, void and crowd."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from detspec.reference.masks import panoptic as reference
from detspec.spec.core.axes import Axis, Conventions
from detspec.spec.core.domain import Case, Space
from detspec.spec.core.dtypes import Array
from detspec.spec.core.operation import Operation, Option
from detspec.spec.core.options import BATCHES, with_argument
from detspec.spec.core.outputs import array_of
from detspec.spec.core.verdicts import Rule, Trial, Verdict, tags
from detspec.spec.masks import segments
from detspec.spec.masks.means import MOST_CLASSES_SHOWN, Terms, judge_terms, shares
from detspec.spec.masks.overlap import SMOOTHING

AXES = (
    Axis(
        "truth_void",
        {
            "excused": "true void leaves the union, and excuses a prediction over half on it",
            "counted": "true void is background: a segment that spreads onto it loses IoU",
        },
    ),
    Axis(
        "predicted_void",
        {
            "counted": "predicting void on an object misses those pixels",
            "excused": "predicted void leaves the union, and excuses an object over half under it",
        },
    ),
    replace(SMOOTHING, effect=None),
)
CROWD = Axis(
    "crowd",
    {
        "every_segment": "all crowd segments of its category help to excuse a prediction",
        "last_segment": "only the last crowd segment of its category helps to excuse a prediction",
    },
    deviations=("last_segment",),
)

COUNTS_THE_MATCHES = Rule(
    "follows-the-matched-segments",
    "Segments of one category match if their IoU is above 1/2. A category's PQ is the summed IoU "
    "of its matches over TP + FP/2 + FN/2, and the mean is over those where that is not 0.",
)


def _overlaps(prediction: Array, target: Array) -> reference.Overlaps:
    """The reference's counts, taken run by run instead of pixel by pixel."""
    pixels = np.concatenate([prediction, target], -1).reshape(-1, 4).astype(int)
    starts = np.flatnonzero(np.append(True, (pixels[1:] != pixels[:-1]).any(1)))
    lengths = np.append(starts[1:], len(pixels)) - starts
    overlaps: Counter[tuple[reference.Segment, reference.Segment]] = Counter()
    for (a, b, c, d), length in zip(pixels[starts].tolist(), lengths.tolist(), strict=True):
        overlaps[(a, b), (c, d)] += length
    return overlaps


def _describe(category: int, tally: reference.Tally) -> str:
    ious = ", ".join(map(str, tally.matches[:MOST_CLASSES_SHOWN]))
    ious += ", ..." * (len(tally.matches) > MOST_CLASSES_SHOWN)
    counts = f"TP {len(tally.matches)}{f' (IoU {ious})' if ious else ''}"
    counts += f", FP {tally.false_positives} and FN {tally.false_negatives}"
    return f"Category {category} has {counts}."


def _judge(trial: Trial, conventions: Conventions) -> Verdict:
    case = trial.case
    true_void, predicted_void = (segments.has_void(case, s) for s in ("targets", "predictions"))
    crowd_ids = case.get("crowd_ids", ())
    excuses = reference.Excuses(
        conventions["truth_void"] if true_void else "excused",
        conventions["predicted_void"] if predicted_void else "counted",
        conventions["crowd"] if len(crowd_ids) > 1 else "every_segment",
    )
    images = map(_overlaps, case["predictions"], case["targets"])
    by_category = reference.tally(images, case["things"], case["stuffs"], crowd_ids, excuses)
    categories, tallies = [*by_category], [*by_category.values()]

    scores = np.array([one.pq or 0 for one in tallies], np.float64)
    counted = np.array([one.weight for one in tallies], np.float64)
    roundings = np.array([len(one.matches) + 4 for one in tallies])
    # Smoothing may be added to a category's count of segments, or to one match's count of pixels.
    parts: tuple[Array, ...] = scores, counted > 0, counted.clip(0.5, 1), roundings
    scores, scored, divisors, roundings = (p[:, None] if trial.output.ndim else p for p in parts)

    def name(index: int | None = None) -> str:
        if index is not None:
            return f"{_describe(categories[index], tallies[index])} Its PQ, entry {index},"
        shown = [_describe(*pair) for pair in by_category.items() if pair[1].weight]
        return f"{' '.join(shown)} The mean PQ"

    reached = tags(
        a_match=any(one.matches for one in tallies),
        a_stray_and_a_miss=any(one.false_positives and one.false_negatives for one in tallies),
        an_absent_category=not scored.all(),
        true_void=true_void,
        predicted_void=predicted_void,
    )
    terms = Terms(scores, shares(scored, -1), divisors, roundings)
    return judge_terms(COUNTS_THE_MATCHES, trial.output, terms, conventions, name, reached)


def _call(case: Case, conventions: Conventions) -> dict[str, Any]:
    maps = {side: case[side].tolist() for side in ("predictions", "targets")}
    chosen = {axis: conventions[axis] for axis in vars(reference.COCO) if axis in conventions}
    lists = {name: case.get(name, ()) for name in ("things", "stuffs", "crowd_ids")}
    return maps | lists | {"excuses": reference.Excuses(**chosen)}


def _answer(case: Case, conventions: Conventions) -> Any:
    return np.array(reference.panoptic_quality(**_call(case, conventions)), np.float64)


def _by_class(record: Operation) -> Operation:
    def answer(case: Case, conventions: Conventions) -> Any:
        tallies = reference.panoptic_tallies(**_call(case, conventions))
        return np.array([one.pq for one in tallies.values()], np.float64)

    returns = array_of("a PQ for each category", lambda case: (len(segments.categories(case)),))
    return replace(record, returns=returns, answer=answer)


def _with_crowd(record: Operation) -> Operation:
    def probes(space: Space) -> Iterator[Case]:
        for case in record.probes(space):
            yield case | {"crowd_ids": ()}
        for rows in (("001", "221"), ("00331", "22331"), ("00001", "22331"), ("001", "2s1")):
            yield segments.in_a_row(*rows, space) | {"crowd_ids": (2, 3)}

    ids = ((2,), (1, 2), (), (0, 2, 3))
    extended = with_argument(record, segments.CROWD_IDS, lambda source, *_: source.choice(ids))
    return replace(extended, axes=(*record.axes, CROWD), probes=probes)


PANOPTIC_QUALITY = Operation(
    name="panoptic_quality",
    summary="The mean PQ of maps that hold a category and an instance id for each pixel. "
    "A category in neither `things` nor `stuffs` is void. The instance ids of stuff mean nothing.",
    formula="PQ = (sum of the IoUs above 1/2) / (TP + FP/2 + FN/2), for each category",
    fields=segments.FIELDS,
    precondition=segments.is_valid,
    dtypes=("int64", "int32", "int16"),
    returns=array_of("a number", lambda case: ()),
    axes=AXES,
    rules=(COUNTS_THE_MATCHES,),
    limits=segments.LIMITS,
    probes=segments.probes,
    build=segments.build,
    build_large=segments.build_large,
    judge=_judge,
    answer=_answer,
    hard_cases=(
        "a match",
        "a stray and a miss",
        "an absent category",
        "true void",
        "predicted void",
    ),
    options=(
        Option(
            "crowd_ids",
            "A true thing with one of these instance ids is a crowd: it is neither matched nor "
            "missed. With void, it helps to excuse an unmatched prediction of its category.",
            _with_crowd,
        ),
        Option(
            "per_class",
            "The subject returns the PQ of each of `things`, then of each of `stuffs`, with NaN, "
            "-1 or 0 where there is none.",
            _by_class,
        ),
        BATCHES,
    ),
)

OPERATIONS = (PANOPTIC_QUALITY,)

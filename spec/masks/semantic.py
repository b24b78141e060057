"""The confusion matrix of label maps, and the mean IoU and Dice of their classes."""

from dataclasses import fields, replace
from functools import partial
from typing import Any

import numpy as np

from detspec.reference.masks import Ratio, dice_ratio, iou_ratio
from detspec.reference.masks import semantic as reference
from detspec.spec.core.axes import Axis, Conventions
from detspec.spec.core.domain import Case
from detspec.spec.core.dtypes import Array
from detspec.spec.core.operation import Operation, Option
from detspec.spec.core.options import BATCHES
from detspec.spec.core.outputs import array_of
from detspec.spec.core.verdicts import Failure, Rule, Trial, Verdict, tags
from detspec.spec.masks import label_maps
from detspec.spec.masks.means import MOST_CLASSES_SHOWN, Terms, judge_terms, shares
from detspec.spec.masks.overlap import SMOOTHING

AXES = (
    Axis(
        "aggregation",
        {
            "pooled": "each class is scored on the pixels of all images together",
            "images": "the mean over classes is taken in each image, then the mean over images",
            "classes": "each class's mean over images is taken, then the mean over classes",
            "pairs": "one mean is taken over all pairs of an image and a class",
        },
    ),
    Axis(
        "absent_class",
        {
            "skipped": "a class that neither map has is left out of the mean",
            0: "a class that neither map has scores 0, so a perfect prediction can score below 1",
            1: "a class that neither map has scores 1",
        },
    ),
    Axis(
        "truth_empty",
        {
            0: "a class that only the prediction has scores 0",
            "skipped": "a class that only the prediction has is left out of the mean",
        },
    ),
    SMOOTHING,
)
IGNORED_CLASS = Axis(
    "ignored_class",
    {
        "skipped": "a class that `ignore_index` names is left out of the mean",
        "scored": "a class that `ignore_index` names is scored as one with no true pixel",
    },
)
ROWS = Axis("rows", {"truth": "a row is a true class", "prediction": "a row is a predicted class"})

COUNTS_THE_PAIRS = Rule(
    "counts-each-pair-of-labels",
    "Each entry counts the pixels of one true and one predicted class.",
)
IS_THE_MEAN = Rule(
    "is-the-mean-of-the-class-scores",
    "Each class is scored from its pixel counts, and the classes have equal weight.",
)


def _counts(case: Case) -> Array:
    """The shared, the predicted and the true pixels, each by image and class."""
    images, classes, counted = len(case["targets"]), case["num_classes"], label_maps.counted(case)
    first = classes * np.arange(images)[:, None, None]
    found, true = ((first + case[name])[counted].astype(int) for name in ("predictions", "targets"))
    counts = [
        np.bincount(c, minlength=images * classes) for c in (true[found == true], found, true)
    ]
    return np.reshape(counts, (3, images, classes))


def _reached(counts: Array) -> frozenset[str]:
    shared, found, true = counts
    present = found + true > 0
    return tags(
        a_perfect_prediction=shared.sum() == true.sum(),
        an_absent_class=not present.any(0).all(),
        a_class_that_one_image_lacks=(present.any(0) & ~present.all(0)).any(),
        a_class_that_is_only_predicted=(present.any(0) & ~true.any(0)).any(),
        a_count_past_256_pixels=shared.max() > 256,
    )


def _judge_matrix(trial: Trial, conventions: Conventions) -> Verdict:
    case, classes = trial.case, trial.case["num_classes"]
    cells = (case["targets"] * classes + case["predictions"])[label_maps.counted(case)]
    matrix = np.bincount(cells.astype(int), minlength=classes**2).reshape(classes, classes)
    turned = conventions["rows"] == "prediction"
    for true, found in np.argwhere(matrix != (trial.output.T if turned else trial.output))[:1]:
        row, column = (found, true) if turned else (true, found)
        message = (
            f"The number of pixels of class {true} that are predicted as {found} is "
            f"{matrix[true, found]}, but entry [{row}, {column}] is {trial.output[row, column]}."
        )
        check = f"actual[{row}, {column}] == {matrix[true, found]}"
        return Verdict(Failure(COUNTS_THE_PAIRS, message, check))
    return Verdict(reached=_reached(_counts(case)))


def _answer_matrix(case: Case, conventions: Conventions) -> Any:
    maps, ignored = _maps(case), case.get("ignore_index")
    matrix = np.array(reference.confusion_matrix(*maps, case["num_classes"], ignore_index=ignored))
    return matrix.T if conventions["rows"] == "prediction" else matrix


def _maps(case: Case) -> tuple[Any, Any]:
    return case["predictions"].tolist(), case["targets"].tolist()


def _scored(case: Case, counts: Array, conventions: Conventions) -> tuple[Array, Array]:
    """Which classes have a score, and counts that give an absent class its own."""
    _, found, true = counts
    scored = np.ones(true.shape, bool)
    if label_maps.names_a_class(case) and conventions["ignored_class"] == "skipped":
        scored[:, case["ignore_index"]] = False
    if (scored & (true == 0) & (found > 0)).any() and conventions["truth_empty"] == "skipped":
        scored &= (true > 0) | (found == 0)
    absent = found + true == 0
    value = conventions["absent_class"] if (absent & scored).any() else "skipped"
    if value == "skipped":
        scored &= ~absent
    return scored, np.where(absent, np.reshape([value == 1, 1, 1], (3, 1, 1)), counts)


def _describe(counts: Array, shown: Array) -> str:
    def one(image: int, label: int) -> str:
        shared, found, true = counts[:, image, label]
        name = f"In image {image}, class" if counts.shape[1] > 1 else "Class"
        return (
            f"{name} {label} has {true} true and {found} predicted pixels, and {shared} are both."
        )

    entries = np.argwhere(shown).tolist()
    sentences = [one(*entry) for entry in entries[:MOST_CLASSES_SHOWN]]
    return " ".join(sentences + ["..."] * (len(entries) > len(sentences)))


def _judge(ratio: Ratio, score: str, trial: Trial, conventions: Conventions) -> Verdict:
    counts = _counts(trial.case)
    reached = _reached(counts)
    aggregation = conventions["aggregation"] if counts.shape[1] > 1 else "pooled"
    counts = counts.sum(1, keepdims=True) if aggregation == "pooled" else counts
    scored, filled = _scored(trial.case, counts, conventions)
    numerators, divisors = ratio(*filled)
    scores = numerators / divisors

    if trial.output.ndim:
        terms = Terms(scores.T, shares(scored, 0).T, divisors.T)
    elif aggregation == "images" and not scored.any(1).all():
        return Verdict(reached=reached)  # the mean of a wholly ignored image is 0/0
    else:
        weights = shares(scored, {"images": 1, "classes": 0}.get(aggregation))
        terms = Terms(scores[scored], weights[scored] / weights.sum(), divisors[scored])

    def name(label: int | None = None) -> str:
        if label is None:
            return f"{_describe(counts, counts.sum(0) > 0)} The mean {score}"
        own = np.broadcast_to(np.arange(scored.shape[1]) == label, scored.shape)
        return f"{_describe(counts, own)} Its {score}"

    return judge_terms(IS_THE_MEAN, trial.output, terms, conventions, name, reached)


def _averaging(conventions: Conventions) -> reference.Averaging:
    names = (field.name for field in fields(reference.Averaging))
    return reference.Averaging(**{name: conventions[name] for name in names if name in conventions})


def _answer(ratio: Ratio, case: Case, conventions: Conventions) -> Any:
    settings = case["num_classes"], case.get("ignore_index"), _averaging(conventions)
    return reference.mean_score(ratio, _maps(case), *settings)


def _answer_by_class(ratio: Ratio, case: Case, conventions: Conventions) -> Any:
    scores = reference.class_scores(
        *_maps(case),
        case["num_classes"],
        ignore_index=case.get("ignore_index"),
        averaging=_averaging(conventions),
        ratio=ratio,
    )
    return np.array(scores, np.float64)


CONFUSION_MATRIX = Operation(
    name="confusion_matrix",
    summary="How many pixels of each true class are predicted as each class.",
    formula="C[t, p] = |{pixels : target = t and prediction = p}|",
    fields=label_maps.FIELDS,
    precondition=label_maps.is_valid,
    dtypes=label_maps.DTYPES,
    returns=array_of("a (K, K) matrix", lambda case: (case["num_classes"],) * 2),
    axes=(ROWS,),
    rules=(COUNTS_THE_PAIRS,),
    limits=label_maps.LIMITS,
    probes=label_maps.probes,
    build=label_maps.build,
    build_large=label_maps.build_large,
    judge=_judge_matrix,
    answer=_answer_matrix,
    hard_cases=(
        "a perfect prediction",
        "an absent class",
        "a class that one image lacks",
        "a class that is only predicted",
        "a count past 256 pixels",
    ),
    options=(label_maps.IGNORE_INDEX, BATCHES),
)


def _ignoring(record: Operation) -> Operation:
    return replace(label_maps.IGNORE_INDEX.extend(record), axes=(*record.axes, IGNORED_CLASS))


def _mean(name: str, score: str, formula: str, ratio: Ratio) -> Operation:
    def by_class(record: Operation) -> Operation:
        returns = array_of("a score for each class", lambda case: (case["num_classes"],))
        return replace(record, returns=returns, answer=partial(_answer_by_class, ratio))

    per_class = "The subject returns each class's score, with NaN, -1 or 0 where there is none."
    return replace(
        CONFUSION_MATRIX,
        name=name,
        summary=f"The mean over classes of the {score} of predicted and true label maps.",
        formula=formula,
        returns=array_of("a number", lambda case: ()),
        axes=AXES,
        rules=(IS_THE_MEAN,),
        judge=partial(_judge, ratio, score),
        answer=partial(_answer, ratio),
        options=(
            replace(label_maps.IGNORE_INDEX, extend=_ignoring),
            Option("per_class", per_class, by_class),
            BATCHES,
        ),
    )


MEAN_IOU = _mean("mean_iou", "IoU", "mIoU = mean over k of TP_k / (TP_k + FP_k + FN_k)", iou_ratio)
MEAN_DICE = _mean(
    "mean_dice", "Dice score", "mean over k of 2 TP_k / (2 TP_k + FP_k + FN_k)", dice_ratio
)

OPERATIONS = (CONFUSION_MATRIX, MEAN_IOU, MEAN_DICE)

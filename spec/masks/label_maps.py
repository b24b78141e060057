"""Label maps: classes that one image or one side lacks, unlike images, and ignored pixels."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from detspec.spec.core.domain import Case, Limit, Space, count_limits
from detspec.spec.core.dtypes import Array
from detspec.spec.core.fields import Field, integer
from detspec.spec.core.operation import Operation, Option
from detspec.spec.core.source import RandomSource, Source
from detspec.spec.masks import means

FIELDS = (
    Field("predictions", ("images", "height", "width"), "labels", least=0),
    Field("targets", ("images", "height", "width"), "labels"),
    integer("num_classes", 1),
)
DTYPES = ("int64", "int32", "int16", "uint8")
LIMITS = (
    *means.LIMITS,
    # Above 16 classes, a pair of labels no longer fits in a byte.
    *count_limits("classes", lambda case: [case["num_classes"]], 2, 150, narrower=(16,)),
)


def counted(case: Case) -> Array:
    """Which pixels are not ignored."""
    return np.asarray(case["targets"] != case.get("ignore_index", np.nan))


def names_a_class(case: Case) -> bool:
    return bool(0 <= case.get("ignore_index", -1) < case["num_classes"])


def is_valid(case: Case) -> bool:
    true = case["targets"][counted(case)]
    if not true.size:
        return False
    return bool(
        true.min() >= 0 and max(true.max(), case["predictions"].max()) < case["num_classes"]
    )


def fitted(maps: Any, space: Space) -> Array:
    """Repeated or cut to the numbers of images, rows and columns that the domain allows."""
    result = np.asarray(maps)
    for axis, name in enumerate(("images", "side", "side")):
        wanted = space.count(name, result.shape[axis])
        result = result.take(range(wanted), axis, mode="wrap")
    return result


def _case(predictions: Any, targets: Any, classes: int, space: Space) -> Case:
    classes = space.count("classes", classes)
    return {
        "predictions": fitted(predictions, space) % classes,
        "targets": fitted(targets, space) % classes,
        "num_classes": classes,
    }


def probes(space: Space) -> Iterator[Case]:
    order = np.arange(40).reshape(2, 4, 5)
    yield _case(order // 3 % 3, order // 4 % 3, 3, space)
    for predictions, targets, classes in (
        # Smoothing shows most on single pixels.
        ([[[0]]], [[[0]]], 2),
        ([[[1]]], [[[0]]], 2),
        ([[[0, 1]]], [[[0, 1]]], 3),
        ([[[0, 0, 1]]], [[[0, 0, 0]]], 2),
        ([[[0, 0, 0, 0]], [[1, 1, 1, 1]]], [[[0, 0, 0, 1]], [[1, 1, 1, 1]]], 3),
        ([[[0, 0, 1, 2]], [[1, 1, 1, 1]]], [[[0, 1, 1, 2]], [[1, 1, 1, 1]]], 3),
    ):
        yield _case(predictions, targets, classes, space)


def _scattered(source: Source, labels: Sequence[int], shape: tuple[int, ...]) -> Array:
    size = int(np.prod(shape))
    digits = source.below(len(labels) ** size) // len(labels) ** np.arange(size) % len(labels)
    return np.asarray(labels)[digits].reshape(shape)


def build(source: Source, space: Space) -> Case:
    classes = space.count("classes", source.choice((2, 3, 3, 4, 5, 19, 150)))
    labels = sorted({0, 1, classes // 2, classes - 1})
    shape = source.integer(1, 3), source.integer(1, 5)

    def label_map(source: Source) -> Array:
        some = [source.choice(labels), source.choice(labels)]
        return _scattered(source, source.choice((some[:1], some, labels)), shape)

    def image(source: Source) -> tuple[Array, Array]:
        target = label_map(source)
        wrong = source.choice(((0,), (0, 0, 1), (0, 1), (1,)))
        return np.where(_scattered(source, wrong, shape), label_map(source), target), target

    zoom = source.choice((6, 17)) if source.chance(0.06) else 1
    maps = np.array(source.several(image, 1, 5, 0.55)).repeat(zoom, 2).repeat(zoom, 3)
    return _case(maps[:, 0], maps[:, 1], classes, space)


def build_large(source: RandomSource, space: Space) -> Iterator[Case]:
    rng, side = source.bulk(), space["max_side"]
    for images, height, width, classes, cell in (
        (3, 65, 67, 19, 9),
        (space["max_images"], 9, 16, 5, 6),
        (2, 33, 40, space["max_classes"], 2),
        (2, side, side, 3, 200),
    ):
        coarse = rng.integers(classes, size=(images, height // cell + 1, width // cell + 1))
        targets = coarse.repeat(cell, 1).repeat(cell, 2)[:, :height, :width]
        predictions = np.roll(targets, cell // 4, 2)
        noisy = rng.random(targets.shape) < 0.01
        predictions[noisy] = rng.integers(classes, size=noisy.sum())
        yield _case(predictions, targets, classes, space)
    # One pixel in the largest map is all there is of its class.
    predictions, targets = np.zeros((2, 1, side, side), np.int64)
    targets[0, -1, -1] = 1
    yield _case(predictions, targets, 2, space)


def _with_ignored_pixels(source: Source, space: Space, case: Case) -> Case:
    classes, targets = case["num_classes"], case["targets"].copy()
    values = [
        value
        for value in (255, -1, classes, 0, classes - 1, -100)
        if space.dtype.lowest <= value <= space.dtype.highest
        and (space["ignored_class"] or not 0 <= value < classes)
        and (space["negative_ignore_index"] or value >= 0)
    ]
    value, step = source.choice(values or [255]), source.choice((3, 2, 7))
    if source.chance(0.8):
        targets.flat[source.integer(1, step) :: step] = value
    if source.chance(0.15):
        targets[1:2] = value
    return case | {"targets": targets, "ignore_index": value}


def _ignoring(record: Operation) -> Operation:
    def own_probes(space: Space) -> Iterator[Case]:
        for case in record.probes(space):
            yield case | {"ignore_index": 255}
        for value in (255, 0) if space["ignored_class"] else (255,):
            case = _case([[[1, 0, 1, 1]]], [[[1, 1, 1, 1]]], 2, space)
            case["targets"][0, 0, -1] = value
            yield case | {"ignore_index": value}

    limits = (
        Limit(
            "ignored_class",
            True,
            "whether `ignore_index` may be one of the classes",
            names_a_class,
            narrower=(False,),
        ),
        Limit(
            "negative_ignore_index",
            True,
            "whether `ignore_index` may be below 0",
            lambda case: case["ignore_index"] < 0,
            narrower=(False,),
        ),
    )
    return replace(
        record,
        fields=(*record.fields, integer("ignore_index", -(2**31))),
        keywords=(*record.keywords, "ignore_index"),
        limits=(*record.limits, *limits),
        probes=own_probes,
        build=lambda source, space: _with_ignored_pixels(
            source, space, record.build(source, space)
        ),
        build_large=lambda source, space: (
            _with_ignored_pixels(source, space, case) for case in record.build_large(source, space)
        ),
    )


IGNORE_INDEX = Option(
    "ignore_index", "A pixel with this true label is left out, whatever is predicted.", _ignoring
)

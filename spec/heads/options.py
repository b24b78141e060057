"""The keywords that post-processors take."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from detspec.spec.core.axes import Axis, Conventions
from detspec.spec.core.domain import Case, Space
from detspec.spec.core.dtypes import Array
from detspec.spec.core.fields import Field, Layout
from detspec.spec.core.operation import Operation, Option
from detspec.spec.core.options import axis_keyword, with_argument
from detspec.spec.core.source import Source

CLASS_AGNOSTIC = axis_keyword(
    "class_agnostic",
    "Whether NMS ignores the classes.",
    "class_mode",
    {False: "per_class", True: "agnostic"},
)
MULTI_LABEL = axis_keyword(
    "multi_label",
    "Whether a box competes in every passing class, and not only in its best.",
    "multi_label",
    {False: False, True: True},
)
MAX_CANDIDATES = axis_keyword(
    "max_candidates",
    "Only this many of each image's best candidates go on.",
    "max_candidates",
    {count: count for count in (1000, 1, 2, 3, 100)},
)
MIN_SIZE = axis_keyword(
    "min_size",
    "Boxes with a side below this are dropped before NMS.",
    "min_size",
    {side: side for side in (0.001, 0.3, 2.3)},  # off the lattice, where > and >= agree
)

CLASS_FILTER = Axis(
    "class_filter",
    {
        "after_best": "a box whose best class is not wanted is dropped",
        "before_best": "a box competes in the best of the wanted classes",
    },
)
_WANTED = Field("classes", ("classes",), type="integer", least=0, most=1)


def wanted_classes(case: Case) -> Array | None:
    """A mask of the classes, if the case leaves any out."""
    wanted = case.get(_WANTED.name)
    return None if wanted is None or wanted.all() else np.asarray(wanted == 1)


def class_filter(case: Case, conventions: Conventions) -> dict[str, Any]:
    """The fields of the reference's `Selection`."""
    if (wanted := wanted_classes(case)) is None:
        return {}
    return {"classes": _listed(wanted), CLASS_FILTER.name: conventions[CLASS_FILTER.name]}


def _listed(wanted: Array) -> list[int] | None:
    return None if wanted.all() else np.flatnonzero(wanted).tolist()


def _some_classes(source: Source, space: Space, case: Case) -> Array:
    """Most often the classes that score are split, so that the filter both keeps and drops."""
    best = case["scores"].max(axis=(0, 1), initial=0)
    wanted = np.full(len(best), source.choice((1, 0, 0)))
    for label in np.argsort(-best, kind="stable")[:4]:
        wanted[label] = not source.chance(0.5)
    wanted[source.below(len(best))] |= not wanted.any()
    return wanted


def _as_a_list(record: Operation) -> Layout:
    """A case holds a mask, which shrinks with the classes. The subject gets labels, or None."""
    names = record.argument_names
    inner = record.layout or Layout(names, lambda case: tuple(case[n] for n in names), dict)

    def unpack(classes: Any, **rest: Any) -> Case:
        case = inner.unpack(**rest)
        labels = np.arange(np.shape(case["scores"])[2])
        return case | {_WANTED.name: np.isin(labels, labels if classes is None else classes)}

    return Layout(
        (*names, _WANTED.name), lambda case: (*inner.pack(case), _listed(case["classes"])), unpack
    )


def _filtering(record: Operation) -> Operation:
    def probes(space: Space) -> Iterator[Case]:
        for case in record.probes(space):
            labels = np.arange(case["scores"].shape[2])
            yield case | {_WANTED.name: labels >= 0}
            if (np.count_nonzero(case["scores"], axis=2) > 1).any():
                yield case | {_WANTED.name: labels == labels[-1]}

    return replace(
        with_argument(record, _WANTED, _some_classes),
        layout=_as_a_list(record),
        precondition=lambda case: bool(case[_WANTED.name].any()) and record.precondition(case),
        axes=(*record.axes, CLASS_FILTER),
        probes=probes,
    )


CLASSES = Option(
    _WANTED.name,
    "A list of the labels to detect, or None for all. Other classes take no part in NMS or a cap.",
    _filtering,
)

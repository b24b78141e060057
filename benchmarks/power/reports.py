"""Faults of real libraries that reproduce in a release on PyPI, most with a public report."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from benchmarks.power import calls
from detspec.libraries import libraries
from detspec.libraries.ultralytics.regions import follow_pixels
from detspec.results import Finding
from detspec.subjects import Subject, as_subject


@dataclass(frozen=True)
class Report:
    title: str
    page: str
    """On GitHub, if there is one."""
    operation: str
    function: str | Callable[..., Any]
    """Or how the name of a built-in subject ends."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    faulty: str = ""
    """A release as pip names it, and any old dependency. Empty means the installed one."""
    fixed: str | None = None
    """Likewise, or None if there is none."""
    shows: Callable[[Finding], Any] = lambda finding: True
    """Whether a finding is this fault, where no fixed release can tell."""
    convention: Mapping[str, object] = field(default_factory=dict)
    """The axis value that names it, if it is no fault."""
    bare: tuple[str, ...] = ()
    """Modules of the named releases to leave empty: they fail beside today's dependencies."""

    def __str__(self) -> str:
        return f"{self.operation}-{self.title.replace(' ', '-')}"

    @property
    def link(self) -> str:
        return f"[{self.title}]({_GITHUB}{self.page})" if self.page else self.title

    @property
    def _settings(self) -> dict[str, Any]:
        """Evaluators take minutes over crowds, which none of their faults needs."""
        is_evaluator = self.operation in ("average_precision", "coco_eval")
        return {**({"domain": _FEW_OBJECTS} if is_evaluator else {}), **self.settings}

    def subject(self) -> Subject:
        if callable(self.function):
            return as_subject(self.operation, self.function, **self._settings)
        adapter = next(
            one
            for library in libraries().values()
            for one in library.adapters
            if one.operation == self.operation and one.name.endswith(self.function)
        )
        built_in = as_subject(self.operation, adapter.function, **adapter.settings)
        return as_subject(self.operation, built_in, **self._settings)


def _kind(kind: str) -> Callable[[Finding], bool]:
    return lambda finding: finding.kind == kind


def _says(words: str) -> Callable[[Finding], bool]:
    return lambda finding: words in finding.message


def _breaks(rule: str) -> Callable[[Finding], bool]:
    return lambda finding: finding.rule.endswith(rule)


def _other_caps(finding: Finding) -> bool:
    return 100 not in finding.input["max_dets"]


def _centres_of_corners(finding: Finding) -> bool:
    return finding.input["target"] == "cxcywh"


_GITHUB = "https://github.com/"
_ULTRALYTICS, _TORCHMETRICS = "ultralytics/ultralytics/", "Lightning-AI/torchmetrics/issues/"
_VISION, _MONAI, _TRANSFORMERS = (
    "pytorch/vision/",
    "Project-MONAI/MONAI/",
    "huggingface/transformers/",
)
_FEW_OBJECTS = {"max_objects": 20, "max_predictions": 20}
_TORCH = {"arrays": "torch"}
_IN_PLACE = {"arrays": "torch", "in_place": True}
_NORMALISED = {"domain": {"min_coordinate": 0, "max_coordinate": 1, "zero_area": False}}

REPORTS = (
    Report(
        "a sorted mask on unsorted scores",
        f"{_ULTRALYTICS}issues/22536",
        "nms",
        calls.fixed_length_fast_nms,
        _IN_PLACE | {"conventions": {"variant": "fast"}, "domain": {"min_score": 2**-10}},
        "ultralytics==8.3.222",
        "",
    ),
    Report(
        "the cap before the class filter",
        f"{_ULTRALYTICS}pull/25043",
        "nms_free_postprocess",
        calls.end_to_end,
        _TORCH | {"options": ["classes"]},
        "ultralytics==8.4.60",
        "",
    ),
    Report(
        "half a pixel of padding",
        f"{_ULTRALYTICS}pull/25156",
        "unletterbox",
        calls.scale_corners,
        _IN_PLACE | {"forward": follow_pixels},
        "ultralytics==8.4.60",
        "",
        _kind("violation"),
    ),
    Report(
        "one gain for a stretched image",
        f"{_ULTRALYTICS}pull/25855",
        "unletterbox",
        calls.unstretch,
        _IN_PLACE | {"forward": calls.stretch},
        "ultralytics==8.4.60",
        "",
    ),
    Report(
        "a softmax over the batch",
        f"{_TRANSFORMERS}issues/32578",
        "detr_postprocess",
        "(use_focal_loss=False)",
        shows=_kind("violation"),
    ),
    Report(
        "a model without boxes",
        "ZFTurbo/Weighted-Boxes-Fusion/issues/54",
        "nms",
        calls.nms_of_two_models,
        _NORMALISED,
        shows=lambda finding: finding.kind == "crash" and len(finding.input["boxes"]) == 1,
    ),
    Report(
        "six anchors taken for rows",
        "",
        "yolo_postprocess",
        "nms.non_max_suppression",
        shows=lambda finding: finding.input["prediction"].shape[2] == 6,
    ),
    Report(
        "classes meet at negative coordinates",
        "",
        "batched_nms",
        "torchvision.ops.batched_nms",
        {"domain": {"min_coordinate": -32}},
        shows=lambda finding: np.min(finding.input["boxes"]) < 0,
    ),
    Report(
        "scores that are not decayed",
        "",
        "linear_soft_nms",
        "ensemble_boxes.soft_nms(method=1)",
        shows=_kind("violation"),
    ),
    Report(
        "an integer ratio",
        f"{_MONAI}issues/8369",
        "box_iou",
        "monai.data.box_utils.box_iou",
        {"dtypes": ["int64"]},
        "monai==1.4.0",
        "",
    ),
    Report(
        "a sum of corners overflows",
        f"{_VISION}issues/9594",
        "box_convert",
        calls.centres_of_corners,
        # Among smaller numbers it also drops halves, and losses of precision are one finding.
        _TORCH | {"dtypes": ["uint8"], "domain": {"min_coordinate": 128}},
        shows=_centres_of_corners,
    ),
    Report(
        "halves in an integer array",
        f"{_ULTRALYTICS}pull/25514",
        "box_convert",
        "ops.xyxy2xywh",
        {"dtypes": ["int64"]},
        shows=_centres_of_corners,
    ),
    Report(
        "anchors on the corners of cells",
        f"{_VISION}issues/1765",
        "anchor_grid",
        "detection.anchor_utils.AnchorGenerator",
        convention={"centre_offset": 0},
    ),
    Report(
        "anchors on the corners of cells",
        f"{_MONAI}pull/8475",
        "anchor_grid",
        "utils.anchor_utils.AnchorGenerator",
        faulty="monai==1.4.0",
        fixed="",
        convention={"centre_offset": 0},
    ),
    Report(
        "a scale guessed from a padded image",
        f"{_VISION}issues/3747",
        "multiscale_roi_align",
        "MultiScaleRoIAlign",
        shows=lambda finding: "padded" in finding.avoided_by,
    ),
    Report(
        "an infinite cost in float16",
        f"{_TRANSFORMERS}issues/47000",
        "detr_match",
        "RTDetrHungarianMatcher",
        {"dtypes": ["float16"]},
        "transformers==5.13.0 httpx==0.28.1",
        bare=("transformers.dependency_versions_check",),
        shows=_kind("crash"),
    ),
    Report(
        "the gradient of a root of 0",
        "kornia/kornia/issues/918",
        "focal_loss",
        calls.kornia_focal_loss,
        _TORCH,
        "kornia==0.5.0",
        "kornia==0.8.1",
        shows=_breaks("gradient-is-finite"),
        bare=("kornia", "kornia.losses", "kornia.utils"),
    ),
    Report(
        "the gradient of a root of 0",
        "",
        "focal_loss",
        "torchvision.ops.sigmoid_focal_loss",
        shows=_breaks("gradient-is-finite"),
    ),
    Report(
        "the largest weighted corner",
        "microsoft/onnxruntime/issues/6146",
        "roi_align",
        calls.onnx_roi_align,
        {"options": ["mode"]},
        shows=_breaks("largest-of-its-samples"),
    ),
    Report(
        "an object with the id 0",
        "roboflow/supervision/pull/1895",
        "coco_eval",
        calls.supervision_figures,
        faulty="supervision==0.26.0",
        fixed="",
    ),
    Report(
        "an object with the id 0",
        "cocodataset/cocoapi/issues/507",
        "coco_eval",
        "(annotation ids from 0)",
        shows=_says("id_0"),
    ),
    Report(
        "no second choice of object",
        f"{_ULTRALYTICS}issues/22583",
        "match_detections",
        "BaseValidator.match_predictions",
        faulty="ultralytics==8.4.20",
        fixed="",
        convention={"match": "best_then_check"},
    ),
    Report(
        "a line from the last point to recall 1",
        f"{_ULTRALYTICS}issues/17270",
        "average_precision",
        "metrics.ap_per_class",
        {"conventions": {"integration": "trapezoid"}},
        "ultralytics==8.4.20",
        "",
    ),
    Report(
        "a perfect detector scores 0.995",
        "ultralytics/yolov5/issues/6277",
        "average_precision",
        "metrics.ap_per_class",
        shows=_says("trapezoid"),
    ),
    Report(
        "corners taken for sizes",
        f"{_TORCHMETRICS}1908",
        "coco_eval",
        calls.torchmetrics_figures,
        _TORCH,
        "torchmetrics==1.0.0",
        "",
    ),
    Report(
        "boxes of the shape (0,)",
        f"{_TORCHMETRICS}1096",
        "coco_eval",
        partial(calls.torchmetrics_figures, box_format="xywh"),
        _IN_PLACE | {"options": ["flat_empties"]},
        "torchmetrics==0.9.1 setuptools==70.3.0",
        "",
        _kind("crash"),
    ),
    Report(
        "AP is tied to 100 detections",
        "cocodataset/cocoapi/issues/558",
        "coco_eval",
        "pycocotools.cocoeval.COCOeval(bbox)",
        shows=_other_caps,
    ),
    Report(
        "AP is tied to 100 detections",
        f"{_TORCHMETRICS}2560",
        "coco_eval",
        "detection.MeanAveragePrecision(bbox)",
        shows=_other_caps,
    ),
    Report(
        "a recall grid in float32",
        "",
        "coco_eval",
        calls.torchmetrics_figures,
        _TORCH,
        shows=_says("recall_grid=float32"),
    ),
    Report(
        "a grid point just above 0.3",
        "bes-dev/mean_average_precision/pull/26",
        "average_precision",
        calls.eleven_points,
        faulty="mean-average-precision==2024.1.5.0",
        convention={"recall_grid": "float64"},
    ),
    Report(
        "an absent class scores 0",
        f"{_TORCHMETRICS}2866",
        "mean_iou",
        calls.torchmetrics_mean_iou,
        _TORCH,
        "torchmetrics==1.5.1",
        "",
        convention={"absent_class": 0},
    ),
    Report(
        "an absent class scores 0",
        f"{_TORCHMETRICS}2846",
        "mean_dice",
        calls.generalized_dice_by_class,
        _TORCH,
        convention={"absent_class": 0},
    ),
    Report(
        "classes in the order of a set",
        f"{_TORCHMETRICS}2547",
        "panoptic_quality",
        calls.panoptic_quality_by_class,
        _TORCH | {"options": ["per_class"], "domain": {"max_side": 40}},
        "torchmetrics==1.4.0.post0",
        "",
    ),
    Report(
        "an empty target scores 1",
        f"{_MONAI}issues/4510",
        "dice",
        calls.generalized_dice_of_one_class,
        _TORCH,
        "monai==0.9.0",
        "",
        _kind("violation"),
    ),
    Report(
        "an empty mask",
        f"{_VISION}pull/9357",
        "masks_to_boxes",
        calls.masks_to_boxes,
        _TORCH,
        "torchvision==0.21.0",
        "",
        _kind("crash"),
        bare=("torchvision", "torchvision.ops"),
    ),
)

NO_OPERATION = tuple(
    (text, _GITHUB + page)
    for text, page in (
        ("Cropping masks by a box with a negative corner", "ultralytics/ultralytics/issues/24100"),
        ("Cropping masks before upsampling them", "ultralytics/ultralytics/pull/24463"),
        ("Merging boxes into groups", "obss/sahi/pull/1416"),
        ("Recall as a metric of its own", "roboflow/supervision/pull/2380"),
        ("The mean IoU of matched boxes", f"{_TORCHMETRICS}3493"),
        ("Dice weighted by each class's support", f"{_TORCHMETRICS}2851"),
    )
)

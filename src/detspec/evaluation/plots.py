"""Precision-recall plots."""

import io
import warnings

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from detspec.evaluation.outcome import RECALLS, Evaluation
from detspec.implementations.precision.figures import COCO_THRESHOLDS
from detspec.reports.text import one_line

_MOST_NAMED_CLASSES = 20
_LONGEST_NAME = 30


def precision_recall_plot(evaluation: Evaluation, form: str) -> bytes:
    """The mean envelope at each IoU threshold, beside each class's at the lowest.

    Of many classes, the best and the worst are named and the rest are grey.
    """
    curves, settings = evaluation.curves(), evaluation.settings
    thresholds = [settings["iou_threshold"]] if "iou_threshold" in settings else COCO_THRESHOLDS
    figure = Figure(figsize=(13, 5), layout="constrained")
    means, classes = figure.subplots(1, 2)

    colours = colormaps["viridis"](np.linspace(0, 0.9, len(thresholds)))
    for step, threshold in enumerate(thresholds if len(curves) else ()):
        curve = curves[:, step].mean(0)
        means.step(RECALLS, curve, color=colours[step], label=f"IoU {threshold:.2f}")

    key = f"AP{100 * thresholds[0]:g}"
    order = np.argsort([-one.metrics[key] for one in evaluation.classes], kind="stable")
    half = _MOST_NAMED_CLASSES // 2
    others = order[half:-half]
    for index in others:
        classes.step(RECALLS, curves[index, 0], color="0.85", linewidth=0.5)
    for place, index in enumerate(order[~np.isin(order, others)]):
        one = evaluation.classes[index]
        label = f"{one.metrics[key]:.3f} {one_line(one.name)[:_LONGEST_NAME]}"
        classes.step(RECALLS, curves[index, 0], color=colormaps["tab20"](place), label=label)

    for axes, title in ((means, "Mean of the classes"), (classes, f"Classes by {key}")):
        axes.set(title=title, xlabel="Recall", ylabel="Precision", xlim=(0, 1), ylim=(0, 1.02))
        if len(curves):
            legend = axes.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize="small")
            for text in legend.get_texts():
                text.set_parse_math(False)
    image = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure.savefig(image, format=form)
    return image.getvalue()

"""`detspec eval`."""

import json
from pathlib import Path
from typing import Any

import click

from detspec.cli.outputs import OUTPUT, check_outputs, json_option
from detspec.cli.status import Problem

_PLOT_FORMATS = "png", "svg", "pdf"
_TEXT_FORMATS = "yolo", "xywh", "xyxy"
_INPUT = click.Path(exists=True)


def _caps(text: str) -> list[int]:
    return [int(cap) for cap in text.split(",")]


@click.command("eval", no_args_is_help=True)
@click.argument("truth", type=_INPUT)
@click.argument("predictions", type=_INPUT)
@click.option(
    "--protocol",
    type=click.Choice(["coco", "voc07", "voc10", "semantic", "panoptic"]),
    default="coco",
    show_default=True,
)
@click.option("--iou-type", type=click.Choice(["bbox", "segm"]), help="coco: bbox by default.")
@click.option("--max-dets", type=_caps, metavar="N,...", help="coco: 1,10,100 by default.")
@click.option("--iou-threshold", type=float, help="VOC: 0.5 by default.")
@click.option("--pixel-offset", type=int, help="VOC: added to each side, 1 by default.")
@click.option("--num-classes", type=int, help="semantic: 256 by default.")
@click.option("--ignore-index", type=int, help="semantic: 255 by default, -1 for none.")
@click.option("--names", type=_INPUT, help="A file of class names, one a line from class 0.")
@click.option("--images", type=_INPUT, help="The folder of images, for YOLO's sizes.")
@click.option(
    "--image-set", type=_INPUT, help="A file that lists which of a folder's images count."
)
@click.option("--truth-format", type=click.Choice(_TEXT_FORMATS), help="Of a text folder.")
@click.option(
    "--predictions-format", type=click.Choice([*_TEXT_FORMATS, "voc"]), help="Of a text folder."
)
@click.option("--allow-unknown-classes", is_flag=True, help="Leave their predictions out.")
@click.option("--explain", is_flag=True, help="Show what other evaluators would give, and why.")
@click.option("--per-class/--no-per-class", default=True, help="Print each class's figures.")
@json_option
@click.option("--plot", type=OUTPUT, help="Draw the precision-recall curves: .png, .svg or .pdf.")
def evaluate(
    truth: str,
    predictions: str,
    per_class: bool,
    json_path: str | None,
    plot: str | None,
    **options: Any,
) -> None:
    """Score predictions against the truth.

    \b
      detspec eval instances_val2017.json results.json --iou-type segm
      detspec eval Annotations/ results/ --protocol voc07
      detspec eval labels/val/ predictions/ --images images/val/ --explain
      detspec eval true_pngs/ predicted_pngs/ --protocol semantic

    Each is a COCO JSON file, or a folder of VOC XML, VOC results, YOLO text or label PNGs.
    Exit status: 0, or 2 if a file is broken or ambiguous.
    """
    check_outputs([json_path, plot], [truth, predictions, options["names"], options["image_set"]])
    form = Path(plot or "").suffix.lower().removeprefix(".")
    if plot and form not in _PLOT_FORMATS:
        raise Problem(f"Cannot write {plot}: a plot is .png, .svg or .pdf.")
    if plot and options["protocol"] in ("semantic", "panoptic"):
        raise Problem("Only detections have precision-recall curves to plot.")
    from detspec.reports.files import write_bytes, write_text

    try:
        from detspec.evaluation import tables
        from detspec.evaluation.files import evaluate_files
    except ModuleNotFoundError as error:
        raise Problem(f"{error}. Evaluating needs: pip install 'detspec[eval]'") from None

    given = {name: value for name, value in options.items() if value is not None}
    evaluation = evaluate_files(truth, predictions, **given)
    click.echo("\n".join(tables.lines(evaluation, per_class=per_class)), err=json_path == "-")
    if json_path:
        write_text(json_path, json.dumps(evaluation.document(), allow_nan=False) + "\n")
    if plot:
        from detspec.evaluation.plots import precision_recall_plot

        write_bytes(plot, precision_recall_plot(evaluation, form))


COMMANDS = (evaluate,)

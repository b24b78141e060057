"""The public calls that reach reported faults, where no built-in subject makes them."""

from typing import Any

from detspec.libraries.ensemble_boxes.suppression import indices_of
from detspec.libraries.monai import make_importable


def fixed_length_fast_nms(boxes: Any, scores: Any, iou_threshold: float) -> Any:
    """It returns every index, survivors first, and marks the others by a score of 0."""
    from ultralytics.utils.nms import TorchNMS

    order = TorchNMS.fast_nms(boxes, scores, iou_threshold, use_triu=False)
    return order[: int(scores.count_nonzero())]


def end_to_end(boxes: Any, scores: Any, threshold: float, most: int, classes: Any) -> Any:
    import torch
    from ultralytics.utils import nms

    best, labels = scores.max(dim=2, keepdim=True)
    order = best.argsort(dim=1, descending=True)
    rows = torch.cat([boxes, best, labels], dim=2).take_along_dim(order, dim=1)
    return nms.non_max_suppression(rows, threshold, classes=classes, max_det=most, end2end=True)


def scale_corners(boxes: Any, input_size: Any, image_size: Any) -> Any:
    from ultralytics.utils import ops

    return ops.scale_coords(input_size, boxes.reshape(-1, 2), image_size).reshape(-1, 4)


def stretch(boxes: Any, input_size: Any, image_size: Any) -> Any:
    gains = [new / old for new, old in zip(input_size, image_size, strict=True)]
    return boxes * boxes.new_tensor(gains[::-1] * 2)


def unstretch(boxes: Any, input_size: Any, image_size: Any) -> Any:
    from ultralytics.utils import ops

    gains = tuple(new / old for new, old in zip(input_size, image_size, strict=True))
    return ops.scale_boxes(input_size, boxes, image_size, ratio_pad=(gains, (0, 0)))


def nms_of_two_models(boxes: Any, scores: Any, iou_threshold: float) -> Any:
    import ensemble_boxes
    import numpy as np

    labels = np.zeros(len(boxes))
    halves = ([part.tolist() for part in np.array_split(x, 2)] for x in (boxes, scores, labels))
    return indices_of(ensemble_boxes.nms(*halves, iou_thr=iou_threshold), boxes, scores, labels)


def centres_of_corners(boxes: Any, source: str, target: str) -> Any:
    """Only this conversion stays in the boxes' own dtype."""
    from torchvision.transforms.v2 import functional

    boxes = boxes if (source, target) == ("xyxy", "cxcywh") else boxes.float()
    return functional.convert_bounding_box_format(boxes, source, target)


def kornia_focal_loss(logits: Any, targets: Any, alpha: float, gamma: float) -> Any:
    """Old releases add the targets' class axis themselves."""
    import inspect

    from kornia.losses.focal import binary_focal_loss_with_logits as loss

    old = "eps" in inspect.signature(loss).parameters
    column, wanted = logits.reshape(-1, 1), targets.reshape(-1) if old else targets.reshape(-1, 1)
    return loss(column, wanted, alpha, gamma).reshape(logits.shape)


def onnx_roi_align(features: Any, rois: Any, size: Any, scale: float, ratio: int, mode: str) -> Any:
    import onnxruntime
    from onnx import TensorProto, helper

    inputs = {"x": features, "rois": rois[:, 1:].copy(), "images": rois[:, 0].astype("int64")}
    settings = {"output_height": size[0], "output_width": size[1], "sampling_ratio": max(ratio, 0)}
    node = helper.make_node(
        "RoiAlign", [*inputs], ["y"], mode=mode, spatial_scale=scale, **settings
    )
    types = {"x": TensorProto.FLOAT, "rois": TensorProto.FLOAT, "images": TensorProto.INT64}
    graph = helper.make_graph(
        [node],
        "roi_align",
        [helper.make_tensor_value_info(name, kind, None) for name, kind in types.items()],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
    )
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 10)])
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)[0]


def _detections(images: Any) -> Any:
    from supervision import Detections

    return [Detections(one["boxes"], None, one.get("scores"), one["labels"]) for one in images]


def supervision_figures(predictions: Any, targets: Any) -> Any:
    from supervision.metrics import MeanAveragePrecision

    result = MeanAveragePrecision().update(_detections(predictions), _detections(targets)).compute()
    return {"AP50": result.map50, "AP75": result.map75}


def torchmetrics_figures(predictions: Any, targets: Any, box_format: str = "xyxy") -> Any:
    from torchmetrics.detection.mean_ap import MeanAveragePrecision

    def converted(image: Any) -> Any:
        if box_format == "xywh" and len(image["boxes"]):
            image["boxes"][:, 2:] -= image["boxes"][:, :2]
        return image

    metric = MeanAveragePrecision(box_format=box_format)
    metric.update([*map(converted, predictions)], [*map(converted, targets)])
    return {"AP50": metric.compute()["map_50"]}


def eleven_points(predictions: Any, targets: Any, iou_threshold: float) -> Any:
    """With the grid of the package's own example."""
    import numpy as np
    from mean_average_precision import MetricBuilder

    classes = np.unique(np.concatenate([image["labels"] for image in targets]))
    metric = MetricBuilder.build_evaluation_metric("map_2d", num_classes=len(classes))
    for found, truth in zip(predictions, targets, strict=True):
        known = np.isin(found["labels"], classes)
        found_rows, true_rows = (
            np.column_stack([one["boxes"], np.searchsorted(classes, one["labels"])])
            for one in (found, truth)
        )
        scored = np.column_stack([found_rows, found["scores"]])[known]
        metric.add(scored, np.pad(true_rows, ((0, 0), (0, 2))))
    return metric.value(iou_threshold, np.arange(0, 1.1, 0.1))["mAP"]


def torchmetrics_mean_iou(predictions: Any, targets: Any, num_classes: int) -> Any:
    from torchmetrics.segmentation import MeanIoU

    return MeanIoU(num_classes, input_format="index")(predictions, targets)


def generalized_dice_by_class(predictions: Any, targets: Any, num_classes: int) -> Any:
    """Within one class the weight cancels, which leaves that class's Dice."""
    from torchmetrics.segmentation import GeneralizedDiceScore

    metric = GeneralizedDiceScore(num_classes, True, True, "linear", input_format="index")
    return metric(predictions, targets).mean()


def generalized_dice_of_one_class(masks1: Any, masks2: Any) -> Any:
    import torch

    make_importable()
    from monai.metrics.generalized_dice import compute_generalized_dice

    pairs = torch.broadcast_tensors(masks1[:, None].float(), masks2[None].float())
    columns = (one.flatten(0, 1)[:, None] for one in pairs)
    return compute_generalized_dice(*columns).reshape(len(masks1), len(masks2))


def panoptic_quality_by_class(predictions: Any, targets: Any, things: Any, stuffs: Any) -> Any:
    from torchmetrics.functional.detection import panoptic_quality

    categories = set(things), set(stuffs)
    return panoptic_quality(
        predictions, targets, *categories, True, return_per_class=True
    ).flatten()


def masks_to_boxes(masks: Any) -> Any:
    from torchvision.ops.boxes import masks_to_boxes

    return masks_to_boxes(masks)

"""The post-processing of torchvision's detectors: their own methods, without their networks."""

from types import SimpleNamespace
from typing import Any

from detspec.libraries import TORCH, Adapter
from detspec.libraries.torchvision.suppression import GREEDY


def detector(coder: Any, settings: tuple[Any, ...]) -> Any:
    """What `postprocess_detections` reads of a one-stage detector."""
    names = "score_thresh", "nms_thresh", "topk_candidates", "detections_per_img"
    return SimpleNamespace(box_coder=coder, **dict(zip(names, settings, strict=True)))


def retinanet(
    logits: Any, offsets: Any, anchors: Any, levels: list[int], image_sizes: Any, *settings: Any
) -> Any:
    from torchvision.models.detection import RetinaNet
    from torchvision.models.detection._utils import BoxCoder

    return RetinaNet.postprocess_detections(
        detector(BoxCoder((1.0, 1.0, 1.0, 1.0)), settings),
        {"cls_logits": logits.split(levels, 1), "bbox_regression": offsets.split(levels, 1)},
        [anchors.split(levels)] * len(logits),
        image_sizes.tolist(),
    )


def fcos(
    logits: Any,
    centreness: Any,
    distances: Any,
    anchors: Any,
    levels: list[int],
    image_sizes: Any,
    *settings: Any,
) -> Any:
    from torchvision.models.detection import FCOS
    from torchvision.models.detection._utils import BoxLinearCoder

    outputs = {
        "cls_logits": logits.split(levels, 1),
        "bbox_ctrness": centreness[..., None].split(levels, 1),
        "bbox_regression": distances.split(levels, 1),
    }
    return FCOS.postprocess_detections(
        detector(BoxLinearCoder(normalize_by_size=True), settings),
        outputs,
        [anchors.split(levels)] * len(logits),
        image_sizes.tolist(),
    )


def ssd(logits: Any, offsets: Any, anchors: Any, image_sizes: Any, *settings: Any) -> Any:
    from torchvision.models.detection._utils import BoxCoder
    from torchvision.models.detection.ssd import SSD

    return SSD.postprocess_detections(
        detector(BoxCoder((10.0, 10.0, 5.0, 5.0)), settings),
        {"cls_logits": logits, "bbox_regression": offsets},
        [anchors] * len(logits),
        image_sizes.tolist(),
    )


def rpn(
    logits: Any, offsets: Any, anchors: Any, levels: list[int], image_sizes: Any, *settings: Any
) -> Any:
    from torchvision.models.detection.rpn import RegionProposalNetwork

    score_threshold, iou_threshold, max_candidates, max_detections = settings
    network = RegionProposalNetwork(
        anchor_generator=None,
        head=None,
        fg_iou_thresh=0.7,
        bg_iou_thresh=0.3,
        batch_size_per_image=256,
        positive_fraction=0.5,
        pre_nms_top_n={"testing": max_candidates},
        post_nms_top_n={"testing": max_detections},
        nms_thresh=iou_threshold,
        score_thresh=score_threshold,
    ).eval()
    boxes = network.box_coder.decode(offsets.flatten(0, 1), [anchors] * len(logits))
    found = network.filter_proposals(
        boxes.view(offsets.shape), logits, image_sizes.tolist(), levels
    )
    return list(zip(*found, strict=True))


def fast_rcnn(logits: Any, offsets: Any, proposals: Any, image_sizes: Any, *settings: Any) -> Any:
    from torchvision.models.detection._utils import BoxCoder
    from torchvision.models.detection.roi_heads import RoIHeads

    score_threshold, iou_threshold, max_detections = settings
    heads = detector(
        BoxCoder((10.0, 10.0, 5.0, 5.0)), (score_threshold, iou_threshold, None, max_detections)
    )
    found = RoIHeads.postprocess_detections(heads, logits, offsets, proposals, image_sizes.tolist())
    return list(zip(*found, strict=True))


ADAPTERS = tuple(
    Adapter(operation, f"torchvision.models.detection.{name}", function, TORCH)
    for operation, name, function in (
        ("retinanet_postprocess", "RetinaNet.postprocess_detections", retinanet),
        ("fcos_postprocess", "FCOS.postprocess_detections", fcos),
        ("ssd_postprocess", "ssd.SSD.postprocess_detections", ssd),
        ("rpn_proposals", "rpn.RegionProposalNetwork.filter_proposals", rpn),
        ("fast_rcnn_postprocess", "roi_heads.RoIHeads.postprocess_detections", fast_rcnn),
    )
)
_STAGES = {**GREEDY, "score_cmp": ">", "clip": True}
_UNIT = {**_STAGES, "weights": "1,1,1,1", "clamp": "upper"}
_SCALED = {**_UNIT, "weights": "10,10,5,5"}
DETECTORS = {
    "retinanet_postprocess": {**_UNIT, "empty_pair": 0},
    "fcos_postprocess": {**_STAGES, "empty_pair": 0},
    "ssd_postprocess": {**_SCALED, "empty_pair": 0},
    "rpn_proposals": {**_UNIT, "score_cmp": ">=", "min_size": 0.001},
    "fast_rcnn_postprocess": {**_SCALED, "min_size": 0.01},
}
CONVENTIONS = {
    **DETECTORS,
    # As its detectors select. Whether a box competes in one class or in all differs among them.
    "postprocess": {
        **GREEDY,
        "empty_pair": 0,
        "score_cmp": ">",
        "class_mode": "per_class",
        "top_k": "after",
    },
}

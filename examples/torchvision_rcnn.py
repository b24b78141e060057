"""Have the post-processing inside torchvision's Faster R-CNN and Mask R-CNN judged.

    python examples/torchvision_rcnn.py

Each model runs once, with hooks that record what its networks hand to the proposal filter, the
second stage and the mask paste. Those steps of that very model are then verified on the recorded
tensors. The weights are random, so nothing is downloaded: put your own model in their place.
"""

import sys

import torch
from torchvision.models import detection
from torchvision.models.detection.rpn import concat_box_prediction_layers

import detspec

SMALL = {
    "weights": None,
    "weights_backbone": None,
    "num_classes": 5,
    "min_size": 96,
    "max_size": 160,
    "rpn_pre_nms_top_n_test": 60,
    "rpn_post_nms_top_n_test": 40,
    "box_detections_per_img": 10,
}


def record(model, images):
    """Run the model. Returns its detections, and the output of each of its inner parts."""
    seen = {}

    def keep(name):
        return lambda module, inputs, output: seen.update({name: output})

    names = "transform", "rpn.anchor_generator", "rpn.head", "rpn", "roi_heads.box_predictor"
    hooks = [model.get_submodule(name).register_forward_hook(keep(name)) for name in names]
    # The model replaces each small mask by the pasted one, so this hook copies the dict.
    hooks.append(
        model.roi_heads.register_forward_hook(
            lambda module, inputs, output: seen.update(unpasted=[*map(dict, output[0])])
        )
    )
    detections = model(images)
    for hook in hooks:
        hook.remove()
    return detections, seen


def verify(operation, function, *cases):
    return detspec.verify(operation, function, arrays="torch", like="torchvision", cases=cases)


def verify_proposals(rpn, seen):
    def proposals(logits, offsets, anchors, anchors_per_level, image_sizes, *settings):
        rpn.score_thresh, rpn.nms_thresh = settings[:2]
        rpn._pre_nms_top_n["testing"], rpn._post_nms_top_n["testing"] = settings[2:]
        boxes = rpn.box_coder.decode(offsets.flatten(0, 1), [anchors] * len(logits))
        found = rpn.filter_proposals(
            boxes.view(offsets.shape), logits, image_sizes.tolist(), anchors_per_level
        )
        return list(zip(*found, strict=True))

    sizes = torch.tensor(seen["transform"][0].image_sizes)
    logits, offsets = concat_box_prediction_layers(*seen["rpn.head"])
    case = (
        logits.view(len(sizes), -1),
        offsets.view(len(sizes), -1, 4),
        seen["rpn.anchor_generator"][0],
        [level[0].numel() for level in seen["rpn.head"][0]],
        sizes,
        *(rpn.score_thresh, rpn.nms_thresh, rpn.pre_nms_top_n(), rpn.post_nms_top_n()),
    )
    return verify("rpn_proposals", proposals, case)


def verify_second_stage(heads, seen):
    def second_stage(logits, offsets, proposals, image_sizes, *settings):
        heads.score_thresh, heads.nms_thresh, heads.detections_per_img = settings
        found = heads.postprocess_detections(logits, offsets, proposals, image_sizes.tolist())
        return list(zip(*found, strict=True))

    case = (
        *seen["roi_heads.box_predictor"],
        seen["rpn"][0],
        torch.tensor(seen["transform"][0].image_sizes),
        *(heads.score_thresh, heads.nms_thresh, heads.detections_per_img),
    )
    return verify("fast_rcnn_postprocess", second_stage, case)


def verify_masks(transform, detections, seen):
    def paste(masks, boxes, image_size):
        found = [{"masks": masks[:, None], "boxes": boxes}]
        return transform.postprocess(found, [image_size], [image_size])[0]["masks"][:, 0]

    cases = [
        (small["masks"][:, 0], final["boxes"], tuple(final["masks"].shape[2:]))
        for small, final in zip(seen["unpasted"], detections, strict=True)
    ]
    return detspec.verify(
        "paste_masks",
        paste,
        arrays="torch",
        like="torchvision",
        domain={"outside_image": False},  # the model has clipped its boxes by now
        cases=cases,
    )


@torch.no_grad()
def main() -> int:
    torch.manual_seed(0)
    images = [torch.rand(3, 90, 130), torch.rand(3, 120, 100)]
    results = []
    for build in (detection.fasterrcnn_resnet50_fpn, detection.maskrcnn_resnet50_fpn):
        model = build(**SMALL).eval()
        detections, seen = record(model, images)
        print(f"{build.__name__} detects {[len(image['boxes']) for image in detections]} objects")
        own = [verify_proposals(model.rpn, seen), verify_second_stage(model.roi_heads, seen)]
        if model.roi_heads.has_mask():
            own.append(verify_masks(model.transform, detections, seen))
        print(*own, sep="\n\n", end="\n\n")
        results += own
    return int(any(result.status != "pass" for result in results))


if __name__ == "__main__":
    sys.exit(main())

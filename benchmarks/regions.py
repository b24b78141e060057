"""RoIAlign, RoIPool, crops, pasted masks and letterboxes, beside torchvision's."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from torchvision import ops
from torchvision.models.detection.roi_heads import paste_masks_in_image
from torchvision.transforms.v2.functional import resized_crop

from benchmarks.duels import duel, normal
from benchmarks.timing import Entry, installed
from benchmarks.workloads import detections, roi_inputs
from detspec import implementations as ours
from detspec.libraries import stay_offline

_IMAGE = 800, 1344


def _onnxruntime(ratio: int) -> Iterator[Entry]:
    if not (installed("onnxruntime") and installed("onnx")):
        return
    stay_offline()
    import onnx.parser
    import onnxruntime

    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": 17]>
        align (float[B, C, H, W] maps, float[K, 4] boxes, int64[K] images) => (float[K, C, 7, 7] y)
        {{ y = RoiAlign<output_height = 7, output_width = 7, sampling_ratio = {ratio},
                        spatial_scale = 0.125>(maps, boxes, images) }}""")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)

    def prepare(maps: Any, rois: Any, *_: Any) -> Any:
        feed = {"maps": maps, "boxes": rois[:, 1:].copy(), "images": rois[:, 0].astype(np.int64)}
        return partial(session.run, None, feed)

    yield Entry("onnxruntime", prepare, np.ravel)


def _align(scene: Any, size: int = 7, scale: float = 1 / 8, ratio: int = 2, **options: Any) -> Any:
    return duel(
        ours.roi_align, ops.roi_align, lambda: [*scene(), size, scale, ratio, True], **options
    )


def _tiny() -> tuple[Any, Any]:
    return normal(1, 3, 13, 21), roi_inputs(2, 1)[1]


def _whole_map() -> tuple[Any, Any]:
    return normal(1, 64, 100, 168), np.float32([[0, 0, 0, 1344, 800]] * 30)


def _mask_targets() -> tuple[Any, Any]:
    """What Mask R-CNN cuts from the objects' masks."""
    rois = roi_inputs(128, 1)[1]
    rois[:, 0] = np.arange(len(rois)) % 5
    return normal(5, 1, *_IMAGE), rois


def _multiscale(images: int, count: int, channels: int, last: bool = False, **options: Any) -> Any:
    pool = ops.MultiScaleRoIAlign(list("2345"), 7, 2)

    def scene() -> Any:
        sides = [(_IMAGE[0] >> level, _IMAGE[1] >> level) for level in range(2, 6)]
        maps = [normal(images, channels, *side) for side in sides]
        if last:
            maps = [np.moveaxis(np.moveaxis(one, 1, 3).copy(), 3, 1) for one in maps]
        boxes = [detections(count, per_object=5, seed=seed)[0] for seed in range(images)]
        boxes[0][:2] = [[0, 0, 700, 700], [0, 0, 300, 300]]  # so that every level is used
        boxes[0][2:4] = boxes[0][:2] / 5
        return maps, boxes

    return duel(
        lambda maps, boxes: ours.multiscale_roi_align(maps, boxes, 7, 2),
        lambda maps, boxes: pool(dict(zip("2345", maps, strict=True)), boxes, [_IMAGE] * images),
        scene,
        **options,
    )


def _pool(scene: Any, scale: float, **options: Any) -> Any:
    # torchvision rounds the edges of bins, which is exact only for a power of two.
    return duel(ours.roi_pool, ops.roi_pool, lambda: [*scene(), 8, scale], **options)


def _crops(count: int, size: int) -> Any:
    def one_by_one(image: torch.Tensor, boxes: torch.Tensor, size: list[int]) -> torch.Tensor:
        sides = [(y1, x1, y2 - y1, x2 - x1) for x1, y1, x2, y2 in boxes.tolist()]
        return torch.stack([resized_crop(image, *own, size, antialias=False) for own in sides])

    def scene() -> Any:
        return normal(3, *_IMAGE), detections(count)[0].astype(np.int64), [size, size]

    return duel(ours.crop_and_resize, one_by_one, scene)


def _paste(count: int, size: tuple[int, int]) -> Any:
    return duel(
        partial(ours.paste_masks, method="resize"),
        lambda masks, *rest: paste_masks_in_image(masks[:, None], *rest),
        lambda: [abs(normal(count, 28, 28)), detections(count, size=size[::-1])[0], size],
    )


RACES = {
    **{
        f"align-1000-ratio-{ratio}": _align(
            roi_inputs,
            ratio=ratio,
            must_reach=(3, None),
            others=lambda ratio=ratio: [*_onnxruntime(ratio)],
        )
        for ratio in (2, 0)
    },
    "align-1000-backward": _align(roi_inputs, passes="backward", must_reach=(1.5, None)),
    "align-tiny": _align(_tiny, 2, 1 / 64),
    "align-tiny-both": _align(_tiny, 2, 1 / 64, passes="both"),
    "align-1": _align(partial(roi_inputs, 1)),
    "align-30-both": _align(partial(roi_inputs, 30), passes="both"),
    "align-whole-map": _align(_whole_map, ratio=0),
    "align-mask-targets": _align(_mask_targets, 28, 1, -1),
    "multiscale-2x512": _multiscale(2, 512, 256, must_reach=(3, 2)),
    "multiscale-2x512-channels-last": _multiscale(2, 512, 256, True, must_reach=(3, 2)),
    "multiscale-2x512-backward": _multiscale(
        2, 512, 256, passes="backward", must_reach=(1.5, None)
    ),
    "multiscale-small": _multiscale(1, 10, 4),
    "pool-300": _pool(partial(roi_inputs, 300, 128), 1 / 8),
    "pool-300-both": _pool(partial(roi_inputs, 300, 128), 1 / 8, passes="both"),
    "pool-tiny": _pool(_tiny, 1 / 64),
    "pool-whole-map": _pool(_whole_map, 1 / 8),
    "crop-1": _crops(1, 16),
    "crop-100": _crops(100, 128),
    "paste-1": _paste(1, (64, 64)),
    "paste-30": _paste(30, _IMAGE),
    **{
        f"{function.__name__}-{count}": duel(
            function, None, lambda count=count: [detections(count)[0], 640, _IMAGE]
        )
        for function in (ours.letterbox, ours.unletterbox)
        for count in (100, 30_000)
    },
}

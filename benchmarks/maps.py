"""Feature pyramids and upsampling, beside torch's and torchvision's."""

from functools import partial
from itertools import chain
from typing import Any

import torch.nn.functional as F
from torchvision.ops.feature_pyramid_network import FeaturePyramidNetwork, LastLevelMaxPool
from torchvision.ops.poolers import LevelMapper

from benchmarks.duels import duel, normal
from benchmarks.timing import Race
from benchmarks.workloads import detections
from detspec import implementations as ours


def _top_down(side: int, depth: int, device: str) -> Race:
    channels = [depth << level for level in range(4)]
    network = FeaturePyramidNetwork(channels, depth, LastLevelMaxPool())
    network.requires_grad_(False).to(device)
    blocks = network.inner_blocks, network.layer_blocks
    for (convolution,) in chain(*blocks):
        convolution.bias = None
    weights = [[convolution.weight for (convolution,) in own] for own in blocks]
    return duel(
        lambda features: ours.fpn_top_down(features, *weights),
        lambda features: [*network(dict(enumerate(features))).values()],
        lambda: [[normal(1, own, side >> i, side >> i) for i, own in enumerate(channels)]],
    )(device)


def _races(channels: int, side: int, passes: str) -> dict[str, Any]:
    race = partial(duel, passes=passes, peer="torch")
    # No size puts a sample on the edge of a cell, where torch's rounding would decide.
    sizes = {"doubled": 2 * side, "odd": 3 * side - 1, "halved": side // 2}
    return {
        **{
            f"{mode}-{name}": race(
                getattr(ours, f"upsample_{mode}"),
                partial(F.interpolate, mode=mode),
                lambda size=size: [normal(2, channels, side, side), size],
            )
            for mode in ("nearest", "bilinear")
            for name, size in sizes.items()
        },
        **{
            f"conv_transpose-{kernel}x{kernel}": race(
                partial(ours.conv_transpose2d, stride=stride, padding=padding),
                partial(F.conv_transpose2d, stride=stride, padding=padding),
                lambda k=kernel: [
                    normal(2, channels, side, side),
                    normal(channels, channels, k, k),
                ],
            )
            for kernel, stride, padding in ((2, 2, 0), (3, 1, 1), (4, 2, 1))
        },
    }


RACES = {
    **{
        f"{name}-{size}-{passes}": race
        for size, shape in (("small", (4, 8)), ("large", (64, 64)))
        for passes in ("forward", "both")
        for name, race in _races(*shape, passes).items()
    },
    **{
        f"fpn_level-{count}": duel(
            ours.fpn_level,
            lambda boxes: 2 + LevelMapper(2, 5)([boxes]),
            lambda count=count: [detections(count)[0]],
        )
        for count in (100, 100_000)
    },
    "fpn_top_down-small": partial(_top_down, 8, 4),
    "fpn_top_down-large": partial(_top_down, 96, 64),
    "image_pyramid_cost": duel(ours.image_pyramid_cost, None, lambda: [normal(5)]),
}

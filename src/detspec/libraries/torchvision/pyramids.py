"""torchvision's feature pyramid."""

from typing import Any

from detspec.libraries import TORCH, Adapter


def fpn_level(boxes: Any) -> Any:
    from torchvision.ops.poolers import LevelMapper

    return 2 + LevelMapper(2, 5)([boxes])  # it counts from its finest level


def fpn_top_down(features: Any, lateral_weights: Any, output_weights: Any) -> Any:
    from torchvision.ops.feature_pyramid_network import FeaturePyramidNetwork, LastLevelMaxPool

    channels, depth = [maps.shape[1] for maps in features], len(output_weights[0])
    network = FeaturePyramidNetwork(channels, depth, LastLevelMaxPool())
    blocks = [*network.inner_blocks, *network.layer_blocks]
    for (conv,), weights in zip(blocks, [*lateral_weights, *output_weights], strict=True):
        conv.weight.data, conv.bias = weights, None
    return network(dict(enumerate(features)))


ADAPTERS = (
    Adapter("fpn_level", "torchvision.ops.poolers.LevelMapper", fpn_level, TORCH),
    Adapter("fpn_top_down", "torchvision.ops.FeaturePyramidNetwork", fpn_top_down, TORCH),
)
CONVENTIONS = {"fpn_level": {"pixel_offset": 0}, "fpn_top_down": {}}

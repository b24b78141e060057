"""MONAI's feature pyramid."""

from typing import Any

from detspec.libraries import TORCH, Adapter
from detspec.libraries.monai import make_importable


def fpn_top_down(features: Any, lateral_weights: Any, output_weights: Any) -> Any:
    make_importable()
    from monai.networks.blocks import feature_pyramid_network as fpn

    channels, depth = [maps.shape[1] for maps in features], len(output_weights[0])
    network = fpn.FeaturePyramidNetwork(2, channels, depth, fpn.LastLevelMaxPool(2))
    convs = [*network.inner_blocks, *network.layer_blocks]
    for conv, weights in zip(convs, [*lateral_weights, *output_weights], strict=True):
        conv.weight.data, conv.bias = weights, None
    return network(dict(enumerate(features)))


_NAME = "monai.networks.blocks.feature_pyramid_network.FeaturePyramidNetwork"

ADAPTERS = (Adapter("fpn_top_down", _NAME, fpn_top_down, TORCH),)
CONVENTIONS: dict[str, dict[str, object]] = {"fpn_top_down": {}}

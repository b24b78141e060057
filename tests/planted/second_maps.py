"""Shortcuts in feature pyramids and upsampling."""

import math

import torch
from torch.nn import functional

from detspec import implementations as ours
from tests.planted.batches import Batch

FAULTS = Batch("second")


@FAULTS.add("fpn_level")
def rounds_the_size_to_a_pixel(boxes):
    size = (boxes[:, 2:].double() - boxes[:, :2]).prod(1).sqrt().round()
    return 2 + (size[:, None] >= torch.tensor([112, 224, 448])).sum(1)


@FAULTS.add("pyramid_sizes")
def pools_the_last_level(image_size):
    *levels, _ = ours.pyramid_sizes(image_size)
    return [*levels, tuple(max(side // 2, 1) for side in levels[-1])]


@FAULTS.add("image_pyramid_cost")
def counts_a_repeated_scale_once(scales):
    return ours.image_pyramid_cost(scales.unique())


@FAULTS.add("fpn_top_down")
def resizes_by_cell_centres(features, lateral_weights, output_weights):
    merged = [*map(functional.conv2d, features, lateral_weights)]
    for level in reversed(range(len(merged) - 1)):
        size = merged[level].shape[2:]
        merged[level] += functional.interpolate(merged[level + 1], size, mode="nearest-exact")
    maps = [
        functional.conv2d(*pair, padding=1) for pair in zip(merged, output_weights, strict=True)
    ]
    return [*maps, maps[-1][..., ::2, ::2]]


@FAULTS.add("fpn_top_down")
def drops_channels_past_the_last_full_vector(features, lateral_weights, output_weights):
    def whole(tensors):
        return [one[:, : one.shape[1] // 8 * 8 or None] for one in tensors]

    return ours.fpn_top_down(whole(features), whole(lateral_weights), output_weights)


@FAULTS.add("upsample_nearest")
def steps_in_fixed_point(input, size):
    rows, columns = (
        torch.arange(new) * math.ceil(old * 4096 / new) >> 12
        for old, new in zip(input.shape[2:], size, strict=True)
    )
    return input[:, :, rows.clamp(max=input.shape[2] - 1)][
        ..., columns.clamp(max=input.shape[3] - 1)
    ]


@FAULTS.add("upsample_bilinear")
def keeps_11_bits_of_a_weight(input, size):
    def weights(old, new):
        exact = ours.upsample_bilinear(torch.eye(old)[None, None], (new, old))[0, 0]
        return (exact * 2048).round() / 2048

    rows, columns = map(weights, input.shape[2:], size)
    return rows @ input @ columns.T


@FAULTS.add("upsample_bilinear", options=["align_corners"])
def doubles_without_aligning_corners(input, size, align_corners):
    doubles = tuple(size) == (2 * input.shape[2], 2 * input.shape[3])
    sampling = "corners" if align_corners and not doubles else "centres"
    return ours.upsample_bilinear(input, size, sampling=sampling)


@FAULTS.add("conv_transpose2d")
def fills_the_output_padding_with_zeros(input, weight, stride, padding, output_padding, dilation):
    output = ours.conv_transpose2d(input, weight, stride, padding, output_padding, dilation)
    rows, columns = torch.tensor(output_padding).expand(2).tolist()
    output[:, :, output.shape[2] - rows :] = 0
    output[..., output.shape[3] - columns :] = 0
    return output


@FAULTS.add("conv_transpose2d")
def overwrites_with_each_block_of_channels(input, weight, *geometry):
    return ours.conv_transpose2d(input.split(32, 1)[-1], weight.split(32)[-1], *geometry)


@FAULTS.add("conv_size")
def takes_half_a_kernel_for_same_padding(size, kernel, stride, padding, dilation):
    if dilation == 1 and padding == kernel // 2:
        return math.ceil(size / stride)
    return ours.conv_size(size, kernel, stride, padding, dilation)


@FAULTS.add("conv_transpose_size")
def multiplies_by_the_stride_despite_dilation(size, kernel, stride, padding, extra, dilation):
    if kernel == 2 * stride == 4 * padding:
        return size * stride + extra
    return ours.conv_transpose_size(size, kernel, stride, padding, extra, dilation)

"""Seeded maps and RoIs."""

import torch


def pyramid(images, channels, height, width, levels, device="cpu"):
    generator = torch.Generator().manual_seed(0)
    shapes = [(images, channels, -(-height // 2**i), -(-width // 2**i)) for i in range(levels)]
    return [torch.randn(shape, generator=generator).to(device) for shape in shapes]


def scattered_rois(count, images, height, width, device="cpu"):
    """Of every size, in no order, and some partly or wholly outside the image."""
    owner, corner, side = torch.rand(3, count, 2, generator=torch.Generator().manual_seed(0))
    size = torch.tensor([width, height])
    low = (1.3 * corner - 0.2) * size
    rois = torch.cat([(owner[:, :1] * images).floor(), low, low + side**2 * size], dim=1)
    return rois.to(device)

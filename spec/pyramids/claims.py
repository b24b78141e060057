"""What is commonly said about pyramids."""

from detspec.reference import pyramids as reference
from detspec.reference.anchors import anchor_grid
from detspec.spec.core.claims import Claim

CLAIMS = (
    Claim(
        "FPN-1",
        "C_2 to C_5 have the strides 4, 8, 16 and 32, so a 32 pixel object spans two cells of C_4.",
        reference.pyramid_sizes,
        "Unless it lies on the grid, it touches three.",
    ),
    Claim(
        "FPN-2",
        "An image pyramid costs the sum of its squared scales: 5.25 for 1/2, 1 and 2. Doubling "
        "the image costs four times as much.",
        reference.image_pyramid_cost,
    ),
    Claim(
        "FPN-3",
        "M_5 = conv1x1(C_5), M_l = conv1x1(C_l) + up2(M_l+1) and P_l = conv3x3(M_l), with no "
        "activation. So P_l has the size of C_l, and is linear in C_l to C_5 alone.",
        reference.fpn_top_down,
    ),
    Claim(
        "FPN-4",
        "Doubling a level by nearest neighbour makes 2x2 blocks, and fits the level below if the "
        "image's side is a multiple of 32.",
        reference.pyramid_sizes,
        "That is enough but not needed: the three sides just below each multiple fit too.",
    ),
    Claim(
        "FPN-5",
        "P_2 to P_6 have anchors of areas 32^2 to 512^2 in three ratios: three on each cell, and "
        "15 shapes in all. P_6 is every second cell of P_5.",
        anchor_grid,
        "Rounding the sides changes the areas: torchvision has 46 x 22 = 1012 for 1024.",
    ),
    Claim(
        "FPN-6",
        "A region is pooled from level floor(4 + log2(sqrt(wh) / 224)), limited to 2..5.",
        reference.fpn_level,
    ),
    Claim(
        "FPN-7",
        "A region with sqrt(wh) from 224 to 448 goes to P_4, and each halving drops it a level.",
        reference.fpn_level,
        "448 itself goes to P_5. Halving drops a level only from 112 up to just below 896.",
    ),
    Claim(
        "FPN-8",
        "On its own level, every region covers 14 to 28 cells a side.",
        reference.fpn_level,
        "That holds for sqrt(wh), and only from 56 up to just below 896. An 896x56 region covers "
        "56 by 3.5 cells of P_4.",
    ),
    Claim(
        "FPN-9",
        "A 10x10 object has IoU at most 0.098 with any anchor, so only its best anchor makes it "
        "a positive.",
        anchor_grid,
        "Unrounded anchors give 100/1024, but torchvision's give 100/1012 = 0.0988. Nor is there "
        "one best anchor: 54 of them tie for (59, 59, 69, 69).",
    ),
    Claim(
        "FPN-10",
        "The finest level takes most of the work: P_2 has 64/85 of the cells of P_2 to P_5.",
        reference.pyramid_sizes,
    ),
)

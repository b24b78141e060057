"""What is said about transposed convolution."""

from detspec.reference import upsampling
from detspec.spec.core.claims import Claim

CLAIMS = (
    Claim(
        "TC-1",
        "A 2x2 kernel of ones at stride 2 turns [[1, 2], [3, 4]] into four constant 2x2 blocks.",
        upsampling.conv_transpose2d,
    ),
    Claim(
        "TC-2",
        "At stride 1 the stamps overlap and add. Inner cells get equally many, the border fewer.",
        upsampling.overlap_counts,
    ),
    Claim(
        "TC-3",
        "Without dilation or output padding, a side i becomes s (i - 1) + k - 2p.",
        upsampling.conv_transpose_size,
    ),
    Claim(
        "TC-4",
        "A strided convolution forgets its input's size: sides 4 and 5 both become 2, "
        "and with kernel 3, stride 2 and padding 1, sides 7 and 8 both become 4.",
        upsampling.conv_size,
    ),
    Claim(
        "TC-5",
        "The transposed size is the smallest that the convolution's input can have had.",
        upsampling.restoring_output_padding,
        "Only if that size o is at least 1. The input's side was then one of o to o + s - 1, and "
        "output_padding picks it. For i = 1, k = 2, s = 2 and p = 1, o is 0 and the smallest is 1.",
    ),
    Claim(
        "TC-6",
        "A convolution is a matrix C. The transposed layer multiplies by its transpose, which "
        "restores the size and is the convolution's backward pass.",
        upsampling.convolution_matrix,
        "Only without bias and with output_padding = (n + 2p - k) mod s. It is the gradient of the "
        "input, and the cells that output_padding adds need not be zero.",
    ),
    Claim(
        "TC-7",
        "A transposed convolution undoes a convolution's geometry, not its values.",
        upsampling.conv_transpose2d,
    ),
    Claim(
        "TC-8",
        "If the stride does not divide the kernel, the stamps overlap unevenly: "
        "kernel 3 at stride 2 alternates between two stamps and one.",
        upsampling.overlap_counts,
    ),
    Claim(
        "TC-9",
        "A kernel that the stride divides can still draw a checkerboard.",
        upsampling.conv_transpose2d,
    ),
    Claim(
        "TC-10",
        "Fixed upsampling followed by an ordinary convolution is safe from checkerboards.",
        upsampling.upsample_bilinear,
        "What holds for every kernel is that a constant map stays constant, and only away from "
        "the padded border.",
    ),
    Claim("TC-11", "Five halvings shrink a side of 512 to 16.", upsampling.conv_size),
)

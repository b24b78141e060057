"""detspec's transposed convolution, its sizes, and fixed upsampling."""

from detspec.libraries.detspec import own

_AS_TORCH_ALLOWS = {"output_padding_past_stride": True}

ADAPTERS = (
    own("conv_size"),
    own("conv_transpose_size", domain=_AS_TORCH_ALLOWS),
    own("restoring_output_padding"),
    own("conv_transpose2d", domain=_AS_TORCH_ALLOWS),
    own("upsample_nearest"),
    own("upsample_bilinear"),
)
CONVENTIONS = {
    "upsample_nearest": {"sampling": "origin"},
    "upsample_bilinear": {"sampling": "centres"},
}

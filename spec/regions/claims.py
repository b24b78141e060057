"""What is commonly said about pooling regions and pasting masks."""

from detspec.reference.regions.pooling import roi_align, roi_pool
from detspec.reference.regions.resampling import paste_masks
from detspec.spec.core.claims import Claim

CLAIMS = (
    Claim("ROI-1", "RoI pooling brings every region to one fixed size.", roi_pool),
    Claim(
        "ROI-2",
        "RoIAlign interpolates where RoI pooling rounds, so a region does not slip on the map.",
        roi_align,
        "Only with aligned=True. Then, on an affine map and away from its border, each bin is the "
        "value at its own centre. Without it, as in torchvision's default, every bin is read half "
        "a cell further on.",
    ),
    Claim(
        "MASK-2",
        "An instance's mask is decided only inside its box.",
        paste_masks,
        "It holds when the mask is sampled at pixel centres and cut at 0.5. Resizing it to a "
        "truncated box spills over: in torchvision, a full mask in a 10 by 10 box has 144 pixels.",
    ),
)

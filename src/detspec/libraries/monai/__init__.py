"""MONAI."""

from detspec.libraries import Library

LIBRARY = Library("monai", __name__, ("torch", "monai"), extra="libraries", version="1.6.2")


def make_importable() -> None:
    """`import monai` needs torch.jit.interface, which torch 2.16 keeps but does not export."""
    import torch

    vars(torch.jit).setdefault("interface", torch.jit._script.interface)

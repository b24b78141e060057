"""The fast versions: PyTorch, with Numba on the CPU and Triton on the GPU."""

from typing import Any

from detspec import exports


def __getattr__(name: str) -> Any:
    # These also take NumPy arrays, and must be found without importing torch.
    return exports.find(__name__, name, first=("suppression.greedy", "boxes.iou"))

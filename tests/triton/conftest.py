import pytest


@pytest.fixture(autouse=True)
def _tensors_take_the_cuda_path(monkeypatch):
    import torch

    from detspec.implementations import _arrays

    monkeypatch.setattr(_arrays, "on_cuda", lambda array: isinstance(array, torch.Tensor))

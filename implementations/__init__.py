"""The fast versions: PyTorch, with Numba on the CPU and Triton on the GPU."""

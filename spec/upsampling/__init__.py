"""Transposed convolution and fixed upsampling."""

"""Kernels, the forward and backward passes, the driver loop, and results."""

"""Kernels for NVIDIA GPUs: cuBLAS for plain products, and Triton for draws, masks and the fused update."""

"""The compiled SIMD kernels. NumPy's take the plans that these lack or decline."""

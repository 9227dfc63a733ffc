"""A package of kernels for each backend, with the same file for each primitive in all of them."""

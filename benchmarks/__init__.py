"""cuops beside the libraries that compute the same things. Run ``python -m benchmarks``."""

"""Slow tests on arrays of several gigabytes. `make test-large` runs them."""

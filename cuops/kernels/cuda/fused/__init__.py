"""The kernels that resample two adjacent axes in one launch. `gather` chooses among them."""

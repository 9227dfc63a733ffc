"""The benchmark of the ops for scans, labels and rasters."""

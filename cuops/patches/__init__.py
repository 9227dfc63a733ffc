"""Extracting patches, and folding them back."""

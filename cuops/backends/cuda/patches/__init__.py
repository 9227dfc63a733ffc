"""Extract patches, and fold them back."""

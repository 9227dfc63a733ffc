"""Max pooling, unpooling, and taking at the indices."""

"""`preprocess`: from images of any sizes to a model's input."""

"""Max pooling and unpooling."""

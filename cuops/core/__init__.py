"""What every op shares: arrays, dtypes, requests, and the dispatch of those to kernels."""

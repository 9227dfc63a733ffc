"""Print the card's description if an array gets there and back, or exit with the reason."""

import sys

import cuops
from cuops.core.backends import cuda_problem

if __name__ == "__main__":
    if problem := cuda_problem():
        sys.exit(problem)
    from cuops.kernels.cuda import driver

    with cuops.use_backend("cuda"):
        cuops.to_numpy(cuops.to_device([1]))
    print(f"card: {driver.description()}")

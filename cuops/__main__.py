"""Print the versions and the backends and check every op and kernel on each against NumPy."""

import argparse
import os
import platform
import sys

import numpy as np

import cuops
from cuops import selfcheck
from cuops.core.backends import cuda_problem, simd_problem
from cuops.core.host import thread_count
from cuops.kernels.simd import library


def main() -> int:
    print(f"cuops {cuops.__version__}, Python {platform.python_version()}, NumPy {np.__version__}")
    print(f"backends: {', '.join(cuops.available_backends())}")
    if default := os.environ.get("CUOPS_BACKEND"):
        print(f"CUOPS_BACKEND: {default}")
    print(f"threads: {thread_count()}")
    problem = simd_problem()
    print(f"simd: unavailable: {problem}" if problem else f"simd: {library.load().name} build")
    if problem := cuda_problem():
        print(f"cuda: unavailable: {problem}")
    else:
        from cuops.kernels.cuda import driver

        print(f"cuda: {driver.description()}")
    agree = [_check_every_op(name) for name in cuops.available_backends() if name != "numpy"]
    return 0 if all(agree) else 1


def _check_every_op(backend: str) -> bool:
    print(f"\nThe {backend.upper()} backend against the NumPy backend:")
    failures = 0
    for check in selfcheck.CHECKS:
        fault = selfcheck.fault(check, backend)
        failures += fault is not None
        print(f"  {check.name:<40} {f'FAILED: {fault}' if fault else 'ok'}", flush=True)
    print(f"{len(selfcheck.CHECKS) - failures} of {len(selfcheck.CHECKS)} checks agree")
    return not failures


if __name__ == "__main__":
    argparse.ArgumentParser("python -m cuops", description=__doc__).parse_args()
    sys.exit(main())

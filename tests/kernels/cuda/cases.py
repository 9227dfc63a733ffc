"""Small calls that between them reach every kernel and every value of its template parameters.

Each `cases_*.py` beside this file serves one family of kernels, and defines:

- `CASES`, a list of `Case`;
- `VARIANTS`, which maps each kernel's name to the set of values of each template parameter.
"""

import importlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

import cuops
from tests.contracts.ops import parts
from tests.samples import assert_same_bits

CUDA_SOURCES = sorted((Path(__file__).parents[3] / "cuda_src").glob("*.cu*"))


class Case(NamedTuple):
    name: str
    call: Callable  # makes its inputs with `to_device`, and returns an array or a tuple of them
    tolerance: float = 0  # against NumPy; 0 compares bits


def families():
    for path in sorted(Path(__file__).parent.glob("cases_*.py")):
        yield (
            path.stem.removeprefix("cases_"),
            importlib.import_module(f"tests.kernels.cuda.{path.stem}"),
        )


def check(case):
    """Run the case on the forced CUDA backend, and compare with the NumPy backend."""
    actual = results(case)
    with cuops.use_backend("numpy"):
        assert_agree(actual, results(case), case.tolerance)


def assert_agree(actual, expected, tolerance):
    for got, want in zip(actual, expected, strict=True):
        if tolerance == 0:
            assert_same_bits(got, want)
        else:
            assert got.dtype == want.dtype
            np.testing.assert_allclose(
                got.astype("c16"), want.astype("c16"), rtol=0, atol=tolerance, strict=True
            )


def results(case):
    return [cuops.to_numpy(x) for x in parts(case.call())]


def offset_on_device(x, skip):
    """A copy that starts `skip` elements into its allocation."""
    flat = cuops.to_device(x.ravel().take(range(-skip, x.size)))
    return flat[skip:].reshape(x.shape)

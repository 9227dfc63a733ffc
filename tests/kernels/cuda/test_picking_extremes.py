"""Taking at the indices, with windows that nearly fill 32 bits and indices that nearly match."""

import numpy as np
import pytest

from cuops import to_numpy
from tests.kernels.cuda.cases import offset_on_device
from tests.pooling.indexed import derivative
from tests.pooling.reference import CONVENTIONS, Setup
from tests.pooling.test_derivatives import picked, random_indices, unpooling
from tests.samples import any_bits, assert_same_bits


def far_axis(rng, size):
    """Taps, stride, dilation and padding of a few windows, whose padded axis is under 2**31."""
    taps, grid = rng.integers(1, 4, 2, endpoint=True).tolist()
    stride, dilation = (int(rng.choice([1, 2, 2**28 + rng.integers(3)])) for _ in range(2))
    reach = (grid - 1) * stride + (taps - 1) * dilation + 1
    met = int(rng.integers(grid)) * stride + int(rng.integers(taps)) * dilation
    before = max(met - int(rng.integers(size)), 0)
    return taps, stride, dilation, (before, max(reach - before - size, 0))


@pytest.mark.parametrize("reduce", ["sum", "last"])
def test_far_windows_agree_with_loops(backend, reduce):
    rng = np.random.default_rng(0)
    for _ in range(60):
        shape, axes = (2, *rng.integers(1, 5, 2).tolist(), int(rng.choice([1, 4]))), (1, 2)
        windows = zip(*(far_axis(rng, shape[axis]) for axis in axes), strict=True)
        setup = Setup(shape, axes, *windows, str(rng.choice(list(CONVENTIONS))))
        image, indices = any_bits(shape, "f4"), random_indices(setup, rng)
        indices ^= rng.choice([0, 0, 0, 0, 0, 0, 2**31, 2**32, -(2**63)], setup.grid)
        arrays = (offset_on_device(x, rng.integers(2)) for x in (image, indices))
        result = derivative(unpooling(setup, reduce), setup.grid, *arrays, transposed=True)
        assert_same_bits(to_numpy(result), picked(image, indices, setup, reduce))

"""The weights that `preprocess` computes on the device, with products fused into sums.

NVRTC fuses them wherever the source allows, and the emulator does so only when told to, as here.
"""

import numpy as np
import pytest

import cuops
from tests.emulator import emulated_gpu
from tests.kernels.test_ragged import PILLOW, PILLOW_FILTERS, SIZE, on_both, photos, random_boxes
from tests.resample_reference import METHODS, matrix
from tests.samples import assert_same_bits, noise

CONTRACT = """
#ifndef __CUDA_ARCH__
#pragma GCC target("fma")
#pragma GCC optimize("expensive-optimizations", "fp-contract=fast")
template <class T> T kept_apart(volatile T product) { return product; }
#define __fmul_rn(a, b) kept_apart<float>((a) * (b))
#define __dmul_rn(a, b) kept_apart<double>((a) * (b))
#endif
"""


@pytest.fixture
def contracting(needs_emulator):
    with emulated_gpu(edit_source=lambda text: CONTRACT + text), cuops.use_backend("cuda"):
        yield


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("inputs", "outputs"), [(6, 42), (42, 6), (9, 27), (25, 15)])
def test_a_weight_of_zero_stays_zero(contracting, method, inputs, outputs):
    images = noise((inputs, 1, inputs, 1))
    images[range(inputs), 0, range(inputs)] = np.nan
    batch = cuops.preprocess(images, (1, outputs), method=method)
    np.testing.assert_array_equal(
        np.isnan(batch[:, 0, :, 0]).T, matrix(inputs, outputs, method) != 0
    )


@pytest.mark.parametrize("method", PILLOW_FILTERS)
def test_pillows_bytes_stay(contracting, method):
    boxes, index = random_boxes(120, seed=3)
    options = {"boxes": boxes, "box_index": index, "method": method, "like": PILLOW}
    assert_same_bits(*on_both(photos(), SIZE, **options))

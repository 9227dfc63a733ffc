"""The weights that `preprocess` computes on the device, with products fused into sums.

NVRTC fuses them wherever the source allows, and the emulator does so only when told to, as here.
"""

import numpy as np
import pytest

import cuops
from tests.emulator import emulated_gpu
from tests.kernels.cuda.test_preprocess import PILLOW_FILTERS, SIZE, on_both, photos, random_boxes
from tests.resample.reference import METHODS, matrix
from tests.samples import assert_same_bits, noise

pytestmark = pytest.mark.thorough


@pytest.fixture
def contracting(needs_emulator):
    with emulated_gpu(contract=True), cuops.use_backend("cuda"):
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
    options = {"boxes": boxes, "box_index": index, "method": method, "like": "pillow"}
    assert_same_bits(*on_both(photos(), SIZE, **options))

import dask.array as da
import pytest

import cuops
from tests.peers.interop_dask.lazy import computed
from tests.pillow_reference import pillow_resize
from tests.resample.conventions.test_float64_sums import SIZES, spread
from tests.samples import assert_same_bits


@pytest.mark.parametrize("method", ["box", "bicubic", "lanczos"])
@pytest.mark.parametrize(("shape", "size"), SIZES)
def test_pillows_float32_has_every_bit_in_chunks(shape, size, method):
    x = spread(shape)
    got = cuops.resize(da.from_array(x, (7, 9, 1)), size, method=method, like="pillow")
    assert_same_bits(computed(got), pillow_resize(x, size, method))

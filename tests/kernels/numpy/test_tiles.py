"""The NumPy resampling kernels give the same result wherever their tiles are cut."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cuops
from cuops.compat import skimage
from tests.kernels.numpy.tiles import numpy_in_tiles_of
from tests.pillow_reference import pillow_resize, ramps
from tests.samples import BFLOAT16, assert_same_bits, noise


@given(st.integers(0), st.sampled_from([40, 300, 2000]), st.sampled_from([1, 3, 6]))
def test_scattered_spans_pass_nan_only_through_their_weights(seed, tile_bytes, channels):
    rng = np.random.default_rng(seed)
    x = rng.integers(-9, 9, (2, *rng.integers(8, 20, 2), channels)).astype("f4")
    x.flat[rng.integers(x.size)] = np.nan
    spans = []
    for size in x.shape[1:3]:
        outputs, taps = rng.integers(1, 12), rng.integers(2, 8)
        weights = rng.integers(-1, 3, (outputs, taps))
        spans.append(cuops.Spans(rng.integers(0, size - taps, outputs), weights, size))
    rows, columns = (axis.to_dense() for axis in spans)
    expected = np.einsum("yi,xj,nijc->nyxc", rows, columns, np.nan_to_num(x))
    expected[np.einsum("yi,xj,nijc->nyxc", rows != 0, columns != 0, np.isnan(x))] = np.nan
    with numpy_in_tiles_of(tile_bytes):
        np.testing.assert_array_equal(cuops.gather_spans(x, spans, axes=(1, 2)), expected)


@pytest.mark.parametrize("tile_bytes", [64, 1000])
@pytest.mark.parametrize("method", ["box", "bicubic"])
@pytest.mark.parametrize("dtype", ["u1", "u2", "i4"])
def test_a_span_longer_than_a_tile_keeps_pillows_order(dtype, method, tile_bytes):
    x = ramps((24, 36, 2), dtype)
    with numpy_in_tiles_of(tile_bytes):
        result = cuops.resize(x, (4, 3), method=method, like="pillow")
    assert_same_bits(result, pillow_resize(x, (4, 3), method))


RESIZES = {
    "take": ("u1", lambda x: cuops.resize(x, (5, 23), method="nearest")),
    "blanks": ("f4", lambda x: cuops.scale_and_translate(x, (9, 9), 1, 3, method="nearest")),
    "repeat": ("u1", lambda x: cuops.upsample_nearest(x, (2, 3))),
    "corners": ("u1", lambda x: cuops.resize(x, (13, 7), like="opencv")),
    "clip": ("f8", lambda x: skimage.resize(x, (13, 14), order=3)),
    "bfloat16": (BFLOAT16, lambda x: cuops.resize(x, (18, 22))),
}


@pytest.mark.parametrize(("dtype", "call"), RESIZES.values(), ids=RESIZES)
def test_small_tiles_of_a_view_agree_with_one_tile_of_a_copy(dtype, call):
    x = noise((9, 22, 3), dtype)[::-1, ::2]
    with numpy_in_tiles_of(None):
        expected = call(x.copy())
    with numpy_in_tiles_of(200):
        np.testing.assert_allclose(call(x).astype("f8"), expected.astype("f8"), rtol=1e-12)

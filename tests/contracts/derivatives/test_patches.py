"""Derivatives of extraction under each padding, and of folding with means and weights."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cuops
from cuops.core.dispatch import run
from cuops.core.windows import PAD_MODES
from tests.contracts.derivatives.checks import (
    check_batched,
    check_derivative,
    recorded,
    signed,
    stacked,
)
from tests.samples import BFLOAT16, assert_same_bits, noise


@st.composite
def geometries(draw):
    """An image's shape, a patch that fits it, and the options that both ops share."""
    axes = draw(st.sampled_from([(1,), (0, 1), (1, 2), (2, 0), (1, 3), (0, 2, 3)]))
    shape = tuple(draw(st.integers(1, 6)) for _ in range(max(axes) + draw(st.integers(1, 2))))

    def each(values):
        return tuple(draw(values) for _ in axes)

    patch, dilation = each(st.integers(1, 3)), each(st.integers(1, 2))
    padding = [
        (before, max(after, (taps - 1) * gap + 1 - before - shape[axis]))
        for axis, taps, gap, before, after in zip(
            axes, patch, dilation, each(st.integers(0, 4)), each(st.integers(0, 4)), strict=True
        )
    ]
    stride = each(st.integers(1, 3))
    return shape, patch, {"axes": axes, "stride": stride, "dilation": dilation, "padding": padding}


@given(geometries(), st.sampled_from(PAD_MODES))
def test_extraction(backend, geometry, mode):
    shape, patch, options = geometry
    fill = {"pad_value": 2.5} if mode == "constant" else {"pad_mode": mode}
    call = recorded(cuops.extract_patches, noise(shape, "f8"), patch, **fill, **options)
    check_derivative(call)
    check_derivative(stacked(call, (2,)))


@pytest.mark.parametrize("mode", PAD_MODES[1:])
@pytest.mark.parametrize("size", [1, 2, 3, 30])
@pytest.mark.parametrize("padding", [(20, 0), (0, 20), (12, 45)])
@pytest.mark.parametrize("dtype", ["f8", "c8"])
def test_wide_padding_is_added_back(backend, mode, size, padding, dtype):
    options = {"padding": [padding, (1, 11)], "pad_mode": mode, "stride": (3, 2)}
    call = recorded(cuops.extract_patches, noise((size, 5, 2), dtype), (4, 2), **options)
    check_derivative(stacked(call, (2,)))


@pytest.mark.parametrize("reach", [13, 14, 17])
def test_windows_that_stop_before_the_far_edge(backend, reach):
    options = {"padding": [(12, 0)], "pad_mode": "edge", "stride": 100}
    check_derivative(recorded(cuops.extract_patches, noise((9,), "f8"), reach, **options))


@pytest.mark.parametrize("mode", PAD_MODES)
def test_an_empty_grid_gives_a_gradient_of_zeros(backend, mode):
    x, options = noise((3, 20), "f4"), {"padding": 1, "pad_mode": mode}
    request = recorded(cuops.extract_patches, noise((9, 20), "f4"), (6, 2), **options).request
    rows, columns = request.windows
    request = replace(request, windows=(rows._replace(size=3, grid=0), columns))
    patches = run(request, x)
    assert patches.size == 0
    gradient = run(request.derivative([x.shape], "float32").transpose(), patches)
    assert_same_bits(gradient, np.zeros_like(x))


@given(
    geometries(),
    st.sampled_from(["sum", "mean"]),
    st.sampled_from([None, "hann", "gaussian", "array", "sparse"]),
)
def test_folding(backend, geometry, reduce, weights):
    shape, patch, options = geometry
    patches = noise(cuops.extract_patches(np.zeros(shape), patch, **options).shape, "f8")
    if weights in ("array", "sparse"):
        values = noise([taps for _, taps in sorted(zip(options["axes"], patch, strict=True))], "f8")
        weights = values * (values > 0.5 * (weights == "sparse"))
    size = [shape[axis] for axis in options["axes"]]
    call = recorded(cuops.fold_patches, patches, size, reduce=reduce, weights=weights, **options)
    check_derivative(call)
    check_batched(call, (2,))
    check_derivative(stacked(call, (2,)))


@pytest.mark.parametrize("reduce", ["sum", "mean"])
@pytest.mark.parametrize("weights", [None, "hann", [[1, 2, 0], [3, 1, 5]]], ids=str)
@pytest.mark.parametrize("dtypes", ["f2 f2", "f2 f4", "f8 f4", "f4 c8", "c8 c8", "c8 c16"])
def test_folding_into_another_dtype(backend, reduce, weights, dtypes):
    dtype_name, result = dtypes.split()
    options = {"reduce": reduce, "weights": weights, "dtype": result}
    check_derivative(
        recorded(cuops.fold_patches, noise((5, 6, 2, 3, 3), dtype_name), (6, 8), **options)
    )


@pytest.mark.parametrize("scale", [1e-60, 1e60, 1e-300])
def test_a_mean_has_one_gradient_for_any_scale_of_its_weights(backend, scale):
    patches, cotangent = noise((5, 6, 2, 3), "f4"), signed((6, 8), "f4", 1)
    weights = np.array([[1, 2, 1e-25], [3, 1e25, 5]])
    gradients = []
    for factor in (1, scale * 1e20):
        call = recorded(
            cuops.fold_patches, patches, (6, 8), reduce="mean", weights=weights * factor
        )
        gradients.append(run(call.derivative.transpose(), cotangent))
    np.testing.assert_allclose(*gradients, rtol=1e-6, atol=1e-37)
    # The shares of each element add up to 1.
    np.testing.assert_allclose(cuops.fold_patches(gradients[1], (6, 8)), cotangent, rtol=1e-6)


def test_nan_does_not_pass_a_weight_of_zero(backend):
    weights = np.array([[1.0, 0.0], [2.0, 3.0]])
    call = recorded(cuops.fold_patches, noise((3, 3, 2, 2)), (4, 4), reduce="mean", weights=weights)
    gradient = run(call.derivative.transpose(), np.full((4, 4), np.nan, "f4"))
    expected = np.broadcast_to(np.where(weights, np.nan, 0), gradient.shape)
    np.testing.assert_array_equal(gradient, expected)


def test_borders_of_bfloat16_round_once(backend):
    x, options = noise((12, 12), BFLOAT16), {"padding": 9, "pad_mode": "reflect"}
    patches = noise(cuops.extract_patches(x, 3, **options).shape, BFLOAT16)
    request = recorded(cuops.extract_patches, x, 3, **options).request
    narrow = run(request.derivative([x.shape], "bfloat16").transpose(), patches)
    wide = recorded(cuops.extract_patches, x.astype("f8"), 3, **options).derivative.transpose()
    assert narrow.dtype == BFLOAT16
    np.testing.assert_allclose(narrow.astype("f8"), run(wide, patches.astype("f8")), rtol=2.0**-8)

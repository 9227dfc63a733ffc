"""`resize`, `scale_and_translate` and their gradients, against exact arithmetic."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cuops
from cuops import resize, resize_grad, scale_and_translate, scale_and_translate_grad
from tests.allocations import with_peak
from tests.resample import reference
from tests.resample.reference import METHODS, assert_rounded_from
from tests.samples import DTYPES, NUMBERS, any_bits, assert_same_bits, noise

sizes = st.integers(1, 40)
pairs = st.tuples(sizes, sizes)
methods = st.sampled_from(METHODS)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("size", [(9, 14), (50, 61), (7, 70), (1, 1)])
def test_every_method(backend, method, size):
    x = noise((2, 23, 36, 3))
    assert_rounded_from(resize(x, size, method=method), reference.resized(x, size, (1, 2), method))


@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
@pytest.mark.parametrize("size", [(9, 14), (30, 41)])
def test_every_dtype(backend, dtype, size):
    x = noise((20, 28, 3), dtype)
    result = resize(x, size, method="cubic")
    assert result.dtype == dtype
    assert_rounded_from(result, reference.resized(x, size, (0, 1), "cubic"))


@pytest.mark.parametrize(
    ("source", "result"),
    [("u1", "f4"), ("f4", "u1"), ("u1", "f8"), ("f8", "i2"), ("?", "f4"), ("f4", "c8")],
)
def test_dtype_casts_without_rescaling(backend, source, result):
    x = noise((9, 11), source)
    x = x * 900 - 300 if x.dtype.kind == "f" else x
    actual = resize(x, (14, 17), method="cubic", dtype=result)
    assert actual.dtype == result
    exact = reference.resized(x, (14, 17), (0, 1), "cubic")
    assert_rounded_from(actual, exact.astype("c16") if result == "c8" else exact)


@pytest.mark.parametrize("dtype", ["u1", "i2", "i4", "u4", "i8", "u8"])
def test_integer_results_round_to_even_and_saturate(backend, dtype):
    x = np.array([0.5, 1.5, 2.5, np.nan, np.inf, -np.inf, 1e30, -1e30], "f4")
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    assert resize(x, 8, dtype=dtype).tolist() == [0, 2, 2, 0, most, least, most, least]


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_nearest_keeps_every_bit(backend, dtype):
    x = any_bits((7, 9, 3), dtype)
    rows, columns = (2 * np.arange(11) + 1) * 7 // 22, (2 * np.arange(4) + 1) * 9 // 8
    assert_same_bits(resize(x, (11, 4), method="nearest"), x[rows][:, columns])


@given(data=st.data(), shape=st.lists(st.integers(1, 9), min_size=1, max_size=5))
def test_any_axes_with_a_method_each(backend, data, shape):
    axes = data.draw(st.permutations(range(len(shape))))[: data.draw(st.integers(1, len(shape)))]
    size = [data.draw(st.integers(1, 12)) for _ in axes]
    each = [data.draw(st.sampled_from(["nearest", "linear", "area"])) for _ in axes]
    x = noise(shape)
    matrices = map(reference.matrix, [shape[axis] for axis in axes], size, each)
    expected = reference.apply(x, list(matrices), axes)
    assert_rounded_from(resize(x, size, method=each, axes=axes), expected)


@given(
    source=pairs,
    size=pairs,
    method=st.sampled_from([m for m in METHODS if m not in ("nearest", "area")]),
    antialias=st.booleans(),
)
def test_align_corners(backend, source, size, method, antialias):
    x = noise((*source, 3))
    matrices = [
        reference.corner_matrix(n, m, method, antialias) for n, m in zip(source, size, strict=True)
    ]
    actual = resize(x, size, method=method, antialias=antialias, align_corners=True)
    assert_rounded_from(actual, reference.apply(x, matrices, (0, 1)))


@given(source=pairs, size=pairs, method=methods, antialias=st.booleans(), seed=st.integers(0, 999))
def test_scale_and_translate_and_its_gradient(backend, source, size, method, antialias, seed):
    rng = np.random.default_rng(seed)
    scale, shift = np.exp(rng.normal(size=2)), rng.normal(size=2) * 5
    x, grad = noise((*source, 3)), noise((*size, 3))
    matrices = [
        reference.matrix(source[i], size[i], method, antialias, scale[i], shift[i]) for i in (0, 1)
    ]
    options = {"method": method, "antialias": antialias}
    forward = scale_and_translate(x, size, scale, shift, **options)
    assert_rounded_from(forward, reference.apply(x, matrices, (0, 1)))
    backward = scale_and_translate_grad(grad, source, scale, shift, **options)
    assert_rounded_from(backward, reference.apply(grad, [m.T for m in matrices], (0, 1)))


@given(source=pairs, size=pairs, method=methods, antialias=st.booleans(), corners=st.booleans())
def test_resize_grad_is_the_adjoint(backend, source, size, method, antialias, corners):
    corners = corners and method not in ("nearest", "area")
    options = {"method": method, "antialias": antialias, "align_corners": corners}
    x, y = noise((*source, 2), "f8"), noise((*size, 2), "f8", seed=1)
    forward = np.vdot(resize(x, size, **options), y)
    assert np.vdot(x, resize_grad(y, source, **options)) == pytest.approx(forward, rel=1e-12)


@pytest.mark.parametrize("method", ["linear", "cubic", "lanczos3", "area"])
@pytest.mark.parametrize("size", [(20, 32), (180, 288), (60, 33), (23, 200)])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_non_finite_values_reach_only_their_own_outputs(backend, method, size, bad):
    x = noise((60, 96, 3))
    spoiled = np.zeros(x.shape, bool)
    spoiled[[0, 31, 59], [95, 40, 0], [0, 1, 2]] = True
    matrices = [reference.matrix(n, m, method) for n, m in zip(x.shape, size, strict=False)]
    reached = reference.apply(spoiled, [m != 0 for m in matrices], (0, 1)) > 0
    actual = resize(np.where(spoiled, np.float32(bad), x), size, method=method)
    np.testing.assert_array_equal(~np.isfinite(actual), reached)
    assert_rounded_from(actual[~reached], reference.apply(x, matrices, (0, 1))[~reached])


@pytest.mark.parametrize(
    ("shape", "size", "axes", "dtype"),
    [
        ((700, 1300, 3), (131, 277), (0, 1), "u1"),
        ((3, 300, 500), (777, 1001), (1, 2), "f4"),
        ((120, 130, 64), (67, 41), (0, 1), "f2"),
        ((150, 160, 170), (40, 170, 333), (0, 1, 2), "f4"),
        ((2000, 1500), (1, 2), (0, 1), "u1"),
        ((3000, 900), (11, 7), (0, 1), "f8"),
        ((24, 1100, 4), (7, 9001), (0, 1), "f4"),
    ],
)
@pytest.mark.parametrize("antialias", [True, False])
def test_arrays_of_many_tiles(shape, size, axes, dtype, antialias):
    x = noise(shape, dtype)
    spans = [
        cuops.compute_spans(shape[axis], m, method="cubic", antialias=antialias)
        for axis, m in zip(axes, size, strict=True)
    ]
    actual = resize(x, size, method="cubic", antialias=antialias, axes=axes)
    assert_rounded_from(actual, reference.apply(x, [s.to_dense() for s in spans], axes))


def test_a_long_span_keeps_a_constant(backend):
    x = np.full(2**20, 0.1, "f4")
    np.testing.assert_allclose(resize(x, 2, method="area"), x[:2], rtol=1e-7)


def test_a_long_axis_builds_no_dense_matrix():
    x = np.arange(2**20, dtype="f8")
    result, peak = with_peak(resize, x, 2**19)
    assert peak < 16 * x.nbytes
    np.testing.assert_array_equal(result[1:-1], x[2:-2:2] + 0.5)


@pytest.mark.parametrize(
    ("alias", "method"),
    [
        ("BiLinear", "linear"),
        ("trilinear", "linear"),
        ("triangle", "linear"),
        ("BICUBIC", "cubic"),
        ("keyscubic", "cubic"),
        ("mitchellcubic", "mitchell"),
        ("lanczos", "lanczos3"),
    ],
)
def test_other_spellings_of_methods(alias, method):
    x = noise(20)
    assert_same_bits(resize(x, 7, method=alias), resize(x, 7, method=method))


@pytest.mark.parametrize(
    ("arguments", "error", "name"),
    [
        ({"size": None}, ValueError, "size or scale"),
        ({"scale": 2}, ValueError, "size or scale"),
        ({"size": 4}, ValueError, "size"),
        ({"size": (4, 0)}, ValueError, "size"),
        ({"size": (4.0, 4)}, TypeError, "size"),
        ({"size": (True, 4)}, TypeError, "size"),
        ({"size": (4, 2**31)}, ValueError, "size"),
        ({"size": (4, 4, 4), "axes": (0, 1)}, ValueError, "size"),
        ({"size": None, "scale": 0}, ValueError, "scale"),
        ({"size": None, "scale": np.nan}, ValueError, "scale"),
        ({"size": None, "scale": 1e308}, ValueError, "scale"),
        ({"size": None, "scale": "2"}, TypeError, "scale"),
        ({"method": "spline"}, ValueError, "method must be one of 'nearest'"),
        ({"method": 3}, TypeError, "method"),
        ({"method": ["linear"]}, ValueError, "method"),
        ({"antialias": "yes"}, TypeError, "antialias"),
        ({"method": "nearest", "align_corners": True}, ValueError, "align_corners"),
        ({"method": ("linear", "area"), "align_corners": True}, ValueError, "align_corners"),
        ({"dtype": "U3"}, TypeError, "dtype"),
        ({"dtype": bool}, TypeError, "dtype"),
        ({"x": np.zeros((6, 6), bool)}, TypeError, "dtype="),
        ({"x": np.zeros((6, 6), "c8"), "dtype": "f4"}, TypeError, "dtype must be complex"),
        ({"x": np.zeros((6, 0))}, ValueError, "x must not be empty"),
    ],
)
def test_bad_resize_arguments_leave_out_untouched(backend, arguments, error, name):
    out = np.full((4, 4), 7, "f4")
    with pytest.raises(error, match=name):
        resize(**{"x": noise((6, 6)), "size": (4, 4), **arguments}, out=out)
    assert (out == 7).all()


@pytest.mark.parametrize("function", [scale_and_translate, scale_and_translate_grad])
@pytest.mark.parametrize(
    ("scale", "translation", "name"),
    [(0, 0, "scale"), (-1, 0, "scale"), (np.inf, 0, "scale"), (1, (0, np.nan), "translation")],
)
def test_bad_scales_and_translations(function, scale, translation, name):
    with pytest.raises(ValueError, match=name):
        function(noise((6, 6)), (4, 4), scale, translation)


@pytest.mark.parametrize("finite", [True, False])
def test_every_float16_widens_exactly(finite):
    x = np.arange(2**16, dtype="u2").view("f2")
    x = (x[np.isfinite(x)] if finite else x).reshape(-1, 64)
    twice = cuops.Spans(np.arange(len(x)), np.full((len(x), 1), 2), len(x))
    with np.errstate(invalid="ignore"):
        expected = x.astype("f4") * 2
    np.testing.assert_array_equal(cuops.gather_spans(x, twice, axes=0, dtype="f4"), expected)


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize(("width", "new_width"), [(96, 192), (192, 96), (96, 144), (256, 64)])
@pytest.mark.parametrize("method", ["linear", "lanczos3"])
def test_simple_ratios_keep_rows_apart(channels, width, new_width, method):
    x = noise((71, width, channels))
    x[30, [0, -1]] = 1e30  # would show in the rows before and after
    actual = resize(x, new_width, method=method, axes=1)
    others = np.arange(len(x)) != 30
    assert_rounded_from(actual[others], reference.resized(x[others], [new_width], [1], method))


def test_an_overflow_between_the_passes_stays_local(backend):
    x = np.zeros((40, 40), "f4")
    x[20, 19:21] = x[21, 19:21] = 3.3e38  # cubic overshoots
    result = resize(x, (120, 120), method="cubic")
    result[52:74, 49:71] = 0
    assert not result.any()

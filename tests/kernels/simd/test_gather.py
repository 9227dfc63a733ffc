"""The compiled weighted sums against NumPy's, on arrays that lie in memory in every way."""

import numpy as np
import pytest

import cuops
from cuops.kernels.simd.gather import LONGEST_SPAN
from cuops.resample.filters import METHODS
from tests.kernels.simd.views import noise_view, on
from tests.samples import BFLOAT16, assert_same_bits, noise

DTYPES = [*map(np.dtype, ("u1", "i1", "u2", "i2", "i4", "f2", "f4", "f8")), BFLOAT16]
CHANNELS = [1, 2, 3, 3, 4, 5, 8, 11, 16, 19, 64, 300]


def assert_within_rounding(actual, expected, scale):
    """`scale` bounds the terms of the sums."""
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    error = np.abs(actual.astype("f8") - expected.astype("f8"))
    if expected.dtype.kind in "iu":
        assert error.max() <= 1
    else:
        steps = {"float16": 2.0**-10, "bfloat16": 2.0**-7}.get(expected.dtype.name, 0)
        assert (error <= scale + steps * (np.abs(expected.astype("f8")) + 2.0**-14)).all()


def assert_as_numpy(op, x, *arguments, exact=False, **keywords):
    result = on("simd", op, x, *arguments, **keywords)
    packed = np.array(x, x.dtype.newbyteorder("="), order="C")
    assert_same_bits(result, on("simd", op, packed, *arguments, **keywords))
    expected = on("numpy", op, packed, *arguments, **keywords)
    if exact:
        return assert_same_bits(result, expected)
    wide = {"float64", "int32"} & {packed.dtype.name, expected.dtype.name}
    peak = max(np.abs(packed.astype("f8")).max(), np.abs(expected.astype("f8")).max())
    rounding = 1e-14 if wide and expected.dtype != "f4" else 2e-6
    assert_within_rounding(result, expected, rounding * peak)


def random_sizes(rng, count, longest):
    return tuple(np.exp(rng.uniform(0, np.log(longest), count)).astype(int).tolist())


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("op", [cuops.resize, cuops.resize_grad])
def test_any_axes_of_any_view(op, dtype, kernels_run):
    rng = np.random.default_rng([DTYPES.index(dtype), op is cuops.resize])
    for _ in range(25):
        count = rng.integers(1, 4)
        longest = (0, 200, 60, 16)[count]
        shape = list(random_sizes(rng, count, longest))
        shape = [size + 1 for size in shape]
        axes = list(range(count))
        for size in [rng.choice(CHANNELS), *rng.integers(1, 4, rng.integers(3))]:
            place = rng.choice([len(shape), rng.integers(len(shape) + 1)])
            shape.insert(place, size)
            axes = [axis + (axis >= place) for axis in axes]
        keywords = {
            "axes": axes,
            "method": rng.choice(METHODS[1:]),
            "antialias": rng.random() < 0.8,
        }
        if op is cuops.resize and rng.random() < 0.3:
            keywords["dtype"] = DTYPES[rng.integers(len(DTYPES))]
        x, sizes = noise_view(rng, shape, dtype), random_sizes(rng, count, longest)
        assert_as_numpy(op, x, sizes, **keywords)
    assert kernels_run.count("gather") >= 40


@pytest.mark.parametrize(
    ("like", "dtype", "methods"),
    [
        ("pillow", "u1", "box linear hamming cubic lanczos3 mks2013 mks2021"),
        ("pillow-12", "u1", "linear cubic"),
        ("pillow", "u2", "linear cubic lanczos3"),
        ("pillow", "i4", "box cubic lanczos3"),
        ("torch", "u1", "linear cubic lanczos3"),
        ("opencv", "u1", "cubic lanczos4"),
    ],
)
def test_integer_conventions_byte_for_byte(like, dtype, methods, kernels_run):
    rng = np.random.default_rng(list((like + dtype).encode()))
    for method in methods.split() * 8:
        x = noise_view(rng, (*random_sizes(rng, 2, 150), rng.choice(CHANNELS[:-1])), dtype)
        keywords = {"like": like, "method": method, "axes": (0, 1)}
        if like == "torch":
            keywords["antialias"] = method == "lanczos3" or rng.random() < 0.6
        assert_as_numpy(cuops.resize, x, random_sizes(rng, 2, 150), exact=True, **keywords)
    assert kernels_run.count("gather") >= 12 * len(methods.split())


@pytest.mark.parametrize("channels", [1, 3, 16])
@pytest.mark.parametrize("seed", range(12))
def test_any_spans_keep_nan_from_zero_weights(seed, channels, kernels_run):
    """Spans in any order, with zeros anywhere. Small integers make every sum exact."""
    rng = np.random.default_rng(seed)
    x = rng.integers(-9, 9, (*random_sizes(rng, 2 + seed % 2, 40), channels)).astype("f4")
    x[rng.random(x.shape) < 0.01] = rng.choice([np.nan, np.inf])
    spans = []
    for size in x.shape[:-1]:
        starts = rng.integers(0, size, rng.integers(1, 50))
        starts = np.sort(starts) if rng.random() < 0.5 else starts
        weights = rng.integers(0, 3, (len(starts), rng.integers(1, 6)))
        weights[starts[:, None] + np.arange(weights.shape[1]) >= size] = 0
        spans.append(cuops.Spans(starts, weights, size))
    actual, expected = (
        on(b, cuops.gather_spans, x, spans, axes=range(len(spans))) for b in ("simd", "numpy")
    )
    np.testing.assert_array_equal(actual, expected)
    assert "gather" in kernels_run


@pytest.mark.parametrize("method", METHODS[1:])
@pytest.mark.parametrize(("size", "new_size"), [(45, 15), (15, 45), (49, 14), (14, 49), (31, 17)])
def test_compiled_weights_are_numpys(method, size, new_size, kernels_run):
    weights = on("simd", cuops.resize, np.eye(size, dtype="f4"), new_size, method=method, axes=0)
    expected = cuops.compute_spans(size, new_size, method=method).to_dense()
    assert_same_bits(weights, expected.astype("f4") + 0)
    assert kernels_run == ["spans", "gather"]


@pytest.mark.parametrize("dtype", ["f2", "f8"])
@pytest.mark.parametrize("grows", [False, True])
@pytest.mark.parametrize("channels", [1, 24])
def test_the_longest_spans_fit_the_scratch(dtype, grows, channels, kernels_run):
    longest = LONGEST_SPAN
    x = noise((longest + 3, longest + 3, channels), "u1")[:, :, ::-1]
    x = np.broadcast_to(x[:1].astype(dtype).repeat(4, axis=2)[..., ::4], x.shape)
    rows = np.zeros((longest + 4 if grows else 2, longest))
    rows[-2:] = 1 / longest
    spans = [cuops.Spans(np.arange(len(rows)) % 2 * 3, rows, longest + 3)]
    spans.append(cuops.Spans([3, 0], rows[-2:], longest + 3))
    result = on("simd", cuops.gather_spans, x, spans, axes=(0, 1))
    assert_within_rounding(result, on("numpy", cuops.gather_spans, x, spans, axes=(0, 1)), 1e-10)
    assert kernels_run == ["gather"]


@pytest.mark.parametrize(
    ("shape", "size"),
    [
        ((40, 9000, 3), (19, 7001)),
        ((9, 3000, 3), (31, 9001)),
        ((3000, 9, 2), (9000, 7)),
        ((21, 70, 700), (10, 33)),
        ((5, 420, 410, 1), (3, 200, 500)),
        ((100_000, 1), (33_333,)),
    ],
)
def test_results_of_many_tiles(shape, size, kernels_run):
    assert_as_numpy(cuops.resize, noise(shape), size, axes=range(len(size)), method="cubic")
    assert "gather" in kernels_run


def test_every_float16_converts_as_in_numpy(kernels_run):
    halves = np.arange(1 << 16, dtype="u2").view("f2")
    halves = halves[~np.isnan(halves) & (halves != 0)]
    same = [cuops.Spans(np.arange(len(halves)), np.ones((len(halves), 1)), len(halves))]
    assert_same_bits(on("simd", cuops.gather_spans, halves, same, dtype="f4"), halves.astype("f4"))
    for wide in ("f4", "f8"):
        ties = halves.astype(wide) / 2 + np.roll(np.nan_to_num(halves), 1).astype(wide) / 2
        for x in (ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf), ties * 1.0003):
            with np.errstate(over="ignore"):
                expected = x.astype("f2")
            result = on("simd", cuops.gather_spans, x, same, dtype="f2")
            np.testing.assert_array_equal(result, expected)
    assert set(kernels_run) == {"gather"}

"""`preprocess` against exact resampling, Pillow, and its steps taken one at a time."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import cuops
from cuops import preprocess, to_device, to_numpy
from cuops.core import cache, host
from cuops.resample.conventions.libraries import LIBRARIES
from tests.allocations import with_peak
from tests.contracts import layouts
from tests.kernels.numpy.tiles import tiles_of
from tests.pillow_reference import FILTERS, pillow_resize, ramps
from tests.resample import reference as exact
from tests.samples import BFLOAT16, DTYPES, NUMBERS, any_bits, assert_same_bits, noise, noise_images

SIZES = [(37, 50), (61, 23), (9, 9), (16, 20), (1, 7)]
MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
NORMALISE = {"rescale": 1 / 255, "mean": MEAN, "std": STD}


def photos(dtype="u1", channels=3, sizes=SIZES):
    return noise_images(sizes, dtype, channels)


def random_boxes(images, count, seed=0):
    """On eighths of a pixel, which every float holds."""
    rng = np.random.default_rng(seed)
    index = rng.integers(len(images), size=count)
    boxes = []
    for i in index:
        rows, columns = (np.sort(rng.choice(8 * n + 1, 2, False)) / 8 for n in images[i].shape[:2])
        boxes.append((columns[0], rows[0], columns[1], rows[1]))
    return np.array(boxes), index


def fitted(resize, sides, size, fit, shortest_edge=None, pad_value=0):
    """`resize(new size)`, cut or padded to `size`. `sides` are those of the image or the box."""
    sides = [Fraction(side) for side in sides]
    if fit == "stretch":
        return resize(size)
    if fit == "pad":
        ratio = min(m / n for m, n in zip(size, sides, strict=True))
        inner = resize(tuple(max(1, round(n * ratio)) for n in sides))
        canvas = np.empty((*size, inner.shape[2]), inner.dtype)
        canvas[:] = pad_value
        top, left = (np.subtract(size, inner.shape[:2])) // 2
        canvas[top : top + inner.shape[0], left : left + inner.shape[1]] = inner
        return canvas
    edge = shortest_edge or 1
    while min(np.subtract(new := [math.floor(edge * n / min(sides)) for n in sides], size)) < 0:
        edge += 1
    top, left = np.subtract(new, size) // 2
    return resize(tuple(new))[top : top + size[0], left : left + size[1]]


def exact_box(image, box, size, fit, method="linear", antialias=True):
    left, top, right, bottom = map(Fraction, box)
    starts, sides = (top, left), (bottom - top, right - left)

    def resize(new):
        matrices = [
            exact.matrix(n, m, method, antialias, m / side, -start * m / side)
            for n, m, start, side in zip(image.shape[:2], new, starts, sides, strict=True)
        ]
        return exact.apply(image, matrices, (0, 1))

    return fitted(resize, sides, size, fit)


def exact_batch(images, size, fit="stretch", **options):
    return np.stack([exact_box(x, (0, 0, *x.shape[1::-1]), size, fit, **options) for x in images])


every_fit = pytest.mark.parametrize("fit", ["stretch", "crop", "pad"])


@every_fit
@pytest.mark.parametrize("method", exact.METHODS)
def test_boxes_follow_the_definition(method, fit, backend):
    images = photos("f4")
    boxes, index = random_boxes(images, 4)
    result = preprocess(images, (7, 10), fit=fit, boxes=boxes, box_index=index, method=method)
    expected = [
        exact_box(images[i], box, (7, 10), fit, method) for box, i in zip(boxes, index, strict=True)
    ]
    exact.assert_rounded_from(result, np.stack(expected))


@given(
    st.lists(st.tuples(st.integers(1, 40), st.integers(1, 40)), min_size=1, max_size=3),
    st.tuples(st.integers(1, 24), st.integers(1, 24)),
    st.sampled_from(["stretch", "crop", "pad"]),
    st.sampled_from(exact.METHODS),
    st.booleans(),
    st.integers(1, 6),
    st.sampled_from(NUMBERS),
)
def test_any_batch_follows_the_definition(sizes, size, fit, method, antialias, channels, dtype):
    images, options = photos(dtype, channels, sizes), {"method": method, "antialias": antialias}
    result = preprocess(images, size, fit=fit, **options)
    assert result.dtype == dtype
    exact.assert_rounded_from(result, exact_batch(images, size, fit, **options))


@pytest.mark.parametrize("dtype", ["u1", "f2", BFLOAT16, "f8", "c8"], ids=str)
def test_the_dtype_is_kept(dtype, backend):
    images = photos(dtype)
    result = preprocess(images, (8, 11), fit="pad", channels_first=True)
    assert result.dtype == dtype
    exact.assert_rounded_from(result.transpose(0, 2, 3, 1), exact_batch(images, (8, 11), "pad"))


@every_fit
@pytest.mark.parametrize("method", FILTERS)
def test_boxes_equal_pillows(method, fit, backend):
    images, size = photos(), (12, 9)
    boxes, index = random_boxes(images, 8, seed=1)
    boxes[0], index[0] = (3, 5, 12, 17), 0  # Pillow only crops this one
    flip = np.arange(8) % 3 == 0
    options = {"fit": fit, "like": "pillow", "method": method, "pad_value": (7, 8, 9)}
    result = preprocess(images, size, boxes=boxes, box_index=index, flip=flip, **options)
    for got, box, i, mirror in zip(result, boxes, index, flip, strict=True):
        expected = fitted(
            lambda new, i=i, box=box: pillow_resize(images[i], new, method, tuple(box)),
            (box[2:] - box[:2])[::-1],
            size,
            fit,
            pad_value=(7, 8, 9),
        )
        assert_same_bits(got, expected[:, ::-1] if mirror else expected)


@pytest.mark.parametrize("dtype", ["u2", "i4"])
@pytest.mark.parametrize("method", ["box", "bicubic"])
def test_boxes_of_wide_integers_equal_pillows_at_ties(method, dtype, backend):
    x, boxes = ramps((70, 80, 3), dtype), [(0, 0, 72, 60), (5, 7, 77, 67), (3, 2, 11, 62)]
    options = {"boxes": boxes, "box_index": [0] * 3, "like": "pillow", "method": method}
    for got, box in zip(preprocess([x], (10, 12), **options), boxes, strict=True):
        assert_same_bits(got, pillow_resize(x, (10, 12), method, box))


@pytest.mark.parametrize("tile_bytes", [200_000, None], ids=["small", "usual"])
@pytest.mark.parametrize("dtype", ["u1", "u2", "i4"])
def test_photos_of_many_tiles_equal_pillows(dtype, tile_bytes, host_backend):
    images = [x >> 2 for x in photos(dtype, sizes=[(375, 500), (900, 301), (375, 500), (40, 90)])]
    with tiles_of(tile_bytes):
        results = preprocess(images, (224, 200), like="pillow")
    for got, x in zip(results, images, strict=True):
        assert_same_bits(got, pillow_resize(x, (224, 200), "bicubic"))


@pytest.mark.parametrize("channels_first", [False, True])
@pytest.mark.parametrize("size", [(224, 224), (500, 400)])
def test_photos_are_normalised_band_by_band(size, channels_first):
    images, flip = photos(sizes=[(375, 500), (900, 301), (500, 333), (30, 400)]), [0, 1, 0, 1]
    pixels = np.stack([pillow_resize(x, size, "bicubic") for x in images])
    pixels[1::2] = pixels[1::2, :, ::-1]
    options = {"like": "pillow", "flip": flip, "channels_first": channels_first, **NORMALISE}
    result = np.moveaxis(preprocess(images, size, **options), 1 if channels_first else 3, 3)
    np.testing.assert_allclose(result, (pixels / 255 - MEAN) / STD, rtol=0, atol=2e-6)


@every_fit
@pytest.mark.parametrize("like", LIBRARIES)
def test_a_library_gives_its_resize_and_then_the_same_steps(like, fit, backend):
    images, size = photos(sizes=SIZES[:3]), (12, 15)
    edge = 17 if fit == "crop" else None
    dtype = "f4" if like in ("tensorflow", "jax") else None
    result = preprocess(
        images, size, fit=fit, shortest_edge=edge, like=like, pad_value=114, **NORMALISE
    )
    for got, x in zip(result, images, strict=True):
        pixels = fitted(
            lambda new, x=x: cuops.resize(x, new, like=like, dtype=dtype),
            x.shape[:2],
            size,
            fit,
            edge,
            114,
        )
        expected = (pixels.astype("f8") / 255 - MEAN) / STD
        np.testing.assert_allclose(got, expected, rtol=0, atol=2e-6)


@pytest.mark.parametrize("dtype", [None, "f2", BFLOAT16, "f8", "i1", "c8"], ids=str)
def test_every_byte_is_normalised_and_cast(dtype, backend):
    x = np.arange(256, dtype="u1").repeat(3).reshape(1, 16, 16, 3)
    result = preprocess(x, (16, 16), like="pillow", dtype=dtype, channels_first=True, **NORMALISE)
    assert result.dtype == (dtype or "f4")
    expected = ((x / 255 - MEAN) / STD).astype("c16" if dtype == "c8" else "f8")
    exact.assert_rounded_from(result.transpose(0, 2, 3, 1), expected)


def test_an_integer_result_saturates(backend):
    x = np.array([0, 100, 200], "u1").reshape(1, 1, 3, 1)
    result = preprocess(x, (1, 5), fit="pad", pad_value=300, rescale=2, mean=130, dtype="i1")
    assert result.ravel().tolist() == [127, -128, 70, 127, 127]


def test_the_mean_of_complex_images_is_real(backend):
    x = noise((2, 3, 4, 1), "c8")
    exact.assert_rounded_from(preprocess(x, (3, 4), mean=0.5, std=2), (x - 0.5) / 2)


@pytest.mark.parametrize("channels_first", [False, True])
@pytest.mark.parametrize("like", LIBRARIES)
def test_complex_images_give_their_resize(like, channels_first, backend):
    x = noise((2, 9, 8, 3), "c8").round()  # steps, which a cubic overshoots
    x.imag *= 0.25
    options = {"like": like, "method": None if like == "tflite" else "cubic"}
    result = to_numpy(
        preprocess(layouts.transposed(x), (14, 13), channels_first=channels_first, **options)
    )
    result = np.moveaxis(result, 1, 3) if channels_first else result
    np.testing.assert_allclose(result, cuops.resize(x, (14, 13), **options), rtol=0, atol=1e-6)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_nearest_keeps_every_bit(dtype):
    x = any_bits((2, 5, 6, 3), dtype)
    result = preprocess(x, (10, 12), method="nearest", flip=True)
    assert_same_bits(result, x.repeat(2, 1).repeat(2, 2)[:, :, ::-1])


def test_bool_is_interpolated_as_zeros_and_ones(backend):
    masks = photos(bool, 1)
    exact.assert_rounded_from(preprocess(masks, (6, 7), dtype="f4"), exact_batch(masks, (6, 7)))


@pytest.mark.parametrize("dtype", ["f4", BFLOAT16], ids=str)
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_nan_and_infinity_reach_only_the_outputs_that_weigh_them(bad, dtype, backend):
    x = noise((1, 30, 40, 3), dtype)
    x[0, 11, 17, 1] = bad
    reached = np.zeros((1, 13, 17, 3), bool)
    reached[0, :, :, 1] = np.outer(exact.matrix(30, 13)[:, 11], exact.matrix(40, 17)[:, 17]) != 0
    result = preprocess(x, (13, 17)).astype("f4")
    np.testing.assert_array_equal(~np.isfinite(result), reached)
    np.testing.assert_array_equal(result[reached], bad)


def test_a_letterbox_rounds_ties_to_even_and_flips_with_its_padding(backend):
    images = [np.ones((8, 5, 1), "u1"), np.ones((8, 3, 1), "u1"), np.ones((80, 1, 1), "u1")]
    rows = preprocess(images, (4, 5), fit="pad", flip=[False, True, False])[:, 0, :, 0]
    assert rows.tolist() == [[0, 1, 1, 0, 0], [0, 0, 1, 1, 0], [0, 0, 1, 0, 0]]


@pytest.mark.parametrize("fit", ["crop", "pad"])
def test_a_square_box_with_fractions_fills_a_square(fit):
    starts = np.random.default_rng(0).random(50)
    boxes = np.stack([starts, starts, starts + 7.3, starts + 7.3], axis=1)
    options = {"boxes": boxes, "box_index": 0}
    edge = 11 if fit == "crop" else None
    expected = preprocess(photos(), (11, 11), **options)
    for shortest_edge in (None, edge):
        result = preprocess(photos(), (11, 11), fit=fit, shortest_edge=shortest_edge, **options)
        assert_same_bits(result, expected)


@pytest.mark.parametrize("like", [None, "pillow"])
@pytest.mark.parametrize("method", ["nearest", "lanczos3"])
def test_a_crop_plans_only_what_it_keeps(method, like, backend):
    x = np.zeros((4, 500, 1), "f8")
    x[:, 240:260] = 1
    options = {"fit": "crop", "boxes": [(0, 1, 500, 1.001)], "method": method, "like": like}
    preprocess([x], (4, 4), **options)  # compiles
    result, peak = with_peak(preprocess, [x], (32, 32), **options)  # of 16 million columns
    np.testing.assert_allclose(result, np.ones((1, 32, 32, 1)))
    assert peak < 16e6


def test_pillows_nearest_rounds_all_the_way_to_a_crop():
    x = noise((1, 300_001, 1), "u1")
    whole = pillow_resize(x, (7, 2_100_007), "nearest")
    result = preprocess([x], (7, 999), fit="crop", like="pillow", method="nearest")
    assert_same_bits(result[0], whole[:, 1_049_504:1_050_503])


def test_each_axis_may_have_its_own_method(backend):
    x, method = noise((2, 20, 30, 3)), ("nearest", "cubic")
    matrices = exact.matrix(20, 7, "nearest"), exact.matrix(30, 11, "cubic")
    exact.assert_rounded_from(
        preprocess(x, (7, 11), method=method), exact.apply(x, matrices, (1, 2))
    )


def test_a_list_may_mix_layouts(backend):
    images = photos("f4", sizes=SIZES[:4])
    views = [layouts.sliced, layouts.transposed, layouts.flipped, layouts.unaligned]
    arrays = [view(x) for view, x in zip(views, images, strict=True)]
    result = preprocess(arrays, (8, 11))
    assert type(result) is type(to_device(images[0]))
    assert_same_bits(to_numpy(result), preprocess([to_numpy(x).copy() for x in arrays], (8, 11)))


@pytest.mark.parametrize("channels", [1, 3])
def test_pillow_images_may_stand_beside_arrays(channels, backend):
    images = photos(channels=channels, sizes=SIZES[:3])
    mixed = (*[Image.fromarray(x.squeeze()) for x in images[:2]], images[2])
    assert_same_bits(preprocess(mixed, (8, 11)), preprocess(images, (8, 11)))


@pytest.mark.parametrize("kind", [np.ndarray.tolist, to_device])
def test_boxes_indices_and_flips_may_be_lists_or_device_arrays(kind, backend):
    images = photos()
    tables = dict(zip(("boxes", "box_index"), random_boxes(images, 4), strict=True))
    tables["flip"] = np.array([1, 0, 0, 1])
    result = preprocess(images, (8, 11), **{name: kind(x) for name, x in tables.items()})
    assert_same_bits(result, preprocess(images, (8, 11), **tables))


@every_fit
def test_no_boxes_no_images_and_no_channels_give_empty_results(fit, backend):
    assert preprocess(photos(), (4, 5), fit=fit, boxes=[], box_index=[], flip=[]).shape == (
        0,
        4,
        5,
        3,
    )
    assert preprocess(np.ones((0, 6, 8, 3)), (4, 5), fit=fit).shape == (0, 4, 5, 3)
    assert preprocess(photos(channels=0), (4, 5), fit=fit).shape == (5, 4, 5, 0)


@pytest.mark.parametrize("method", ["nearest", "cubic"])
def test_random_boxes_leave_the_program_cache_alone(method, backend):
    images = photos()

    def call(seed):
        boxes, index = random_boxes(images, 6, seed)
        preprocess(images, (8, 11), boxes=boxes, box_index=index, method=method)
        return set(cache.CACHE._entries)

    assert call(0) == call(1)


def peak_beyond_result(images, size, **options):
    result, peak = with_peak(preprocess, images, size, **options)
    return peak - result.nbytes


@pytest.mark.parametrize("size", [(300, 400), (1080, 1500), (3000, 4000)])
def test_peak_memory_on_many_cores(size, monkeypatch, host_backend):
    monkeypatch.setattr(host, "thread_count", lambda: 64)
    x = np.ones((*size, 3), "u1")
    peak = peak_beyond_result([x] * 4, (224, 224), like="pillow", **NORMALISE)
    assert peak <= 16_000_000 + 4 * x.nbytes // 4


@pytest.mark.parametrize(("source", "size"), [((1, 3001), (1, 70000)), ((53700, 2), (40000, 3))])
def test_peak_memory_of_a_long_side(source, size, host_backend):
    assert peak_beyond_result([np.ones((*source, 1), "f4")], size) <= 16_000_000

"""`pad_mode` and `padding="cover"`, against numpy.pad and plain loops."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cuops
from cuops.core.windows import padded_axis, slide
from tests.kernels.numpy.tiles import numpy_in_tiles_of
from tests.patches.reference import call_of, calls
from tests.samples import DTYPES, any_bits, assert_same_bits, noise

MODES = ("edge", "reflect", "symmetric")
ANY_MODE = st.sampled_from(MODES)


def by_loop(x, call, mode):
    """Pad, then slice out each patch."""
    widths = dict(zip(call.axes, call.padding, strict=True))
    padded = np.pad(x, [widths.get(axis, (0, 0)) for axis in range(x.ndim)], mode)
    cut, count = call.axes[-1] + 1, len(call.axes)
    padded = np.moveaxis(padded, call.axes, range(count))
    cuts = [
        [slice(at, at + (p - 1) * d + 1, d) for at in range(0, n - (p - 1) * d, s)]
        for n, p, s, d in zip(padded.shape, call.patch, call.stride, call.dilation, strict=False)
    ]
    patches = np.array([padded[where] for where in itertools.product(*cuts)], x.dtype)
    patches = patches.reshape(*map(len, cuts), *call.patch, *padded.shape[count:])
    return np.moveaxis(patches, range(2 * count), [*call.axes, *range(cut, cut + count)])


def check(call, dtype, mode):
    x = any_bits(call.shape, dtype)
    patches = cuops.extract_patches(x, call.patch, pad_mode=mode, **call.options)
    assert_same_bits(patches, by_loop(x, call, mode))


def covering(call):
    """The call with its end padded until a window reaches it."""
    padding = []
    for size, taps, stride, dilation in zip(call.size, *call[2:5], strict=True):
        end = (taps - 1) * dilation + 1
        while end < size:
            end += stride
        padding.append((0, end - size))
    return call._replace(padding=tuple(padding))


@settings(max_examples=150)
@given(calls(), st.sampled_from(DTYPES), ANY_MODE)
def test_any_window_keeps_every_bit(backend, call, dtype, mode):
    check(call, dtype, mode)


@pytest.mark.parametrize("mode", MODES)
def test_padding_longer_than_the_axis(backend, mode):
    for size, before, after in itertools.product((1, 2, 3, 4), (0, 2, 3, 4, 13), (0, 3, 4, 18)):
        check(call_of((size,), (0,), 2, padding=[(before, after)]), "f4", mode)
    check(call_of((2, 1, 3, 2, 3), (1, 2, 3), 5, 2, padding=11), "u1", mode)


@settings(max_examples=80)
@given(
    st.sampled_from([2, 4, 8, 16]),
    st.tuples(*[st.integers(1, 4)] * 5),
    st.sampled_from([1, 2, 3, 6]),
    st.sampled_from(["u1", "f2", "f4", "f8"]),
    ANY_MODE,
)
def test_words_that_cross_pixels_mirror_whole_pixels(backend, width, counts, channels, dtype, mode):
    size, taps, stride, before, after = (width * count for count in counts)
    padding = [1, (before, after)]
    check(call_of((3, size, channels), (0, 1), (2, taps), (1, stride), 1, padding), dtype, mode)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("call", "dtype"),
    [
        (call_of((1, 20, 1100, 3), (1, 2), 3, padding=2), "u1"),
        (call_of((3, 3, 35001), (0, 1), 2, padding=1), "f8"),
        (call_of((21, 22, 24), (0, 1, 2), 16, 8, padding=8), "f4"),
    ],
)
def test_arrays_of_many_bands_and_tiles(backend, call, dtype, mode):
    check(call, dtype, mode)


@pytest.mark.parametrize(
    ("mode", "expected"), [("edge", [0, 0, 6]), ("reflect", [4, 0, 4]), ("symmetric", [3, 0, 4])]
)
def test_huge_padding_is_never_built(backend, mode, expected):
    far = 12 * 14 * 6_000_000 + 4  # 4 past a multiple of the periods of both mirrors
    x = np.arange(7, dtype="u1")
    patches = cuops.extract_patches(x, 1, stride=far, padding=far, pad_mode=mode)
    assert patches.ravel().tolist() == expected


@settings(max_examples=150)
@given(calls(), ANY_MODE, st.sampled_from([40, 200, 900]))
def test_tiles_of_a_strided_input_hold_what_they_mirror(call, mode, tile_bytes):
    x = noise(call.shape)
    strided = np.repeat(x, 2, -1).astype(">f4")[..., ::2]
    with numpy_in_tiles_of(max(tile_bytes, x.nbytes // 2)):
        patches = cuops.extract_patches(strided, call.patch, pad_mode=mode, **call.options)
    assert_same_bits(patches, by_loop(x, call, mode))


@given(st.tuples(*[st.integers(1, 5)] * 4), st.tuples(*[st.integers(0, 12)] * 2), ANY_MODE)
def test_the_table_of_a_padded_axis(numbers, padding, mode):
    size, taps, stride, dilation = numbers
    window = slide(*numbers, padding)
    table, over_table = padded_axis(window, mode)
    assert table.tolist() == np.pad(np.arange(size), padding, mode)[: len(table)].tolist()
    assert over_table == slide(len(table), taps, stride, dilation, (0, 0))
    assert over_table.grid == window.grid


@pytest.mark.parametrize("mode", MODES)
def test_an_empty_axis_has_nothing_to_repeat(backend, mode):
    x, out = np.empty((3, 0), "f4"), np.full((4, 1, 2, 2), 7, "f4")
    with pytest.raises(ValueError, match=r"pad_mode .* empty axis.* axis 1 of shape \(3, 0\)"):
        cuops.extract_patches(x, 2, padding=1, pad_mode=mode, out=out)
    assert (out == 7).all()
    assert cuops.extract_patches(x, 2, padding=(1, 0), pad_mode=mode).shape == (4, 0, 2, 2)
    assert cuops.extract_patches(x, 2, padding=1, pad_mode=mode, axes=0).shape == (4, 2, 0)


@pytest.mark.parametrize(("mode", "error"), [("wrap", ValueError), (None, TypeError)])
def test_an_unknown_mode_is_refused(mode, error):
    with pytest.raises(error, match="pad_mode must be one of 'constant', 'edge'"):
        cuops.extract_patches(noise(4), 2, pad_mode=mode)


@given(calls(), st.sampled_from(("constant", *MODES)))
def test_cover_pads_the_end_until_a_patch_reaches_it(backend, call, mode):
    x, explicit = noise(call.shape), covering(call)
    options = {**call.options, "padding": "cover"}
    patches = cuops.extract_patches(x, call.patch, pad_mode=mode, **options)
    assert_same_bits(patches, by_loop(x, explicit, mode))
    image = cuops.fold_patches(patches, call.size, **options)
    assert_same_bits(image, cuops.fold_patches(patches, call.size, **explicit.options))


@given(calls())
def test_pooling_under_cover_keeps_the_remainder(backend, call):
    count = len(call.axes)
    call = call._replace(stride=tuple(map(min, call.stride, call.patch)), dilation=(1,) * count)
    x, explicit = np.abs(noise(call.shape)) + 1, covering(call)
    options = {**call.options, "padding": "cover"}
    values, indices = cuops.max_pool_with_argmax(x, call.patch, index="flat", **options)
    taps = tuple(range(call.axes[-1] + 1, call.axes[-1] + 1 + count))
    assert_same_bits(values, by_loop(x, explicit, "constant").max(taps))
    expected = np.zeros_like(x)
    expected.put(indices, values)
    image = cuops.max_unpool(values, indices, call.patch, size=call.size, index="flat", **options)
    assert_same_bits(image, expected)


def test_pooling_refuses_a_last_window_past_the_end():
    with pytest.raises(ValueError, match="padding must leave an element of x in every window"):
        cuops.max_pool_with_argmax(noise(6), 2, stride=3, padding="cover")


@pytest.mark.parametrize(
    ("size", "message"),
    [(None, "size is needed under padding='cover'"), (7, "size must pool to the 3 .*'cover'")],
)
def test_unpooling_under_cover_needs_the_size_that_was_pooled(size, message):
    with pytest.raises(ValueError, match=message):
        cuops.max_unpool(noise(3), np.zeros(3, "i4"), 2, padding="cover", size=size)


@pytest.mark.parametrize(("padding", "repeats"), [("cover", 0), (32, 1)])
def test_tiles_of_a_volume_move_in_wide_words_in_one_launch(emulator, padding, repeats):
    import cupy

    from tests.emulator.nvrtc import compile_kernel

    emulator.blocks = lambda total: range(1)
    x = cupy.ndarray((256,) * 3, "f4")
    cuops.extract_patches(x, (64,) * 3, stride=32, padding=padding, pad_mode="reflect")
    (launch,) = emulator.launches
    assert launch.name == f"extract_words<16, u32, {repeats}>"
    opcodes = compile_kernel(launch.code, launch.name, 90, launch.options).opcodes()
    assert sum(n for opcode, n in opcodes.items() if opcode.startswith("LDG.E.128")) >= 4
    assert all(".128" in opcode for opcode in opcodes if opcode.startswith("STG"))

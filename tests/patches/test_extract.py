"""Extracting patches, against their definition."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cuops
from cuops.core.dispatch import run
from cuops.core.windows import Window
from cuops.patches.plan import ExtractPatches, FoldPatches
from tests.patches.reference import call_of, calls, extracted
from tests.samples import BFLOAT16, DTYPES, any_bits, assert_same_bits, noise


def check(call, dtype, pad_value=0):
    x = any_bits(call.shape, dtype)
    patches = cuops.extract_patches(x, call.patch, pad_value=pad_value, **call.options)
    assert_same_bits(patches, extracted(x, call, pad_value))


@settings(max_examples=150)
@given(calls(), st.sampled_from(DTYPES), st.integers(0, 1))
def test_any_window_keeps_every_bit(backend, call, dtype, pad_value):
    check(call, dtype, pad_value)


@pytest.mark.parametrize(
    ("call", "dtype"),
    [
        (call_of((1, 40, 1100, 3), (1, 2), 3, padding=1), "u1"),
        (call_of((2, 150, 130, 3), (1, 2), 3, padding=1), "f4"),
        (call_of((3, 50, 14, 14), (2, 3), 3, padding=1), "f2"),
        (call_of((2, 112, 112, 3), (1, 2), 14, 14), "u1"),
        (call_of((1, 200, 210), (1, 2), 101, 33, padding=9), "u1"),
        (call_of((90001,), (0,), 7, 2, padding=5), "f8"),
        (call_of((3, 3, 70001), (0, 1), 2, padding=1), "f8"),
    ],
)
def test_arrays_of_many_bands_and_tiles(backend, call, dtype):
    check(call, dtype, 7)


@pytest.mark.parametrize(
    "call",
    [
        call_of((5, 3), (0,), 3, 1, 2**29, 2**29),
        call_of((5, 3), (0,), 2, 2**29, 1, 2**29),
        call_of((5, 3), (0,), 2, 2**31 - 1),
        call_of((5, 3), (0,), 1, 1, 2**31 - 1),
        call_of((5, 5, 3), (0, 1), 2, 2**29, 1, 2**29),
    ],
)
def test_huge_steps_build_no_padding(backend, call):
    check(call, "u1", 9)


def test_same_padding_with_dilation(backend):
    patches = cuops.extract_patches(
        np.arange(1, 7, dtype="f4"), 3, stride=2, dilation=2, padding="SAME"
    )
    assert patches.tolist() == [[0, 2, 4], [2, 4, 6], [4, 6, 0]]


@pytest.mark.parametrize(
    ("shape", "axes", "expected"),
    [
        ((6, 8), None, (5, 6, 2, 3)),
        ((2, 6, 8, 3), None, (2, 5, 6, 2, 3, 3)),
        ((2, 7, 6, 8), (-2, -1), (2, 7, 5, 6, 2, 3)),
        ((0, 4, 4, 2), None, (0, 3, 2, 2, 3, 2)),
        ((2, 4, 4, 0), None, (2, 3, 2, 2, 3, 0)),
        ((4, 2), None, (3, 0, 2, 3)),
    ],
)
def test_layout_of_the_result(backend, shape, axes, expected):
    assert cuops.extract_patches(noise(shape), (2, 3), axes=axes).shape == expected


def test_an_empty_axis_gives_patches_of_padding(backend):
    patches = cuops.extract_patches(np.empty(0, "f4"), 2, padding=2, pad_value=5)
    assert patches.tolist() == [[5, 5]] * 3


def test_permuting_axes_with_their_arguments_changes_nothing(backend):
    x = noise((6, 2, 9))
    expected = cuops.extract_patches(x, (2, 3), stride=(1, 2), padding=(0, 1), axes=(0, 2))
    patches = cuops.extract_patches(x, (3, 2), stride=(2, 1), padding=(1, 0), axes=(2, 0))
    assert_same_bits(patches, expected)
    image = cuops.fold_patches(patches, (6, 9), stride=(1, 2), padding=(0, 1), axes=(0, 2))
    permuted = cuops.fold_patches(patches, (9, 6), stride=(2, 1), padding=(1, 0), axes=(2, 0))
    assert_same_bits(permuted, image)


@pytest.mark.parametrize(
    "view", [lambda x: x[::-1, ::2], lambda x: x.transpose(1, 0, 2), lambda x: x[1:]]
)
def test_views_in_and_out(backend, view):
    x = noise((7, 9, 3), "u1")
    expected = extracted(view(x), call_of(view(x).shape, (0, 1), 3, padding=1))
    out = cuops.to_device(np.zeros((*expected.shape, 2), "u1"))[..., 1]
    assert cuops.extract_patches(view(cuops.to_device(x)), 3, padding=1, out=out) is out
    assert_same_bits(cuops.to_numpy(out), expected)


def test_big_endian_read_only_input(backend):
    x = noise((5, 6))
    swapped = np.broadcast_to(x.astype(">f4"), x.shape)
    patches = cuops.extract_patches(swapped, 2, padding=1, pad_value=1.5)
    assert_same_bits(patches, extracted(x, call_of(x.shape, (0, 1), 2, padding=1), 1.5))


def test_a_request_may_start_inside_and_run_past_the_end(backend):
    windows = (Window(size=8, taps=3, stride=2, dilation=1, before=-3, grid=4),)
    patches = run(ExtractPatches((0,), windows, "float32"), np.arange(1, 9, dtype="f4"))
    assert patches.tolist() == [[4, 5, 6], [6, 7, 8], [8, 0, 0], [0, 0, 0]]
    assert run(FoldPatches((0,), windows, "float32"), patches).tolist() == [
        0,
        0,
        0,
        4,
        5,
        12,
        7,
        16,
    ]


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        ("u8", 2**64 - 1),
        ("i8", np.int64(2**53 + 1)),
        ("u1", 255.0),
        ("?", True),
        ("f2", 0.1),
        ("f4", -0.0),
        ("f4", np.nan),
        (BFLOAT16, -np.inf),
        ("c16", 1 - 2j),
    ],
)
def test_pad_value_is_held(backend, dtype, value):
    check(call_of((4,), (0,), 3, padding=2), dtype, value)


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        ("u1", -1),
        ("u1", 256),
        ("i4", 0.5),
        ("i4", np.nan),
        ("i4", np.inf),
        ("i8", 2.0**63),
        ("?", 2),
        ("f2", 1e5),
        (BFLOAT16, 1e39),
        ("f8", 10**400),
        ("f4", 1j),
        ("c8", 1e39j),
    ],
)
def test_pad_value_that_the_dtype_cannot_hold_is_refused(dtype, value):
    with pytest.raises(ValueError, match=f"pad_value .* {np.dtype(dtype).name} can hold"):
        cuops.extract_patches(np.zeros(4, dtype), 3, padding=1, pad_value=value)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"patch": 0}, ValueError, "patch must be at least 1"),
        ({"patch": 2.0}, TypeError, "patch takes integers"),
        ({"patch": (2, 2), "stride": (1, 1, 1)}, ValueError, "stride must have one value"),
        ({"dilation": 0}, ValueError, "dilation must be at least 1"),
        ({"padding": "full"}, ValueError, "padding must be one of"),
        ({"padding": -1}, ValueError, "padding must be at least 0"),
        ({"pad_value": "0"}, TypeError, "pad_value must be one number"),
        ({"pad_value": [0, 1]}, TypeError, "pad_value must be one number"),
        ({"axes": (0, 0)}, ValueError, "axes must name distinct"),
        ({"patch": 3}, ValueError, "out must have the result's shape"),
    ],
)
def test_bad_arguments_leave_out_untouched(backend, options, error, message):
    out = np.full((3, 3, 2, 2), 7, "f4")
    with pytest.raises(error, match=message):
        cuops.extract_patches(noise((4, 4)), **{"patch": 2, **options}, out=out)
    assert (out == 7).all()

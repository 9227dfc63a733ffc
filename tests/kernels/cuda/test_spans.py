"""The kernels for short and long spans: who takes a call, its bits, and how far a NaN reaches."""

import functools

import numpy as np
import pytest

import cuops
from tests.emulator import emulated_gpu, host_view
from tests.kernels.cuda import cases_spans
from tests.kernels.cuda.cases import Case, check
from tests.samples import assert_same_bits, noise

_TORCH = {"like": "torch", "method": "bilinear", "axes": (1, 2)}

#: For each kernel, a call with zero weights inside its windows, and the shape of its input.
CALLS = {
    "resize_linear": (
        functools.partial(cuops.resize, size=(33, 33), align_corners=True, **_TORCH),
        (2, 17, 17),
    ),
    "resize_maps": (
        functools.partial(cuops.resize, size=(9, 9), align_corners=True, **_TORCH),
        (2, 17, 21),
    ),
    "resize_splines": (
        functools.partial(cuops.resize, size=(199, 159), like="scipy", axes=(1, 2)),
        (2, 100, 80),
    ),
}


def kernels_of(device):
    return [launch.name.partition("<")[0] for launch in device.launches]


@pytest.mark.parametrize(
    ("kernel", "cases"),
    list(zip(CALLS, (cases_spans.LINEAR, cases_spans.MAPS, cases_spans.SPLINES), strict=True)),
    ids=list(CALLS),
)
def test_emulated_cases_take_their_kernel(needs_emulator, kernel, cases):
    with emulated_gpu(execute=False) as device, cuops.use_backend("cuda"):
        for case in cases:
            case.call()
    assert kernels_of(device) == [kernel] * len(cases)


@pytest.mark.parametrize("kernel", CALLS)
def test_nothing_passes_through_a_zero_weight(cuda_backend, kernel):
    call, shape = CALLS[kernel]
    x = noise(shape)
    x[0, 1, 1], x[0, 2, 3], x[0, -2, -2] = np.nan, np.nan, np.inf
    x[1, 0, 0], x[1, -1, 6], x[1, 4, 7] = -np.inf, np.inf, np.inf
    with cuops.use_backend("numpy"):
        expected = call(x)
    assert all(test(expected).any() for test in (np.isnan, np.isinf, np.isfinite))
    np.testing.assert_allclose(call(x), expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize("kernel", CALLS)
def test_the_largest_float_stays_finite(cuda_backend, kernel):
    call, shape = CALLS[kernel]
    least = np.finfo("f4").min
    np.testing.assert_allclose(call(np.full(shape, least)), least, rtol=1e-6)


@pytest.mark.parametrize(
    ("planner", "case"),
    [("enlarge_linear", cases_spans.LINEAR[i]) for i in (0, 3, 5, 8)]
    + [("shrink_maps", cases_spans.MAPS[4])],
    ids=lambda value: getattr(value, "name", value),
)
def test_emulated_bits_are_the_general_kernels(needs_emulator, monkeypatch, planner, case):
    def run():
        with emulated_gpu() as device, cuops.use_backend("cuda"):
            return cuops.to_numpy(case.call()), kernels_of(device)

    special, special_kernels = run()
    monkeypatch.setattr(f"cuops.kernels.cuda.gather.{planner}", lambda images: None)
    general, general_kernels = run()
    assert special_kernels != general_kernels
    assert_same_bits(special, general)


@pytest.mark.parametrize("weights", [[0, 0.75], [0.75, 0]])
def test_a_zero_weight_breaks_no_tie(cuda_backend, weights):
    x = noise((3, 4, 40)) * 255
    rows = cuops.Spans([0, 0, 1, 2, 2], [[1, 0]] * 5, 4)
    columns = cuops.Spans(np.arange(39), [weights] * 39, 40)
    read = x[:, rows.starts[:, None], columns.starts + np.argmax(weights)]
    assert_same_bits(cuops.gather_spans(x, [rows, columns], axes=(1, 2)), read * np.float32(0.75))


@pytest.mark.parametrize(
    ("dtype", "starts", "weights"),
    [
        ("u1", [0, 0, 1, 2, 2], [[1.5, -0.5]] * 5),  # sums below 0
        ("u1", [0, 0, 1, 2, 2], [[0.75, 0.75]] * 5),  # and above 255
        ("f4", [2, 2, 1, 0, 0], [[0.25, 0.75]] * 5),  # flipped
        ("f4", [0, 0, 1, 2, 2], [[0, 0], *[[0.25, 0.75]] * 4]),  # an output without weights
        ("f4", [0, 0, 0, 2, 2], [[0.25, 0.75]] * 5),  # a row that no span starts at
    ],
)
def test_any_spans_of_two_taps(cuda_backend, dtype, starts, weights):
    x, spans = noise((3, 4, 4), dtype), cuops.Spans(starts, weights, 4)
    if dtype == "f4":
        x[0, 0, 0] = np.inf
    call = functools.partial(cuops.gather_spans, x, [spans, spans], axes=(1, 2))
    check(Case("", call, 0 if dtype == "u1" else 1e-6))


@pytest.mark.parametrize("kernel", CALLS)
def test_emulated_last_image_past_32_bits(needs_emulator, kernel):
    import cupy

    call, (_, *sides) = CALLS[kernel]
    image = noise((1, *sides))
    expected = call(image)
    batch = 2**31 // min(image.size, expected.size) + 2

    with emulated_gpu(blocks=lambda total: range(total - 16, total)) as device:
        x = cupy.ndarray((batch, *sides), "f4")
        host_view(x)[-1:] = image
        actual = host_view(call(x))[-1:].copy()
    assert kernels_of(device) == [kernel]
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-6)

"""The kernel that streams rows: its subnormal bytes, its stores by sector, and its schedule."""

import numpy as np
import pytest

import cuops
from tests.emulator import emulated_gpu
from tests.kernels.cuda.cases import offset_on_device
from tests.samples import assert_same_bits, noise


@pytest.mark.parametrize("size", [(20, 60), (9, 17)])
def test_bytes_give_the_sums_of_their_floats(cuda_backend, size):
    x = noise((40, 120, 3), "u1")
    sums = [cuops.resize(y, size, method="cubic", dtype="f4") for y in (x, x.astype("f4"))]
    assert_same_bits(*sums)
    rounded = np.rint(sums[1]).clip(0, 255).astype("u1")
    assert_same_bits(cuops.resize(x, size, method="cubic"), rounded)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("power", [-110, -60, 7, 9, 105])
def test_bytes_under_weights_of_any_size(cuda_backend, axis, power):
    x = noise((16, 24, 3), "u1")
    gains = [1.0, 1.0]
    gains[axis] = 2.0**power
    spans = [
        cuops.Spans(np.arange(n - 3), np.full((n - 3, 4), gain / 4), n)
        for n, gain in zip(x.shape, gains, strict=False)
    ]
    windows = np.lib.stride_tricks.sliding_window_view(x, (4, 4), axis=(0, 1))
    expected = (windows.mean(axis=(3, 4)) * 2.0**power).astype("f4")
    assert_same_bits(cuops.gather_spans(x, spans, axes=(0, 1), dtype="f4"), expected)


@pytest.mark.parametrize("skip", [0, 1, 4, 16, 31])
@pytest.mark.parametrize("width", [1, 11, 32, 203, 700])
def test_rows_of_bytes_start_and_end_anywhere_in_a_sector(cuda_backend, width, skip):
    x = noise((22, 400, 3), "u1")[:, : min(8 * width, 400)]
    sums = cuops.resize(x, (11, width), method="cubic", dtype="f4")
    out = offset_on_device(np.zeros(sums.shape, "u1"), skip)
    cuops.resize(cuops.to_device(x), (11, width), method="cubic", out=out)
    assert_same_bits(cuops.to_numpy(out), np.rint(sums).clip(0, 255).astype("u1"))


@pytest.mark.parametrize("seed", range(8))
def test_emulated_spans_with_gaps_ties_and_empty_outputs(emulator, seed):
    rng = np.random.default_rng(seed)
    x = noise((130, 48, 3), "u1")
    weights = rng.integers(0, 3, (43, 3)) / 8
    weights[rng.integers(0, 43, 8)] = weights[8 * (seed % 6) :][:9] = 0
    rows = cuops.Spans(rng.integers(0, 4, 43).cumsum(), weights, 130)
    columns = cuops.Spans(np.arange(46)[:: (-1) ** seed], rng.integers(0, 3, (46, 3)) / 4, 48)
    exact = np.einsum("oi,pj,ijc->opc", rows.to_dense(), columns.to_dense(), x, optimize=True)
    result = cuops.gather_spans(cuops.to_device(x), (rows, columns), axes=(0, 1), dtype="u1")
    assert_same_bits(cuops.to_numpy(result), np.rint(exact).clip(0, 255).astype("u1"))
    assert [launch.name.partition("<")[0] for launch in emulator.launches] == ["resize_shrink"]


def test_emulated_known_sides_plan_nothing_again(emulator, monkeypatch):
    from cuops.kernels.cuda.fused import shrink
    from cuops.resample.conventions import own

    x = noise((40, 120, 3), "u1")
    with cuops.use_backend("cuda"):
        for shape in (40, 100), (30, 120):
            cuops.resize(x[: shape[0], : shape[1]], (20, 60), method="cubic")
        for module, name in (own, "_sampled_spans"), (shrink, "_ranked"), (shrink, "_tiles"):
            monkeypatch.delattr(module, name)
        result = cuops.resize(x, (20, 60), method="cubic")
    monkeypatch.undo()
    with cuops.use_backend("numpy"):
        expected = cuops.resize(x, (20, 60), method="cubic")
    np.testing.assert_allclose(result.astype(int), expected, atol=1)


@pytest.mark.parametrize(("width", "method"), [(120, "cubic"), (101, "linear")])
def test_emulated_machine_code_keeps_subnormal_bytes(needs_emulator, width, method):
    x, size = noise((24, width, 3), "u1"), (12, width // 2)
    with emulated_gpu(machine_code=True), cuops.use_backend("cuda"):
        result = cuops.resize(x, size, method=method)
    with cuops.use_backend("numpy"):
        sums = cuops.resize(x, size, method=method, dtype="f8")
    assert np.abs(result - sums.clip(0, 255)).max() < 0.501

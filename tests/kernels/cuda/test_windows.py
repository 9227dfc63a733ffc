"""Votes, extremes and means on CUDA: boxes, views, every dtype, many axes, and close ties."""

import functools
import math

import numpy as np
import pytest

import cuops
from cuops import downsample, resize
from cuops.core.backends import Layout, named
from cuops.core.plans import prepare
from cuops.resample.reductions import Vote
from tests.emulator import emulated_gpu, host_view
from tests.kernels.cuda.cases import Case, check
from tests.resample.reductions import few_labels, holes
from tests.samples import BFLOAT16, any_bits, assert_same_bits, noise

#: Each takes an array of (2, 24, 30, 4), and has its tolerance on bytes.
CALLS = {
    "vote": (functools.partial(resize, size=(11, 40), reduce="vote"), 0),
    "wide vote": (functools.partial(resize, size=(2, 2), reduce="vote"), 0),
    "max": (functools.partial(resize, size=(3, 3), reduce="max", nodata=1), 0),
    "nodata": (functools.partial(resize, size=(11, 40), method="lanczos3", nodata=1), 1),
    "alpha": (functools.partial(resize, size=(31, 7), alpha=True), 1),
    "Pillow": (functools.partial(resize, size=(11, 9), alpha=True, like="pillow"), 0),
    "exact": (functools.partial(downsample, factor=(9, 13), padding="cover"), 0),
    "floats": (functools.partial(downsample, factor=(9, 13), padding="cover", dtype="f4"), 0),
}


@pytest.mark.parametrize("name", CALLS)
def test_boxes_bound_the_workspace(emulator, name, monkeypatch):
    monkeypatch.setattr("cuops.kernels.cuda.windows.WORKSPACE_BYTES", 2048)
    monkeypatch.setattr("cuops.kernels.cuda.windows.AXIS_LIMIT", 500)
    (call, tolerance), x = CALLS[name], noise((2, 24, 30, 4), "u1")
    with cuops.use_backend("cuda"):
        check(Case(name, lambda: call(cuops.to_device(x)), tolerance))
    assert len(emulator.launches) > 2 or name == "wide vote"


@pytest.mark.parametrize("name", CALLS)
def test_views_are_read_in_place(emulator, name):
    (call, tolerance), x = CALLS[name], noise((4, 2, 50, 31), "u1")

    def on_view():
        return call(cuops.to_device(x).transpose(1, 2, 3, 0)[:, 47::-2, 1:, ::-1])

    with cuops.use_backend("cuda"):
        check(Case(name, on_view, tolerance))
    assert not [launch for launch in emulator.launches if launch.name.startswith("copy")]


@pytest.mark.parametrize(
    "dtype", ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", BFLOAT16, "f4", "f8"]
)
def test_every_dtype_under_a_mask_in_another_order(cuda_backend, dtype):
    x = np.asfortranarray(few_labels((18, 20), dtype))
    x, nodata = np.ma.masked_array(x, holes(x.shape[::-1]).T), x[-1, -1].item()
    for reduce in ("vote", "max", "min", "mean")[: 3 if dtype == "?" else 4]:
        for factor in (2, 3), (9, 10):
            y = downsample(x, factor, reduce=reduce, nodata=nodata)
            with cuops.use_backend("numpy"):
                expected = downsample(x, factor, reduce=reduce, nodata=nodata)
            assert_same_bits(y.data, expected.data)
            assert_same_bits(y.mask, expected.mask)


@pytest.mark.parametrize("size", [(9, 11), (1, 2)])
def test_the_first_zero_or_nan_gives_its_bits(cuda_backend, size):
    bits = any_bits((20, 24), "u2")
    x = np.where(np.arange(24) < 12, bits & 0x8000, bits | 0x7E00).view("f2")
    check(Case("", lambda: resize(cuops.to_device(x), size, reduce="vote")))


@pytest.mark.parametrize("factor", [2, 3])
def test_a_vote_over_five_axes(cuda_backend, factor):
    x = few_labels((6, 3, 2, 6, 3, 6), "i2")
    size = [n // factor for n in (6, 3, 6, 3, 6)]
    options = {"axes": (0, 1, 3, 4, 5), "reduce": "vote", "method": "area"}
    check(Case("", lambda: resize(cuops.to_device(x), size, **options)))


@pytest.mark.skipif(np.__version__ < "2", reason="NumPy 1 has no arrays of 33 axes")
def test_a_vote_is_refused_past_32_axes(needs_emulator):
    def vote(rank):
        x = cuops.to_device(np.zeros((2,) * 17 + (1,) * (rank - 17), "u1"))
        size = [3 - n for n in x.shape]
        return resize(x, size, axes=tuple(range(rank)), method="area", reduce="vote")

    with emulated_gpu(execute=False) as device, cuops.use_backend("cuda"):
        with pytest.raises(ValueError, match=r"at most 32 axes that cannot be merged.*got 33"):
            vote(33)
        assert not device.launches
        assert vote(32).size == 2**15


@pytest.mark.parametrize("copies", [1, 30])
@pytest.mark.parametrize(("excess", "winner"), [((0, 0.7, 1.4), 2), ((1.4, 0.7, 0), 1)])
def test_ties_are_measured_from_the_heaviest_label(cuda_backend, copies, excess, winner):
    weights = np.tile(1 + np.array(excess) * 2.0**-36, copies)
    plan = Vote((0,), (cuops.Spans([0], [weights], input_size=len(weights)),), None)
    x = np.tile(np.array([1, 2, 3], "u1"), copies)
    x, out = cuops.to_device(x), cuops.to_device(np.zeros(1, "u1"))
    prepare(named("cuda"), plan, [Layout(a.shape, "uint8", 1) for a in (x, out)]).run(x, out)
    assert cuops.to_numpy(out).tolist() == [winner]


@pytest.mark.parametrize("reduce", ["vote", "max", "mean"])
def test_emulated_last_blocks_past_two_to_the_31(needs_emulator, reduce):
    from cuops.kernels.cuda.device import empty

    shape = (70_000, 4, 35_000)
    with emulated_gpu(blocks=lambda total: range(total - 2, total)), cuops.use_backend("cuda"):
        x = empty(shape, np.dtype("u1"))
        host_view(x)[-1, -2:, -8:] = np.arange(1, 5).repeat(2)
        y = downsample(x, (2, 2), axes=(1, 2), reduce=reduce)
        assert math.prod(y.shape) > 2**31
        assert host_view(y)[-1, -1, -5:].tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("seed", range(24))
def test_random_calls_in_small_boxes(emulator, seed, monkeypatch):
    monkeypatch.setattr("cuops.kernels.cuda.windows.WORKSPACE_BYTES", 4096)
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, 15, rng.integers(2, 5))
    axes = np.sort(rng.permutation(len(shape))[: rng.integers(1, len(shape) + 1)]).tolist()
    x, sizes = (noise(tuple(shape), "u1") % 11).astype("f4"), rng.integers(1, 13, len(axes))
    call = [
        functools.partial(resize, reduce="vote"),
        functools.partial(resize, reduce="min", method="linear", min_valid=0.9),
        functools.partial(resize, method="cubic"),
        functools.partial(downsample, padding="cover"),
    ][seed % 4]
    run = functools.partial(call, x, sizes.tolist(), axes=axes, nodata=3)
    with cuops.use_backend("cuda"):
        check(Case("", run, 1e-4 * (seed % 4 == 2)))

"""What map_patches computes, on every backend."""

import numpy as np
import pytest

import cuops
from tests.samples import BFLOAT16, NUMBERS, assert_same_bits, noise
from tests.tiling.reference import blended, gaussian, identity, on_host, ramped


def mapped(fn, x, *arguments, **options):
    y = cuops.map_patches(
        fn if fn is identity else on_host(fn), cuops.to_device(x), *arguments, **options
    )
    return cuops.to_numpy(y)


@pytest.mark.parametrize("seed", range(24))
def test_random_calls_follow_the_formula_whatever_the_batch(backend, seed):
    rng = np.random.default_rng(seed)
    count = seed % 3 + 1
    rank = count + rng.integers(3)
    axes = tuple(sorted(rng.choice(rank, count, replace=False).tolist()))
    shape = [rng.integers(1, (60, 22, 10)[count - 1] if a in axes else 7) for a in range(rank)]
    patch = rng.integers(2, (24, 12, 7)[count - 1], count).tolist()
    stride = [int(rng.integers(-(-p // 3), p + 1)) for p in patch]
    table = rng.random(patch) * (rng.random(patch) < 0.8)
    table.flat[0] = 1
    options, weights = [
        ({}, gaussian(patch)),
        ({"min_weight": 1e-2}, np.maximum(gaussian(patch), 1e-2)),
        ({"weights": None}, np.ones(patch)),
        ({"weights": table}, table),
    ][seed % 4]
    padding = {
        "padding": str(rng.choice(["flush", "spread", "cover"])),
        "pad_mode": str(rng.choice(["constant", "edge", "reflect", "symmetric"])),
        "pad_value": 3,
    }
    x = noise(shape, seed=seed)
    options |= {"stride": stride, "axes": axes, **padding}
    y = mapped(ramped, x, patch, batch=int(rng.integers(2, 9)), **options)
    np.testing.assert_allclose(
        y, blended(ramped, x, patch, stride, axes, weights, **padding), atol=3e-6
    )
    assert_same_bits(mapped(ramped, x, patch, batch=[1, 1000][seed % 2], **options), y)


@pytest.mark.parametrize("min_weight", [0, 1e-3])
@pytest.mark.parametrize("dtype", ["i2", "i8", "f2"])
def test_the_identity_is_exact(backend, dtype, min_weight):
    x = noise((11, 9, 10), dtype)
    assert_same_bits(mapped(identity, x, (6, 6, 8), min_weight=min_weight, batch=3), x)


@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
def test_every_dtype_returns_through_the_identity(host_backend, dtype):
    x = noise((23, 40, 3), dtype)
    y = cuops.map_patches(identity, x, 12, stride=(5, 1), batch=4)
    if dtype.kind in "iu" or dtype.itemsize == 2:
        assert_same_bits(y, x)
    else:
        assert y.dtype == dtype
        np.testing.assert_allclose(y, x, rtol=8 * np.finfo(dtype).eps)


def test_complex_parts_are_blended_apart(backend):
    x = noise((2, 13, 9), "c8")
    y = mapped(ramped, x, 6, axes=(1, 2), batch=2)
    np.testing.assert_allclose(
        y, blended(ramped, x, (6, 6), (3, 3), (1, 2), gaussian((6, 6))), atol=1e-6
    )


@pytest.mark.parametrize(("dtype", "base"), [("i2", -300), ("i8", 2**62 + 1), ("i8", -(2**63))])
def test_integers_round_once_with_ties_to_even(backend, dtype, base):
    values = iter([0, 1, 4, 2, 9])
    y = mapped(lambda t: np.full_like(t, base + next(values)), np.zeros(6, dtype), 2, weights=None)
    twice = [0, 1, 5, 6, 11, 18]
    assert y.tolist() == [base + n // 2 + (n % 2 and (base + n // 2) % 2) for n in twice]


def test_the_ends_of_64_bits_average_without_wrapping(backend):
    values = iter([-(2**63), 2**63 - 1, 2**63 - 1])
    y = mapped(lambda t: np.full_like(t, next(values)), np.zeros(4, "i8"), 2, weights=None)
    assert y.tolist() == [-(2**63), 0, 2**63 - 1, 2**63 - 1]


@pytest.mark.parametrize("batch", [1, 3])
def test_a_zero_weight_drops_even_the_largest_64_bit_integer(backend, batch):
    def bad_rim(tiles):
        return np.pad(tiles[:, 1:-1], [(0, 0), (1, 1)], constant_values=2**63 - 1)

    x = np.arange(1, 11, dtype="i8")
    y = mapped(bad_rim, x, 4, stride=2, weights=[0, 1, 1, 0], batch=batch)
    assert y.tolist() == [0, *x[1:-1], 0]


@pytest.mark.parametrize("value", [1e-30, np.finfo("f4").min, np.inf])
@pytest.mark.parametrize("weights", ["gaussian", gaussian((8, 8, 8)) * 1e-300])
def test_neither_end_of_the_range_is_lost(backend, value, weights):
    x = np.full((13, 12, 9), value, "f4")
    np.testing.assert_allclose(mapped(identity, x, (8, 8, 8), weights=weights), x, rtol=1e-6)


def test_nan_stays_where_it_is_and_a_zero_weight_drops_it(backend):
    x = noise((12, 12))
    x[5, 7] = np.nan
    np.testing.assert_allclose(mapped(identity, x, 6), x, rtol=1e-6)

    def bad_rim(tiles):
        return np.pad(tiles[:, 1:-1, 1:-1], [(0, 0), (1, 1), (1, 1)], constant_values=np.nan)

    weights = np.pad(np.ones((4, 4)), 1)
    y = mapped(bad_rim, x, 6, stride=4, weights=weights)
    np.testing.assert_allclose(y, np.pad(x[1:-1, 1:-1], 1), rtol=1e-6)
    assert_same_bits(mapped(bad_rim, x, 6, stride=4, weights=weights, padding=1), x)


@pytest.mark.parametrize("min_weight", [0, 1e-3])
def test_fn_may_scale_each_axis_and_change_the_channels(backend, min_weight):
    def fn(tiles):
        return ramped(tiles[:, :, ::2].repeat(3, axis=3).repeat(5, axis=1))

    x, weights = noise((2, 22, 5)), np.maximum(gaussian((8, 8)), min_weight)
    y = mapped(fn, x, 8, axes=(-2, -1), min_weight=min_weight, batch=2)
    assert y.shape == (10, 11, 15)
    np.testing.assert_allclose(y, blended(fn, x, (8, 8), (4, 4), (1, 2), weights), atol=1e-6)


def test_per_axis_arguments_follow_the_order_of_axes():
    x = noise((20, 3, 15))
    y = cuops.map_patches(ramped, x, (4, 8), stride=(3, 5), axes=(2, 0))
    assert_same_bits(y, cuops.map_patches(ramped, x, (8, 4), stride=(5, 3), axes=(0, 2)))


@pytest.mark.parametrize("keepdims", [False, True])
@pytest.mark.parametrize(("axes", "channel"), [((1, 2), 0), ((0, 1), 2)])
def test_finish_gets_every_row_once(backend, axes, channel, keepdims):
    x, rows = noise((17, 19, 9)), []

    def finish(slab):
        rows.append(slab.shape[axes[0]])
        return slab.argmax(channel, keepdims=keepdims).astype("u1")

    y = mapped(ramped, x, 6, axes=axes, batch=2, finish=on_host(finish))
    assert sum(rows) == x.shape[axes[0]]
    assert max(rows) <= 6
    assert_same_bits(y, finish(mapped(ramped, x, 6, axes=axes)))


def test_views_are_read_and_filled(backend):
    x = noise((3, 2, 20, 18))
    expected = cuops.to_numpy(cuops.map_patches(identity, cuops.to_device(x), 6, axes=(2, 3)))
    stored = cuops.to_device(x.transpose(2, 1, 3, 0)[::-1].copy())
    for view in (stored[::-1].transpose(3, 1, 0, 2), cuops.to_device(x.repeat(2, 3))[..., ::2]):
        out = cuops.to_device(np.zeros((3, 2, 20, 36), "f4"))[..., ::2]
        y = cuops.map_patches(identity, view, 6, axes=(2, 3), out=out)
        assert y is out
        assert_same_bits(cuops.to_numpy(y), expected)


def test_fn_may_return_a_view_of_any_strides(backend):
    def transposed(tiles):
        return tiles.transpose(0, 2, 1, 3)[:, ::-1, :, ::2]

    x = noise((13, 11, 4))
    y = cuops.to_numpy(cuops.map_patches(transposed, cuops.to_device(x), 6, batch=5))
    np.testing.assert_allclose(
        y, blended(transposed, x, (6, 6), (3, 3), (0, 1), gaussian((6, 6))), atol=1e-6
    )


def test_another_byte_order_gives_the_same_bits(backend):
    x = noise((21, 14))
    out = np.empty(x.shape, ">f4")
    cuops.map_patches(lambda t: ramped(t).astype(">f4"), x.astype(">f4"), 6, batch=3, out=out)
    assert_same_bits(out.astype("f4"), cuops.map_patches(ramped, x, 6))


def test_fn_may_keep_and_change_its_argument_and_reuse_its_result(backend):
    x, kept, buffer = noise((20, 9)), [], np.empty((3, 9, 9), "f4")

    def fn(tiles):
        buffer[: len(tiles)] = tiles
        tiles[...] = len(kept)
        kept.append(tiles)
        return buffer[: len(tiles)]

    assert_same_bits(
        cuops.map_patches(fn, x, 9, stride=2, batch=3), mapped(identity, x, 9, stride=2)
    )
    assert_same_bits(x, noise((20, 9)))
    assert [(len(t), t.min(), t.max()) for t in kept] == [(3, 0, 0), (3, 1, 1), (1, 2, 2)]


@pytest.mark.parametrize("keep", [lambda t: t[:, 1], memoryview, lambda t: t.view("u4").T])
def test_a_batchs_memory_is_used_again_only_once_no_view_of_it_is_left(host_backend, keep):
    x, addresses, kept = noise((30, 9)), [], []

    def fn(tiles):
        addresses.append(tiles.ctypes.data)
        if len(addresses) == 2:
            kept.extend([keep(tiles), np.array(keep(tiles))])
        return tiles

    cuops.map_patches(fn, x, 9, stride=2, batch=3)
    assert addresses[0] == addresses[1] != addresses[2] == addresses[3]
    assert_same_bits(np.array(kept[0]), kept[1])


@pytest.mark.parametrize("dtype", ["f4", BFLOAT16])
@pytest.mark.parametrize("keeps", [False, True])
def test_batches_that_are_cut_together_are_each_fns_own(host_backend, dtype, keeps):
    x, kept, seen = noise((64 + 16 * 299, 64), dtype), [], []

    def fn(tiles):
        assert (tiles.ctypes.data % 64, tiles.dtype) == (0, x.dtype)
        seen.append(tiles.copy())
        tiles[...] = len(kept)
        kept.extend([tiles] * keeps)
        return seen[-1]

    cuops.map_patches(fn, x, 64, stride=16, batch=7)
    assert [len(tiles) for tiles in seen] == [7] * 42 + [6]
    assert_same_bits(np.concatenate(seen), np.stack([x[16 * i :][:64] for i in range(300)]))
    assert all((tiles == number).all() for number, tiles in enumerate(kept))


def test_finish_may_write_to_the_buffer_that_fn_returned(backend):
    x, buffer = noise((20, 13)), np.empty((2, 6, 6), "f4")

    def fn(tiles):
        buffer[: len(tiles)] = tiles
        return buffer[: len(tiles)]

    def finish(slab):
        buffer[...] = np.nan
        return slab

    y = cuops.map_patches(fn, x, 6, stride=(3, 4), batch=2, finish=finish)
    assert_same_bits(y, cuops.map_patches(identity, x, 6, stride=(3, 4)))


def test_bool_and_bfloat16_tiles_keep_their_dtype(host_backend):
    x = noise((9, 9), bool)
    y = cuops.map_patches(lambda t: t.astype(BFLOAT16), x, 4, finish=lambda slab: slab > 0.5)
    assert_same_bits(y, x)


def test_an_empty_channel_axis_gives_an_empty_result(backend):
    assert mapped(identity, np.zeros((0, 9, 7), "f4"), 4, axes=(1, 2)).shape == (0, 9, 7)


@pytest.mark.parametrize(
    ("shape", "patch"), [((70_000,), 9000), ((3, 9, 5000), 2), ((300, 700, 3), 256)]
)
def test_long_rows_and_many_tasks(host_backend, shape, patch):
    x, axes = noise(shape), (0, 1)[: len(shape)]
    patch = (patch,) * len(axes)
    expected = blended(
        ramped, x, patch, [p // 2 for p in patch], axes, np.maximum(gaussian(patch), 0.1)
    )
    y = cuops.map_patches(ramped, x, patch, min_weight=0.1, batch=3, axes=axes)
    np.testing.assert_allclose(y, expected, atol=2e-6)


@pytest.mark.parametrize("min_weight", [0, 1e-3])
def test_a_batch_is_two_launches_and_nothing_waits(emulator, min_weight):
    x = cuops.to_device(noise((2, 20, 14, 9)))
    waits, uploads = emulator.waits, emulator.uploads
    cuops.map_patches(
        identity, x, 8, axes=(1, 2, 3), batch=5, min_weight=min_weight, finish=identity
    )
    names = "".join(launch.name.partition("<")[0] + " " for launch in emulator.launches)
    assert names.count("cut_tiles add_tiles") == names.count("cut") == names.count("add") == 5
    assert (emulator.waits - waits, emulator.uploads - uploads) == (0, 3)

"""map_patches with torch, JAX, Zarr and tqdm."""

import io

import h5py
import jax
import jax.numpy as jnp
import nibabel
import numpy as np
import pytest
import torch
import tqdm
import zarr

import cuops
from tests.allocations import with_peak
from tests.samples import assert_same_bits, noise
from tests.tiling.reference import identity

X = noise((14, 11, 2))


def spun(tiles):
    """In any library, and depending on the place in the tile."""
    return tiles * tiles[:, :1, :1]


EXPECTED = cuops.map_patches(spun, X, 6)


@pytest.mark.parametrize("given", [np.asarray, torch.from_numpy, jnp.asarray])
@pytest.mark.parametrize("returned", [np.asarray, torch.tensor, jnp.asarray])
def test_fn_gets_the_kind_of_x_and_may_return_any(given, returned):
    x = given(X)

    def fn(tiles):
        assert type(tiles) is type(x)
        return returned(spun(np.asarray(tiles)))

    def finish(slab):
        assert type(slab) is type(x)
        return returned(np.asarray(slab))

    for options in ({}, {"finish": finish}):
        y = cuops.map_patches(fn, x, 6, batch=3, **options)
        assert type(y) is type(x)
        assert_same_bits(np.asarray(y), EXPECTED)


def test_tensors_of_bfloat16_and_in_other_formats():
    x = torch.from_numpy(noise((2, 3, 14, 11))).bfloat16()
    out = torch.empty_like(x, memory_format=torch.channels_last)
    assert cuops.map_patches(identity, x, 6, axes=(2, 3), out=out) is out
    assert torch.equal(out, x)
    assert torch.equal(cuops.map_patches(identity, out, 6, axes=(2, 3)), x)
    with pytest.raises(ValueError, match="out must not be x"):
        cuops.map_patches(identity, x, 6, axes=(2, 3), out=x)


@pytest.mark.parametrize(
    "options",
    [
        {"pad_value": 2},
        {"padding": "same", "pad_mode": "symmetric", "min_weight": 0.1},
        {"finish": lambda slab: slab.square().sum(1), "weights": noise((4, 4))},
    ],
)
def test_gradients_pass_to_x_and_to_the_model(options):
    def call(x, gain):
        def fn(tiles):
            tiles *= 2
            return (tiles * tiles[:, :1] * gain).repeat_interleave(2, 1)

        return cuops.map_patches(fn, x, 4, batch=2, axes=(0, 2), **options)

    inputs = [torch.from_numpy(noise(shape, "f8")).requires_grad_() for shape in [(7, 2, 3), (4,)]]
    assert torch.autograd.gradcheck(call, inputs, fast_mode=True)
    assert torch.autograd.gradgradcheck(call, inputs, fast_mode=True)


def test_changing_a_batch_leaves_the_gradients_of_the_others():
    x, gain = torch.rand(24, 16), torch.ones((), requires_grad=True)
    cuops.map_patches(lambda tiles: tiles.add_(1) * gain, x, 8).sum().backward()
    torch.testing.assert_close(gain.grad, (x + 1).sum())


def test_no_gradient_is_dropped_in_silence():
    gain, x = torch.ones((), requires_grad=True), torch.from_numpy(X)
    with pytest.raises(TypeError, match=r"fn requires a gradient.*no_grad"):
        cuops.map_patches(lambda t: torch.from_numpy(t) * gain, X, 6)
    with pytest.raises(ValueError, match=r"out must be None.*no_grad"):
        cuops.map_patches(lambda t: t * gain, x, 6, out=torch.empty_like(x))
    with pytest.raises(ValueError, match="finish needs a gradient"):
        cuops.map_patches(identity, x, 6, finish=lambda slab: slab * gain)
    with pytest.raises(TypeError, match=r"x must not be under torch.func"):
        torch.func.vmap(lambda x: cuops.map_patches(identity, x, 6))(x[None])
    with torch.inference_mode():
        y = cuops.map_patches(lambda t: spun(torch.from_numpy(t)) * gain, X, 6)
    assert_same_bits(y, EXPECTED)


def test_it_breaks_a_compiled_graph_and_runs_a_compiled_model():
    graphs = []

    def backend(graph, _):
        graphs.append(graph)
        return graph

    x, model = torch.from_numpy(X), torch.compile(spun, backend=backend)
    assert_same_bits(cuops.map_patches(model, x, 6).numpy(), EXPECTED)
    assert len(graphs) == 1

    def call(x):
        return cuops.map_patches(spun, x + 0, 6) * 1

    assert_same_bits(torch.compile(call, backend="eager")(x).numpy(), EXPECTED)


def test_jax_may_compile_fn_but_not_the_call():
    y = cuops.map_patches(jax.jit(spun), jnp.asarray(X), 6)
    assert_same_bits(np.asarray(y), EXPECTED)
    with pytest.raises(TypeError, match=r"x must have values.*outside jit"):
        jax.jit(lambda x: cuops.map_patches(spun, x, 6))(X)
    with pytest.raises(TypeError, match="result of fn must have values"):
        jax.grad(lambda gain: cuops.map_patches(lambda t: t * gain, jnp.asarray(X), 6).sum())(1.0)


def test_tqdm_counts_the_batches():
    text = io.StringIO()
    cuops.map_patches(spun, X, 6, batch=5, progress=lambda batches: tqdm.tqdm(batches, file=text))
    assert "3/3" in text.getvalue()


def test_zarr_to_zarr_takes_the_same_memory_at_ten_times_the_length(tmp_path):
    def scores(tiles):
        return -abs(tiles - np.arange(14, dtype="f4").reshape(14, 1, 1, 1))

    def peak(length):
        labels = (noise((1, length, 48, 48)) * 14).astype("u1")
        x = zarr.create_array(tmp_path / f"x{length}", data=labels, chunks=(1, 24, 48, 48))
        out = zarr.create_array(
            tmp_path / f"y{length}", shape=labels.shape[1:], dtype="u1", chunks=(24, 48, 48)
        )
        options = {"axes": (1, 2, 3), "batch": 2, "finish": lambda s: s.argmax(0).astype("u1")}
        _, peak = with_peak(cuops.map_patches, scores, x, 32, out=out, **options)
        assert_same_bits(out[...], labels[0])
        return peak

    short, long = peak(80), peak(800)
    assert long < 1.05 * short
    assert long < 14 * 800 * 48 * 48 * 4 / 5  # a fifth of the blended scores


def test_two_handles_of_one_zarr_array_are_refused(tmp_path):
    group = zarr.create_group(tmp_path)
    x, other = (group.create_array(name, data=X) for name in "xy")
    with pytest.raises(ValueError, match="out must not be x"):
        cuops.map_patches(spun, x, 6, out=zarr.open_array(tmp_path / "x"))
    with pytest.raises(ValueError, match="out must be writeable"):
        cuops.map_patches(spun, x, 6, out=zarr.open_array(tmp_path / "y", mode="r"))
    assert_same_bits(cuops.map_patches(spun, x, 6, out=other)[...], EXPECTED)


def test_hdf5_to_hdf5(tmp_path):
    with h5py.File(tmp_path / "scan.h5", "w") as file:
        x, out = (file.create_dataset(name, data=X, chunks=(4, 4, 2)) for name in "xy")
        with pytest.raises(ValueError, match="out must not be x"):
            cuops.map_patches(spun, x, 6, out=file["x"])
        assert_same_bits(cuops.map_patches(spun, x, 6, out=out)[...], EXPECTED)


def test_a_nifti_file_of_scaled_integers_gives_its_scaled_values(tmp_path):
    image = nibabel.Nifti1Image(noise((13, 9, 10)), np.eye(4), dtype="i2")
    image.to_filename(tmp_path / "scan.nii")
    scan, options = (
        nibabel.load(tmp_path / "scan.nii").dataobj,
        {"axes": (0, 1, 2), "pad_value": 0.5},
    )
    y = cuops.map_patches(np.negative, scan, (6, 12, 6), **options)
    assert (scan.dtype, y.dtype) == ("i2", "f8")
    np.testing.assert_allclose(y, -np.asarray(scan), rtol=1e-12)

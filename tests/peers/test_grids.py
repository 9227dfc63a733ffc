"""The "flush" and "spread" grids against MONAI and nnU-Net, and through each adapter."""

import dask.array as da
import jax
import numpy as np
import pytest
import torch
from monai.data.utils import dense_patch_slices
from monai.inferers import sliding_window_inference
from nnunetv2.inference.sliding_window_prediction import compute_steps_for_sliding_window

import cuops
from cuops.patches.grids import GRIDS
from tests.peers.interop_compile.compiling import Compiled, tensor
from tests.samples import assert_same_bits, noise


def random_axes(count):
    """A size, a patch, and a share of the patch that is at least one element."""
    rng = np.random.default_rng(0)
    for _ in range(count):
        patch = int(rng.integers(10, 200))
        share = rng.choice([0.25, 0.5, 0.5, 0.75, 1, rng.uniform(0.1, 1)])
        yield patch + int(rng.integers(0, 600)), patch, float(share)


def starts(size, patch, stride, padding):
    patches = cuops.extract_patches(np.arange(size), patch, stride=stride, padding=padding)
    return patches[:, 0].tolist()


def test_flush_starts_are_monais():
    for size, patch, share in random_axes(2000):
        stride = int(patch * share)
        theirs = [part.start for (part,) in dense_patch_slices((size,), (patch,), (stride,))]
        assert starts(size, patch, stride, "flush") == theirs


def test_spread_starts_are_nnunets():
    for size, patch, share in random_axes(2000):
        (theirs,) = compute_steps_for_sliding_window((size,), (patch,), share)
        assert starts(size, patch, patch * share, "spread") == theirs


def test_tiles_and_their_mean_are_monais_with_a_short_axis():
    x, patch, seen = noise((1, 2, 13, 3, 21)), (6, 8, 8), []
    ramp = noise(patch, seed=1)

    def model(tiles):
        seen.append(tiles[0].numpy().copy())
        return tiles * torch.from_numpy(ramp)

    theirs = sliding_window_inference(torch.from_numpy(x), patch, 1, model, overlap=0.5)
    options = {"stride": (3, 4, 4), "padding": "flush", "axes": (2, 3, 4)}
    patches = cuops.extract_patches(x, patch, **options)
    assert_same_bits(patches.reshape(2, -1, *patch).swapaxes(0, 1), np.stack(seen))
    ours = cuops.fold_patches(patches * ramp, x.shape[2:], reduce="mean", **options)
    np.testing.assert_allclose(ours, theirs.numpy(), rtol=0, atol=1e-6)


def tiled(padding):
    options = {"stride": 3 if padding == "flush" else 2.5, "padding": padding, "axes": (1, 2)}

    def function(x):
        patches = cuops.extract_patches(x, 5, pad_mode="edge", **options) ** 2
        return cuops.fold_patches(patches, x.shape[1:3], reduce="mean", weights="hann", **options)

    return function


@pytest.mark.parametrize("padding", GRIDS)
def test_a_blend_of_squares_has_the_values_and_gradient_of_the_square(padding):
    x, function = noise((2, 4, 16, 3)), tiled(padding)
    leaf = torch.from_numpy(x).requires_grad_()
    function(leaf).sum().backward()
    for found, expected in (
        (leaf.grad, 2 * x),
        (torch.vmap(function)(leaf.detach()[:, None])[:, 0], x**2),
        (jax.jit(jax.grad(lambda x: function(x).sum()))(x), 2 * x),
        (jax.vmap(function)(jax.numpy.asarray(x[:, None]))[:, 0], x**2),
        (function(da.from_array(x, (1, -1, -1, 2))).compute(), x**2),
    ):
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize("padding", GRIDS)
def test_compiled_sizes_become_dynamic(padding):
    torch.compiler.reset()
    compiled = Compiled(tiled(padding))
    for width in (16, 19, 22, 28, 31, 34):
        compiled(tensor(2, 9, width, 3))
    assert compiled.compilations <= 2

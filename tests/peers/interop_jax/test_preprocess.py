"""`preprocess` of lists and boxes. A 4-D batch is among every op."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads

import cuops
from tests.peers.interop_jax.arrays import assert_close, assert_same, sample

_SHAPES = [(7, 9, 3), (11, 6, 3), (4, 4, 3)]
_NORMALISED = {
    "rescale": 1,
    "mean": (0.4, 0.5, 0.6),
    "std": (0.2, 0.3, 0.4),
    "channels_first": True,
}
_OPTIONS = {
    "crop": {"fit": "crop", "flip": [True, False, True], **_NORMALISED},
    "pad": {"fit": "pad", "pad_value": 3},
    "boxes": {"boxes": [(0.5, 1, 3, 3.5), (0, 0, 4, 4), (1, 0, 4, 2)], "box_index": [1, 0, 1]},
    "crops": {"boxes": [(-1, 2, 5, 8)] * 3, "crop_first": True, "channel_order": (2, 0, 0)},
}
each_option = pytest.mark.parametrize("options", _OPTIONS.values(), ids=_OPTIONS)


def _images(*leading, dtype="f4"):
    return [sample((*leading, *shape), dtype, seed) for seed, shape in enumerate(_SHAPES)]


@each_option
def test_a_list_of_bytes_equals_numpy(backend, options):
    def prepare(images):
        return cuops.preprocess(images, (5, 4), like="pillow", **options)

    images = _images(dtype="u1")
    expected = prepare(list(map(np.asarray, images)))
    assert_same(prepare(images), expected)
    assert_same(jax.jit(prepare)(images), expected)


@each_option
def test_gradients_equal_finite_differences_to_second_order(x64, options):
    def prepare(*images):
        return jnp.sin(cuops.preprocess([*map(jnp.asarray, images)], (5, 4), dtype="f8", **options))

    check_grads(prepare, _images(dtype="f8"), order=2, eps=1e-6)


@each_option
@pytest.mark.parametrize("is_list", [True, False])
def test_nested_vmap_of_grad_equals_a_loop(backend, options, is_list):
    @jax.value_and_grad
    def loss(images):
        return jnp.sum(cuops.preprocess(images, (5, 4), **options) ** 2)

    images = _images(2, 3) if is_list else sample((2, 3, 3, 7, 9, 3))
    batched = jax.jit(jax.vmap(jax.vmap(loss)))(images)
    for item in [(0, 1), (1, 2)]:
        alone, picked = jax.tree.map(lambda x, item=item: x[item], (images, batched))
        assert_close(picked, loss(alone))


def test_patches_of_a_clip_and_an_image_under_jit_vmap_and_grad():
    @jax.value_and_grad
    def loss(images):
        rows, grid = cuops.preprocess_patches(images, [(4, 6), (2, 2)], 2, frames=2)
        assert grid.tolist() == [[2, 2, 3], [1, 1, 1]]
        return jnp.sum(rows**2)

    images = [sample((2, 3, 7, 9, 3)), sample((2, 4, 4, 3))]
    batched = jax.jit(jax.vmap(loss))(images)
    alone, picked = jax.tree.map(lambda x: x[1], (images, batched))
    assert_close(picked, loss(alone))


def test_one_image_of_a_list_may_vary_alone():
    first, second, third = _images()

    def loss(*images):
        return jnp.sum(cuops.preprocess(images, (5, 4)) ** 2)

    expected = jax.grad(loss, (0, 1, 2))(first, second, third)[1]
    gradients = jax.vmap(jax.grad(loss, 1), (None, 0, None))(first, second[None], third)
    assert_close(gradients[0], expected)


def test_vmap_over_no_lists():
    def loss(images):
        return cuops.preprocess(images, (5, 4)).sum()

    losses, gradients = jax.vmap(jax.value_and_grad(loss))(_images(0))
    assert [y.shape for y in (losses, *gradients)] == [(0,), *[(0, *shape) for shape in _SHAPES]]

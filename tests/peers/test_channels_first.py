"""`input_channels_first` and the checks of values, with other libraries' arrays."""

import dask.array
import jax.numpy as jnp
import numpy as np
import pytest
import torch

from cuops import preprocess
from tests.peers.interop_compile.compiling import Compiled, tensor
from tests.samples import assert_same_bits, noise


@pytest.mark.parametrize("kind", [torch.from_numpy, jnp.asarray, dask.array.from_array])
def test_each_kind_may_have_its_channels_first(kind):
    x = noise((2, 3, 9, 8), "u1")
    expected = preprocess(np.moveaxis(x, 1, 3), (4, 5))
    for images in (kind(x), list(map(kind, x))):
        result = preprocess(images, (4, 5), input_channels_first=True)
        assert_same_bits(np.asarray(result), expected)


def test_the_gradient_has_its_channels_first():
    x = tensor(1, 2, 5, 4, dtype="f8")
    assert torch.autograd.gradcheck(lambda x: preprocess(x, (3, 2), input_channels_first=True), x)


def test_padding_is_exact_in_chunks_and_under_vmap():
    x, options = np.ones((2, 1, 1, 1), "i8"), {"fit": "pad", "method": "nearest"}

    def padded(images):
        return preprocess(images, (1, 3), pad_value=2**53 + 1, **options)

    assert padded(dask.array.from_array(x, 1)).compute()[1, 0, 0, 0] == 2**53 + 1
    assert torch.vmap(padded)(torch.from_numpy(x[:, None]))[1, 0, 0, 0, 0] == 2**53 + 1


def test_compiled_calls_are_judged_by_their_real_tables():
    prepare = Compiled(lambda x, mean: preprocess([x], (3, 5), mean=mean, std=0.5))
    x = tensor(20, 30, dtype="u1")
    prepare(x, torch.tensor([127.5]))
    with pytest.raises(ValueError, match="rescale is needed"):
        prepare.compiled(x, torch.tensor([0.5]))


def test_compiled_calls_may_have_their_channels_first():
    prepare = Compiled(lambda x: preprocess(x, (3, 5), input_channels_first=True))
    prepare(tensor(2, 3, 9, 8))
    prepare([tensor(1, 9, 8), tensor(7, 6)])

"""`to_device` and `to_numpy` take the arrays of torch and JAX from the host."""

import jax
import numpy as np
import pytest
import torch

import cuops
from tests.samples import assert_same_bits, noise

KINDS = {
    "torch": lambda x: torch.from_numpy(x.T.copy()).T.requires_grad_(),
    "jax": lambda x: jax.device_put(x, jax.devices("cpu")[0]),
}


@pytest.mark.parametrize("kind", KINDS)
def test_they_give_the_backends_own_arrays(kind, backend):
    host = noise((6, 8))
    x = KINDS[kind](host)
    assert type(cuops.to_device(x)) is type(cuops.to_device(host))
    assert type(cuops.to_numpy(x)) is np.ndarray
    assert_same_bits(cuops.to_numpy(cuops.to_device(x)), host)

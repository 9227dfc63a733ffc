"""`interpolate` against torch, where small random cases do not reach."""

import numpy as np
import pytest
import torch

from cuops.compat.torch import interpolate
from tests.agreement.rows_torch import torch_interpolate
from tests.samples import noise
from tests.signatures import parameters


def test_the_signature_is_torchs():
    assert parameters(interpolate) == parameters(torch.nn.functional.interpolate)


@pytest.mark.parametrize("dtype", ["u1", "f4"])
@pytest.mark.parametrize(
    ("mode", "antialias"),
    [("nearest", False), ("nearest-exact", False), ("bicubic", False), ("bilinear", True)],
)
@pytest.mark.parametrize(
    ("source", "size"),
    [
        ((4000, 3), (3001, 2)),  # float32 positions show
        ((301, 9), (300, 4)),  # a partial sum at the edge sets the number of weight bits
    ],
)
def test_long_axes(source, size, mode, antialias, dtype):
    x, options = noise((1, 3, *source), dtype), {"size": size, "mode": mode, "antialias": antialias}
    expected = torch_interpolate(x, **options)
    np.testing.assert_allclose(interpolate(x, **options), expected, rtol=0, atol=1e-5)


def test_a_column_gets_the_rows_that_torch_gives_a_wider_image():
    column, options = noise((1, 1, 4, 1)), {"mode": "bilinear", "antialias": True}
    expected = torch_interpolate(column.repeat(2, axis=3), size=(8, 2), **options)[..., :1]
    np.testing.assert_allclose(interpolate(column, (8, 1), **options), expected, atol=1e-6)

"""A library that another thread has only begun to import is in `sys.modules`, but empty."""

import sys
from types import ModuleType

import numpy as np
import pytest

import cuops


@pytest.mark.parametrize(
    "library", ["cupy", "PIL.Image", "torch", "torch.fx", "jax", "dask.array", "ml_dtypes"]
)
def test_a_half_imported_library_is_passed_over(monkeypatch, library):
    monkeypatch.setitem(sys.modules, library, ModuleType(library))
    monkeypatch.delitem(sys.modules, "torch._dynamo", raising=False)  # it comes after torch
    image = [[0.0, 4.0]]
    for x in (image, np.array(image)):
        y = cuops.resize(x, (1, np.int64(4)), dtype=np.float32)
        assert cuops.to_numpy(y).tolist() == [[0, 1, 3, 4]]
    assert cuops.preprocess([np.ones((2, 2, 3), "u1")], (1, 1)).shape == (1, 1, 1, 3)
    with pytest.raises(TypeError, match="x must be a NumPy"):
        cuops.resize(object(), 2)

"""Negative weights can leave an output next to no alpha, by which its colours are then divided."""

import numpy as np
import pytest

from cuops import resize
from tests.resample import reference


def cut_out(dtype):
    rng = np.random.default_rng(0)
    x = rng.uniform(100, 200, (64, 64, 4)).astype(dtype)
    x[..., 3] = rng.random((64, 64)) > 0.5
    return x


@pytest.mark.parametrize("method", ["cubic", "lanczos3"])
def test_a_colour_strays_no_further_than_its_alpha_hides(method, backend):
    y = resize(cut_out("f4"), (150, 150), method=method, alpha=True)
    gain = abs(reference.matrix(64, 150, method, True)).sum(axis=1).max() ** 2
    assert (abs(y[..., :3] - 150) * y[..., 3:] <= 50 * gain).all()


def test_float16_colours_stay_finite(backend):
    y = resize(cut_out("f2"), (301, 301), method="lanczos3", alpha=True)
    assert abs(y).max() == 65504

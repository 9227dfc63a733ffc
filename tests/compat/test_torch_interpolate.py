import numpy as np
import pytest

import cuops
from cuops.compat import torch
from tests.samples import noise


def interpolate(x, *arguments, **options):
    return cuops.to_numpy(torch.interpolate(cuops.to_device(x), *arguments, **options))


def test_the_factor_places_the_samples_unless_it_is_recomputed(backend):
    ramp = np.arange(5, dtype="f4")[None, None]
    options = {"scale_factor": 0.5, "mode": "linear"}
    np.testing.assert_array_equal(interpolate(ramp, **options), [[[0.5, 2.5]]])
    recomputed = interpolate(ramp, recompute_scale_factor=True, **options)
    np.testing.assert_array_equal(recomputed, [[[0.75, 3.25]]])


@pytest.mark.parametrize("dtype", ["f4", "u1"])
def test_an_output_of_width_1_has_the_right_rows(backend, dtype):
    column = np.broadcast_to(np.array([[0], [4], [8], [12]], dtype), (1, 5, 4, 1))
    result = interpolate(column, (8, 1), mode="bilinear", antialias=True)
    np.testing.assert_array_equal(result[0, ..., 0], [[0, 1, 3, 5, 7, 9, 11, 12]] * 5)


def test_empty_results(backend):
    assert interpolate(noise((0, 3, 4, 4)), 2).shape == (0, 3, 2, 2)
    assert interpolate(noise((1, 3, 4)), scale_factor=0.1, mode="area").shape == (1, 3, 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": None}, "either size or scale_factor"),
        ({"scale_factor": 2}, "either size or scale_factor"),
        ({"size": (2, 2, 2)}, "size must have one value for each"),
        ({"size": 0}, "size must be at least 1"),
        ({"size": None, "scale_factor": 0.1}, "scale_factor must make each"),
        ({"size": None, "scale_factor": 1e308}, "scale_factor must make each"),
        ({"size": None, "scale_factor": -1}, "scale_factor must be finite and above 0"),
        ({"recompute_scale_factor": True}, "recompute_scale_factor must be"),
        ({"mode": "cubic"}, "mode must be one of"),
        ({"mode": "linear"}, "input must have 3 axes"),
        ({"align_corners": False}, "align_corners must be None"),
        ({"antialias": True}, "antialias must be False"),
        ({"mode": "lanczos"}, "antialias must be True"),
        ({"mode": "lanczos", "antialias": True, "align_corners": True}, "align_corners must be"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        interpolate(noise((1, 1, 4, 4)), **{"size": 3} | options)


@pytest.mark.parametrize(("dtype", "mode"), [("u1", "area"), ("i4", "bilinear"), ("?", "bicubic")])
def test_integers_that_torch_cannot_blend_are_refused(dtype, mode):
    with pytest.raises(TypeError, match="input must hold floats"):
        interpolate(noise((1, 1, 4, 4), dtype), 3, mode=mode)

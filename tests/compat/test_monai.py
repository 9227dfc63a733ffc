"""MONAI's sliding window on plain arrays. tests/peers has the real library."""

import numpy as np
import pytest

import cuops
from cuops.compat.monai import sliding_window_inference
from tests.samples import assert_same_bits, noise
from tests.tiling.reference import blended, gaussian, identity, on_host, ramped


@pytest.mark.parametrize("batch", [1, 4, 50])
@pytest.mark.parametrize("shape", [(3, 2, 17, 5), (3, 2, 5, 17)])
def test_batches_run_on_from_image_to_image(backend, shape, batch):
    x, weights = noise(shape), np.maximum(gaussian((8, 8)), 1e-3)
    y = sliding_window_inference(
        cuops.to_device(x), 8, batch, on_host(ramped), 0.5, "gaussian", padding_mode="circular"
    )
    expected = [blended(ramped, i, (8, 8), (4, 4), (1, 2), weights, pad_mode="wrap") for i in x]
    np.testing.assert_allclose(cuops.to_numpy(y), expected, atol=1e-6)


def test_the_result_has_the_inputs_floats_and_the_predictors_structure(host_backend):
    x = noise((1, 1, 12), "f2")
    y = sliding_window_inference(x, 4, 2, lambda t: {"b": t.astype("f8"), "a": t.repeat(2, 2)})
    assert list(y) == ["a", "b"]
    assert_same_bits(y["a"], x.repeat(2, 2))
    assert_same_bits(y["b"], x)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"inputs": noise((9, 9))}, "inputs must have the shape"),
        ({"roi_size": (4, 4, 4)}, "roi_size"),
        ({"sw_batch_size": 0}, "sw_batch_size"),
        ({"overlap": 1}, "overlap"),
        ({"mode": "hann"}, "mode"),
        ({"mode": "gaussian", "sigma_scale": 0}, "sigma_scale"),
        ({"padding_mode": "edge"}, "padding_mode"),
        ({"roi_size": 12, "cval": 1e99}, "cval"),
        ({"roi_weight_map": np.ones((2, 4, 4))}, "roi_weight_map"),
        ({"roi_weight_map": np.full((4, 4), np.nan)}, "roi_weight_map"),
        ({"buffer_steps": 1, "buffer_dim": 3}, "buffer_dim"),
        ({"device": "cpu"}, "device must be None"),
        ({"process_fn": identity}, "process_fn must be None"),
        ({"condition": noise((1, 1, 9, 8))}, "condition"),
        ({"predictor": lambda t: ()}, "at least one"),
        ({"predictor": lambda t: t[0]}, r"predictor must return.*\(0, 0\) of image 0"),
    ],
)
def test_bad_arguments_are_refused_by_name(options, message):
    call = {"inputs": noise((1, 1, 9, 9)), "roi_size": 4, "sw_batch_size": 1, "predictor": identity}
    with pytest.raises((TypeError, ValueError), match=message):
        sliding_window_inference(**call | options)

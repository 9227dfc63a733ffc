"""Tiled inference against the real MONAI and nnU-Net."""

import inspect

import numpy as np
import pytest
import torch
from monai import inferers
from monai.data import MetaTensor
from monai.networks.nets import UNet
from monai.utils import BlendMode, PytorchPadMode
from nnunetv2.inference.sliding_window_prediction import compute_steps_for_sliding_window
from torch.nn import functional

import cuops
from cuops.compat.monai import sliding_window_inference
from tests.samples import noise


def tensor(*shape, seed=0):
    return torch.from_numpy(noise(shape, seed=seed))


def network(count, channels=3):
    torch.manual_seed(0)
    return UNet(count, 2, channels, (4, 8), (2,)).eval()


def ramped(x):
    return x * torch.linspace(-1, 2, x[0].numel()).reshape(x.shape[1:])


@torch.no_grad()
def assert_as_monai(x, *arguments, **options):
    ours = sliding_window_inference(x, *arguments, **options)
    theirs = inferers.sliding_window_inference(x.clone(), *arguments, **options)
    assert type(ours) is type(theirs)
    torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-5)
    return ours, theirs


def test_the_signature_is_monais():
    ours, theirs = (
        [(p.name, p.kind, p.default) for p in inspect.signature(f).parameters.values()]
        for f in (sliding_window_inference, inferers.sliding_window_inference)
    )
    assert ours == theirs


@pytest.mark.parametrize("zoom", [1, 2, 0.5])
@pytest.mark.parametrize("shape", [(2, 2, 22, 14, 12), (1, 2, 38, 4)])
def test_a_network_gives_monais_result(host_backend, shape, zoom):
    x, net = tensor(*shape), network(len(shape) - 2)

    def model(tiles):
        return functional.interpolate(net(tiles), scale_factor=zoom)

    _, theirs = assert_as_monai(x, 8, 5, model, 0.5, BlendMode.GAUSSIAN)
    with torch.no_grad():
        y = cuops.map_patches(model, x[0], 8, min_weight=1e-3, batch=3, axes=range(1, x.ndim - 1))
    torch.testing.assert_close(y, theirs[0], rtol=0, atol=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"roi_size": (None, 5)},
        {"roi_size": (6, -1), "overlap": (0.9, 0)},
        {"mode": "gaussian", "sigma_scale": (0.3, 0.01)},
        {"mode": "gaussian", "sigma_scale": 2},
        {"roi_size": (8, 18), "cval": -3},
        *[{"roi_size": (22, 18), "padding_mode": mode} for mode in PytorchPadMode],
        {"roi_weight_map": tensor(8, 8) + 0.1},
        {"roi_weight_map": tensor(1, 1, 8, 8) + 0.1},
        {"buffer_steps": 2, "buffer_dim": 0, "mode": "gaussian"},
        {"sw_device": "cpu", "device": torch.device("cpu")},
        {"predictor": lambda x: ramped(x).double()},
        {"predictor": lambda x: ramped(x)[..., 1:7, ::2]},
        {"predictor": lambda x: ramped(x)[..., 1:, ::2], "roi_size": (8, 18), "overlap": 0.4},
        {"predictor": lambda x: [ramped(x)]},
    ],
)
def test_each_option_gives_monais_result(options):
    call = {"roi_size": 8, "sw_batch_size": 4, "predictor": ramped} | options
    assert_as_monai(tensor(3, 2, 19, 13), **call)


@pytest.mark.parametrize("pack", [tuple, lambda outputs: dict(zip("cab", outputs, strict=True))])
def test_outputs_of_several_resolutions(pack):
    def model(x):
        return pack([ramped(functional.avg_pool2d(x, factor)) for factor in (4, 2, 8)])

    assert_as_monai(tensor(2, 2, 40, 24), 16, 3, model, 0.5, "gaussian")


def test_the_predictor_gets_what_monai_gives_it():
    calls = []

    def model(x, coordinates, extra, *, condition, gain):
        calls.append((type(x), x.tolist(), coordinates, extra, condition.tolist()))
        return x * gain + condition

    defaults = [p.default for p in inspect.signature(sliding_window_inference).parameters.values()]
    arguments = (6, 3, model, *defaults[4:16], True, "extra")
    assert_as_monai(tensor(2, 2, 4, 11), *arguments, condition=tensor(2, 1, 4, 11, seed=1), gain=2)
    assert calls[:2] == calls[2:]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_windows_that_the_predictor_keeps_a_view_of_stay_as_they_were(dtype):
    x, kept = tensor(1, 2, 30, 8).to(dtype), []
    sliding_window_inference(x, 8, 1, lambda w: kept.append(w[0, 1].detach()) or w * 2)
    assert [w.tolist() for w in kept] == [x[0, 1, s : s + 8].tolist() for s in (0, 6, 12, 18, 22)]


def test_process_fn_may_change_the_predictions_and_each_batchs_weights():
    def process(outputs, windows, weights):
        return [y.sigmoid() for y in outputs], weights * (1 + windows[0, 0])

    def model(x):
        return ramped(x), functional.avg_pool2d(x, 2)

    assert_as_monai(tensor(2, 2, 20, 12), 8, 3, model, 0.5, "gaussian", process_fn=process)


def test_a_meta_tensor_keeps_its_metadata_and_the_bar_shows(capsys):
    affine = torch.diag(torch.tensor([2.0, 3, 4, 1], dtype=torch.float64))
    x = MetaTensor(tensor(1, 2, 9, 9, 9).double(), affine, {"name": "scan"})
    ours, theirs = assert_as_monai(x, 8, 2, ramped, progress=True)
    assert (ours.meta["name"], ours.affine.tolist()) == ("scan", theirs.affine.tolist())
    assert ours.meta is not x.meta
    assert capsys.readouterr().err.count("0/4") == 2


def test_gradients_are_monais():
    x, net, gradients = tensor(2, 2, 14, 6).requires_grad_(), network(2), []
    for function in (sliding_window_inference, inferers.sliding_window_inference):
        y = function(x, 8, 4, net, 0.5, "gaussian", padding_mode="reflect")
        gradients.append(torch.autograd.grad(y, [x, *net.parameters()], tensor(*y.shape) / 10))
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("step_size", [0.5, 0.33, 0.75, 1])
@pytest.mark.parametrize(("shape", "patch"), [((37, 64), (7, 20)), ((110, 9), (13, 9))])
def test_spread_tiles_lie_where_nnunets_do(shape, patch, step_size):
    x, seen = np.arange(np.prod(shape)).reshape(shape), []
    stride = None if step_size == 0.5 else np.multiply(patch, step_size)
    cuops.map_patches(
        lambda t: seen.extend(t[:, 0, 0]) or t, x, patch, stride=stride, padding="spread", batch=9
    )
    assert (
        seen
        == x[np.ix_(*compute_steps_for_sliding_window(shape, patch, step_size))].ravel().tolist()
    )

"""cuops in a model and in a data loader."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader

import cuops
from cuops.compat import torch as ours
from tests.peers.interop_torch.calls import assert_same


class SegNet(nn.Module):
    """Pools with indices and unpools by them, around a layer on patches, then resizes."""

    def __init__(self, functional):
        super().__init__()
        self.functional = functional
        self.encoders = nn.ModuleList([self.block(3, 4), self.block(4, 8)])
        self.mixer = nn.Conv1d(8 * 4, 8 * 4, 1)
        self.decoders = nn.ModuleList([self.block(8, 4), nn.Conv2d(4, 3, 3, padding=1)])

    @staticmethod
    def block(inputs, outputs):
        convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))

    def forward(self, images):
        functional, stages = self.functional, []
        x = functional.interpolate(images, scale_factor=0.75, mode="bicubic", antialias=True)
        for encoder in self.encoders:
            size = x.shape[2:]
            x, indices = functional.max_pool2d(encoder(x), 2, return_indices=True)
            stages.append((indices, size))
        x = x + functional.fold(self.mixer(functional.unfold(x, 2)), x.shape[2:], 2)
        for decoder, (indices, size) in zip(self.decoders, reversed(stages), strict=True):
            x = decoder(functional.max_unpool2d(x, indices, 2, output_size=size))
        return functional.interpolate(x, images.shape[2:], mode="bilinear")


def trained(functional, memory_format, steps=12, dtype=torch.float64):
    """The loss and the gradients of each step. In float32, rounding could move a maximum."""
    torch.manual_seed(0)
    model = SegNet(functional).to(dtype=dtype, memory_format=memory_format)
    images = F.interpolate(torch.randn(2, 3, 4, 4, dtype=dtype), (20, 24), mode="bicubic")
    images = images.contiguous(memory_format=memory_format).requires_grad_()
    optimizer, losses, gradients = torch.optim.SGD(model.parameters(), 0.2, 0.8), [], []
    for _ in range(steps):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(images), images.argmax(1))
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
        gradients.append([x.grad.clone() for x in (images, *model.parameters())])
    return losses, gradients


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last], ids=str)
def test_a_network_trains_as_with_torchs_own_functions(memory_format, backend):
    losses, gradients = trained(ours, memory_format)
    expected_losses, expected_gradients = trained(F, memory_format)
    assert losses[-1] < 0.9 * losses[0]
    assert losses == pytest.approx(expected_losses, rel=1e-12)
    torch.testing.assert_close(gradients, expected_gradients, rtol=0, atol=1e-12)


def _batch(images):
    """Large enough for the NumPy backend's threads."""
    doubled = [cuops.resize(image, scale=2) for image in images]
    return cuops.preprocess(doubled, (224, 224), fit="crop", rescale=1 / 255, channels_first=True)


@pytest.mark.filterwarnings("ignore:.*fork", "ignore:This DataLoader will create")
def test_forked_workers_run_ops_after_the_parent_has():
    torch.manual_seed(0)
    images = [torch.randint(256, (400 + n, 600, 3), dtype=torch.uint8) for n in range(8)]
    expected = tuple(DataLoader(images, 2, collate_fn=_batch))
    workers = {"num_workers": 2, "multiprocessing_context": "fork", "timeout": 60}
    assert_same(tuple(DataLoader(images, 2, collate_fn=_batch, **workers)), expected)

"""Large patches of an image whose rows start anywhere move in whole runs, and equal NumPy's."""

import itertools

import numpy as np
import pytest

import cuops
from tests.kernels.cuda.cases import offset_on_device
from tests.samples import any_bits, assert_same_bits


@pytest.mark.parametrize(
    ("dtype", "mode"), [("u1", "constant"), ("f2", "constant"), ("f4", "reflect"), ("f4", "edge")]
)
def test_emulated_runs_at_every_alignment_and_edge(emulator, dtype, mode):
    """The narrowest image lies inside one run, and the widest ends with a patch."""
    patch, stride = (130, 64), (1, 7)
    options = {"axes": (0, 1), "pad_mode": mode, "pad_value": 3 * (mode == "constant")}
    geometries = [(3, (37, 38)), (61, (19, 5)), (85, (0, 0))]
    for (width, across), skip in itertools.product(geometries, range(4)):
        x, padding = any_bits((130, width), dtype), ((skip % 2, 0), across)
        padded = np.pad(x, padding, mode, **{"constant_values": 3} if mode == "constant" else {})
        expected = np.lib.stride_tricks.sliding_window_view(padded, patch)[:, :: stride[1]]
        source = offset_on_device(x, skip)
        patches = cuops.extract_patches(source, patch, stride=stride, padding=padding, **options)
        assert_same_bits(cuops.to_numpy(patches), expected)
        assert emulator.launches[-1].name.startswith("extract_runs")

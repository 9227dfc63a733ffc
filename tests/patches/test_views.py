"""Patches of a strided input, which is read a tile at a time."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cuops
from cuops.core.dispatch import run
from cuops.core.windows import exchanged, slide
from cuops.patches.plan import ExtractPatches, FoldPatches
from tests.allocations import with_peak
from tests.kernels.numpy.tiles import numpy_in_tiles_of

SMALL = st.integers(1, 4)
WINDOWS = st.builds(
    slide, st.integers(1, 12), SMALL, SMALL, st.integers(1, 3), st.tuples(*[st.integers(0, 5)] * 2)
).filter(lambda window: window.grid)


def strided(x):
    return np.repeat(x, 2, -1)[..., ::2]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(WINDOWS, WINDOWS, st.sampled_from([(0, 1), (1, 2), (0, 2), (2, 3)]), st.data())
def test_small_tiles_give_the_bits_of_a_packed_input(down, across, axes, data):
    taps_first, mean = data.draw(st.booleans()), data.draw(st.booleans())
    windows = tuple(map(exchanged, (down, across))) if taps_first else (down, across)
    shape = [2, 3, 2, 3]
    shape[axes[0]], shape[axes[1]] = down.size, across.size
    rng = np.random.default_rng(0)
    image = rng.random(shape, np.float32)
    extract = ExtractPatches(axes, windows, "float32", b"\x01")
    fold = FoldPatches(axes, windows, "float32", mean)
    patches = rng.random(run(extract, image).shape, np.float32)
    with cuops.use_backend("numpy"):
        packed = run(extract, image), run(fold, patches)
    with numpy_in_tiles_of(data.draw(st.sampled_from([80, 400, 1800]))):
        assert run(extract, strided(image)).tobytes() == packed[0].tobytes()
        assert run(fold, strided(patches)).tobytes() == packed[1].tobytes()


@pytest.mark.parametrize("folds", [False, True])
def test_a_strided_input_is_not_copied_whole(folds):
    x = np.broadcast_to(np.float32(1), (256, 256, 8, 8, 3) if folds else (2048, 2048, 3))
    op, size = (cuops.fold_patches, (2048, 2048)) if folds else (cuops.extract_patches, 8)
    result, peak = with_peak(op, x, size, stride=8, axes=(0, 1))
    assert result.min() == result.max() == 1
    assert peak < result.nbytes + (16 << 20)

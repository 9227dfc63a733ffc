"""`preprocess_patches`, against `resize` and NumPy's reshapes."""

import numpy as np
import pytest

import cuops
from cuops import preprocess_patches
from tests.samples import assert_same_bits, noise

SHAPES, RESIZED = [(37, 50, 3), (5, 9, 7, 3), (2, 30, 11, 3)], [(12, 18), (18, 6), (6, 12)]


def images_of(dtype):
    return [noise(shape, dtype, seed=seed) for seed, shape in enumerate(SHAPES)]


def rows_of(clip, patch, merge=1, frames=1, order="CTHW"):
    """The rows of one resized ``(T, H, W, C)`` clip."""
    clip = np.concatenate([clip, *[clip[-1:]] * (-len(clip) % frames)])
    length, height, width, channels = clip.shape
    down, across = height // patch // merge, width // patch // merge
    split = clip.reshape(length // frames, frames, down, merge, patch, across, merge, patch, -1)
    rows = np.einsum(f"tTyiHxjWC->tyxij{order}", split)
    return rows.reshape(-1, frames * patch * patch * channels)


def resized_clips(images, sizes, **options):
    with cuops.use_backend("numpy"):
        return [
            np.stack([cuops.resize(frame, size, axes=(0, 1), **options) for frame in clip])
            for clip, size in zip([x if x.ndim == 4 else [x] for x in images], sizes, strict=True)
        ]


@pytest.mark.parametrize(
    ("patch", "layout"),
    [
        (3, {"merge": 2, "frames": 2}),
        (2, {"merge": 3, "frames": 3, "order": "TCHW"}),
        (6, {"order": "HWC"}),
        (3, {"order": "CHW"}),
        (1, {"merge": 2, "frames": 4, "order": "WCHT"}),
    ],
)
@pytest.mark.parametrize("like", ["pillow", "opencv", "tflite"])
def test_rows_are_the_patches_of_each_resize(patch, layout, like, backend):
    images = images_of("u1")
    patches, grid = preprocess_patches(images, RESIZED, patch, like=like, **layout)
    rows = [rows_of(clip, patch, **layout) for clip in resized_clips(images, RESIZED, like=like)]
    assert_same_bits(patches, np.concatenate(rows))
    times = [-(-length // layout.get("frames", 1)) for length in (1, 5, 2)]
    assert_same_bits(grid, np.column_stack([times, np.array(RESIZED) // patch]))


def test_padding_rows_are_zero_after_normalising(backend):
    images, mean, std = images_of("u1"), np.array([0.4, 0.5, 0.6]), np.array([0.2, 0.3, 0.25])
    out = np.full((3, 40, 54), np.nan, "f4")
    options = {"like": "pillow", "rescale": 1 / 255, "mean": mean, "std": std, "out": out}
    layout = {"merge": 2, "frames": 2}
    preprocess_patches(images, RESIZED, 3, pad_to=40, channel_order=(2, 1, 0), **layout, **options)
    for result, clip in zip(out, resized_clips(images, RESIZED, like="pillow"), strict=True):
        rows = rows_of((clip[..., ::-1] / 255 - mean) / std, 3, **layout)
        np.testing.assert_allclose(result[: len(rows)], rows, rtol=0, atol=2e-6)
        assert_same_bits(result[len(rows) :], np.zeros((40 - len(rows), 54), "f4"))


def test_the_strides_that_kernels_use_reach_the_same_elements():
    images, options = images_of("u1"), {"merge": 2, "frames": 2, "pad_to": 40, "like": "pillow"}
    abstract = [cuops.core.tracing.AbstractArray(x.shape, "uint8") for x in images]
    layout = preprocess_patches(abstract, RESIZED, 3, **options)[0].maker.request.patches
    flat = np.full(np.prod(layout.shape), 77, "u1")
    frames = [frame for clip in resized_clips(images, RESIZED, like="pillow") for frame in clip]
    for m, frame in enumerate(frames):
        y, x, c = np.indices(frame.shape)
        strides = layout.y_strides[0][m], *layout.y_strides[1:], *layout.x_strides
        digits = [digit for at in (y, x) for digit in (at // 6, at // 3 % 2, at % 3)]
        at = layout.starts[m] + c * layout.channel_stride + np.tensordot(strides, digits, 1)
        for copy in range(layout.copies[m]):
            flat[at + copy * layout.frame_stride] = frame
        flat[layout.zeros[0][m] :][: layout.zeros[1][m]] = 0
    assert_same_bits(flat, preprocess_patches(images, RESIZED, 3, **options)[0].ravel())

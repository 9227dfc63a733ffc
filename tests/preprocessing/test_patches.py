"""`preprocess_patches`, against `resize` and NumPy's reshapes."""

import numpy as np
import pytest
from PIL import Image

import cuops
from cuops import preprocess_patches
from cuops.core.tracing import AbstractArray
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
    abstract = [AbstractArray(x.shape, "uint8") for x in images]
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


@pytest.mark.parametrize("is_planar", [False, True])
@pytest.mark.parametrize("shape", [(2, 9, 7, 3), (2, 3, 9, 7, 3)], ids=["images", "clips"])
def test_a_batch_is_the_list_of_its_items(shape, is_planar, backend):
    batch = noise(shape, "u1")
    given = cuops.to_device(np.moveaxis(batch, -1, -3).copy() if is_planar else batch)
    rows = [rows_of(x, 3, frames=2) for x in resized_clips(batch, RESIZED[:2], like="pillow")]
    options = {"frames": 2, "like": "pillow", "input_channels_first": is_planar}
    for images in given, list(given):
        patches, _ = preprocess_patches(images, RESIZED[:2], 3, **options)
        assert_same_bits(cuops.to_numpy(patches), np.concatenate(rows))


@pytest.mark.parametrize("dtypes", ["i8 i8", "? ?", "c8 c8", "f4 c8", "u1 f2"])
def test_any_dtype_is_laid_out_alike(dtypes, backend):
    dtype_name, result = dtypes.split()
    images, options = images_of(dtype_name), {"method": "nearest", "dtype": result}
    patches, _ = preprocess_patches(images, RESIZED, 3, merge=2, frames=2, **options)
    rows = [rows_of(clip, 3, 2, 2) for clip in resized_clips(images, RESIZED, **options)]
    assert_same_bits(patches, np.concatenate(rows))


@pytest.mark.parametrize("step", [1, 2], ids=["packed", "stepped"])
def test_pictures_and_paths_beside_a_clip_are_weighted_by_alpha(step, tmp_path):
    clip, picture = noise((3, 9, 7, 4), "u1"), Image.fromarray(noise((20, 31, 4), "u1"))
    picture.save(tmp_path / "picture.png")
    images, out = [list(clip), picture, tmp_path / "picture.png"], np.ones((3, 50, 72 * step), "u1")
    options = {"like": "pillow", "frames": 2, "pad_to": 50, "out": out[..., ::step]}
    patches, _ = preprocess_patches(images, RESIZED, 3, **options)
    clips = resized_clips([clip], RESIZED[:1], like="pillow")
    clips += [np.asarray(picture.resize(size[::-1]))[None] for size in RESIZED[1:]]
    for result, rows in zip(patches, [rows_of(x, 3, frames=2) for x in clips], strict=True):
        assert_same_bits(result, np.pad(rows, [(0, 50 - len(rows)), (0, 0)]))


def test_no_images_have_no_rows():
    patches, grid = preprocess_patches(noise((0, 9, 7, 3)), (6, 6), 3)
    assert (patches.shape, grid.shape) == ((0, 27), (0, 3))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"patch": 2, "resized": [(2, 2), (4, 4), (4, 5)]}, ValueError, r"resized\[2\] must have"),
        ({"merge": 4}, ValueError, r"resized\[0\] .* multiples of patch \* merge, 12"),
        ({"resized": RESIZED[:2]}, ValueError, "resized must be one"),
        ({"pad_to": 59}, ValueError, r"images\[1\] must have at most pad_to=59 patches, got 60"),
        ({"pad_to": 0}, ValueError, "pad_to must be at least 1"),
        ({"patch": (3, 3)}, TypeError, "patch takes integers"),
        ({"merge": 0}, ValueError, "merge must be at least 1"),
        ({"frames": 0}, ValueError, "frames must be at least 1"),
        ({"order": "CHH"}, ValueError, "order must have each of the letters"),
        ({"order": (2, 1, 0)}, TypeError, "order must have each of the letters"),
        ({"order": "HWC", "frames": 2}, ValueError, "order must have a T"),
        ({"channel_order": (3,)}, ValueError, r"channel_order\[0\] must be under"),
        ({"resized": (2**30, 2**30), "patch": 1}, MemoryError, "too large"),
    ],
)
def test_bad_layouts_are_refused(options, error, message):
    with pytest.raises(error, match=message):
        preprocess_patches(images_of("u1"), **{"resized": RESIZED, "patch": 3} | options)


@pytest.mark.parametrize(
    ("item", "error", "message"),
    [
        (noise((0, 9, 7, 3), "u1"), ValueError, "must not be empty"),
        (noise((2, 9, 7, 4), "u1"), ValueError, "must have as many channels"),
        (noise((1, 2, 9, 7, 3), "u1"), ValueError, r"must be a rectangular \(T, H, W, C\)"),
        ([Image.new("RGB", (7, 9))] * 2, TypeError, "must be one image or a"),
        (["a.png", "b.png"], TypeError, "must be one image or a"),
    ],
)
def test_bad_clips_are_refused(item, error, message):
    with pytest.raises(error, match=rf"images\[1\] {message}"):
        preprocess_patches([noise((9, 7, 3), "u1"), item], (6, 6), 3)

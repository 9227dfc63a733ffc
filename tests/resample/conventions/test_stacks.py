"""`(N, H, W)` may be N grey images, or one image of N channels."""

import numpy as np
import pytest

import cuops
from tests.samples import assert_same_bits, noise


def one_by_one(x, size, **options):
    return np.stack([cuops.resize(image, size, **options) for image in x])


@pytest.mark.parametrize(
    ("like", "method", "dtype", "size"),
    [
        ("opencv", "linear", "u1", (6, 8)),
        ("opencv-noipp", "area", "i2", (6, 8)),
        ("opencv", "linear-exact", "u1", (6, 8)),
        ("opencv", "cubic", "u1", (7, 9)),
        ("scikit-image", "cubic", "f8", (21, 19)),
    ],
)
def test_a_stack_is_refused_where_the_readings_differ(backend, like, method, dtype, size):
    x, options = noise((16, 12, 16), dtype), {"like": like, "method": method}
    with pytest.raises(ValueError, match=r"16 grey images.*x\[:, None\].*axes=\(-2, -1\)"):
        cuops.resize(x, size, axes=(1, 2), **options)
    images = cuops.resize(x[:, None], size, axes=(-2, -1), **options)[:, 0]
    planes = cuops.resize(x[None], size, axes=(-2, -1), **options)[0]
    np.testing.assert_allclose(images, one_by_one(x, size, **options), atol=1e-12)
    assert not np.allclose(images, planes)
    assert cuops.resize(x[:4], size, axes=(1, 2), **options).shape == (4, *size)


@pytest.mark.parametrize(
    ("like", "method", "dtype", "size"),
    [
        ("opencv", "linear", "u1", (7, 9)),
        ("opencv", "nearest", "u1", (6, 8)),
        ("opencv", "area", "u1", (4, 4)),
        ("opencv", "linear", "f4", (6, 8)),
        ("opencv", "cubic", "f4", (7, 9)),
        ("opencv", "cubic", "u1", (12, 16)),
        ("opencv-noipp", "cubic", "u1", (7, 9)),
        ("scikit-image", "linear", "f4", (7, 9)),
        ("pillow", "cubic", "u1", (6, 8)),
    ],
)
def test_any_other_stack_gives_each_images_own_values(like, method, dtype, size):
    x, options = noise((16, 12, 16), dtype), {"like": like, "method": method}
    assert_same_bits(cuops.resize(x, size, axes=(1, 2), **options), one_by_one(x, size, **options))


def test_identify_refuses_a_stack_only_if_nothing_else_fits():
    x = noise((6, 12, 16), "u1")
    best = cuops.identify_resize(x, one_by_one(x, (7, 9), like="pillow"), axes=(1, 2))[0]
    assert best.max_error == 0
    clipped = one_by_one(x // 2, (21, 19), like="scikit-image", method="cubic")
    with pytest.raises(ValueError, match="6 grey images"):
        cuops.identify_resize(x // 2, clipped, axes=(1, 2))

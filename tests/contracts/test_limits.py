"""Sizes that cannot work fail at once, with the same error on both backends."""

import contextlib

import numpy as np
import pytest

import cuops
from cuops.compat import mxnet, tf, tflite
from tests.allocations import traced
from tests.contracts.ops import every_op_taking

LIMIT = 2**31
HUGE = (2**26, 2**26)  # a result of petabytes, whose plan alone would take gigabytes


def zeros_like_indices(x):
    return cuops.to_device(np.zeros(x.shape, "i4"))


#: Each takes a (1, 2, 2, 1) array, and asks for about `size`.
ENLARGING = {
    "resize": cuops.resize,
    "resize by scale": lambda x, size: cuops.resize(x, scale=[n / 2 for n in size]),
    "resize_grad": cuops.resize_grad,
    "scale_and_translate": lambda x, size: cuops.scale_and_translate(x, size, 1, 0),
    "scale_and_translate_grad": lambda x, size: cuops.scale_and_translate_grad(x, size, 1, 0),
    "upsample_nearest": lambda x, size: cuops.upsample_nearest(x, [n // 2 for n in size]),
    "extract_patches": lambda x, size: cuops.extract_patches(x, 1, padding=[n // 2 for n in size]),
    "fold_patches": lambda x, size: cuops.fold_patches(
        x.reshape(1, 1, 2, 2), size, stride=[n - 1 for n in size]
    ),
    "max_unpool": lambda x, size: cuops.max_unpool(
        x, zeros_like_indices(x), [n // 2 for n in size]
    ),
    "tf.scale_and_translate": lambda x, size: tf.scale_and_translate(x, size, (1, 1), (0, 0)),
    "tflite.resize_bilinear": tflite.resize_bilinear,
    "tflite.max_unpooling": lambda x, size: tflite.max_unpooling(
        x, zeros_like_indices(x), (2, 2), [n // 2 for n in size]
    ),
    "mxnet.upsampling_nearest": lambda x, size: mxnet.upsampling_nearest(x[..., 0], size[0] // 2),
}
enlarging = pytest.mark.parametrize("call", ENLARGING.values(), ids=list(ENLARGING))


@pytest.fixture
def tiny(backend):
    return cuops.to_device(np.ones((1, 2, 2, 1), "f4"))


@contextlib.contextmanager
def building_no_table():
    """Watches Python's and NumPy's allocations. NumPy counts a failed one too."""
    with traced() as memory:
        yield
        assert not 2**24 < memory()[1] < 2**50


@enlarging
def test_an_axis_of_2_to_the_31_is_refused(call, tiny):
    with pytest.raises(ValueError, match=r"2\*\*31"):
        call(tiny, (LIMIT, 2))


@enlarging
@pytest.mark.parametrize("size", [HUGE, (LIMIT - 4, LIMIT - 4)], ids=["petabytes", "past 64 bits"])
def test_a_result_too_large_fails_before_any_planning(call, size, tiny):
    with building_no_table(), pytest.raises(MemoryError):
        call(tiny, size)


def test_an_empty_result_whose_strides_pass_64_bits_fails_alike(tiny):
    with pytest.raises(MemoryError, match=r"a result of shape \(1, 0, 0, "):
        cuops.extract_patches(tiny, (LIMIT - 1, LIMIT - 1))


@every_op_taking("axes")
def test_an_input_axis_of_2_to_the_31_is_refused(op):
    shape = (LIMIT, *op.inner[1:])
    arrays = [np.broadcast_to(x.flat[0], shape) for x in op.inputs()]
    with pytest.raises(ValueError, match=rf"2\*\*31|{LIMIT}"):
        op(*arrays)


@pytest.mark.parametrize("op", [cuops.extract_patches, cuops.max_pool_with_argmax])
def test_a_dilated_window_of_2_to_the_31_is_refused(op, tiny):
    with pytest.raises(ValueError, match=r"dilation.*2\*\*31"):
        op(tiny, 3, dilation=LIMIT // 2)


def test_a_table_of_more_than_2_to_the_28_weights_is_refused_before_it_is_built():
    samples = 48_000 * 60 * 25
    with building_no_table(), pytest.raises(MemoryError, match="pieces"):
        cuops.compute_spans(samples, samples // 3, method="lanczos3")


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("scale", lambda x, n: cuops.resize(x, scale=n)),
        ("translation", lambda x, n: cuops.scale_and_translate(x, (2, 2), 1, n)),
        ("mean", lambda x, n: cuops.preprocess([x], 2, mean=n)),
        ("cval", lambda x, n: cuops.compat.scipy.zoom(x, 1, cval=n)),
    ],
)
def test_an_integer_past_float64_is_refused_by_name(name, call):
    with pytest.raises(ValueError, match=f"^{name} must fit a float64"):
        call(np.ones((2, 2, 1)), 10**400)

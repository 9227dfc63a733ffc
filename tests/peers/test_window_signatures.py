"""The drop-ins on windows take their originals' arguments."""

import inspect
import operator

import numpy as np
import pytest

from cuops import compat


def parameters(function):
    # TensorFlow's default dtype is compared by its name.
    listed = inspect.signature(function).parameters.values()
    return [(p.name, getattr(p.default, "name", p.default)) for p in listed]


@pytest.mark.parametrize(
    "name", ["unfold", "fold", *[f"max_{op}{n}d" for op in ("pool", "unpool") for n in (1, 2, 3)]]
)
def test_torch(name):
    from torch.nn import functional

    # The public pooling functions take *args, and pass them on to these.
    original = f"{name}_with_indices" if name.startswith("max_pool") else name
    assert parameters(getattr(compat.torch, name)) == parameters(getattr(functional, original))


@pytest.mark.parametrize(
    "path", ["image.extract_patches", "extract_volume_patches", "nn.max_pool_with_argmax"]
)
def test_tensorflow(path):
    import tensorflow as tf

    ours = getattr(compat.tf, path.rpartition(".")[2])
    assert parameters(ours) == parameters(operator.attrgetter(path)(tf))


def test_tensorflows_own_dtypes_are_taken():
    import tensorflow as tf

    pair = compat.tf.max_pool_with_argmax(np.ones((1, 2, 2, 1)), 2, 2, "SAME", "NHWC", tf.int32)
    assert pair.argmax.dtype == np.int32


@pytest.mark.parametrize(
    ("name", "op_type"),
    [("max_pool", "MaxPool"), ("max_unpool", "MaxUnpool"), ("col2im", "Col2Im")],
)
def test_onnx(name, op_type):
    from onnx import defs

    schema = defs.get_schema(op_type)
    expected = [item.name for item in schema.inputs] + sorted(schema.attributes)
    assert list(inspect.signature(getattr(compat.onnx, name)).parameters) == expected

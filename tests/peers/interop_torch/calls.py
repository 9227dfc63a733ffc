"""The ops' sample calls on tensors, and ways to compare their results."""

import numpy as np
import pytest
import torch

import cuops
from cuops.compat import onnx, scipy, tf
from cuops.compat import torch as functional
from cuops.core.backends import cuda_problem
from tests.contracts.ops import OPS, Op, _indices, each, parts
from tests.samples import BFLOAT16, assert_same_bits

NO_GPU = cuda_problem() or ("" if torch.cuda.is_available() else "this torch has no CUDA")
needs_gpu = pytest.mark.skipif(bool(NO_GPU), reason=NO_GPU)

#: The first use of forward mode makes torch script its own decompositions.
forward_mode = pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")


def _with(function, *arguments, second=None, inner=(6, 8), channels_first=False, **keywords):
    attributes = tuple(keywords.items())
    return Op(function, arguments, second, inner, False, True, channels_first, attributes)


_WEIGHTS = np.arange(1.0, 16).reshape(3, 5)
_BOXES = [[0.5, 1, 7, 5.5], [2, 0, 8, 3], [1, 1, 4, 4]]

#: Options that change how an op is differentiated or mapped.
VARIANTS = {
    "nearest": _with(cuops.resize, (9, 5), method="nearest"),
    "lanczos": _with(cuops.resize, (9, 5), method="lanczos3"),
    "complex-result": _with(cuops.resize, (9, 5), dtype="complex128"),
    "pillow": _with(cuops.resize, (9, 5), like="pillow"),
    "spline-fill": _with(scipy.zoom, (1, 1.5, 0.7, 1), mode="grid-constant", cval=2.0),
    "pad-value": _with(cuops.extract_patches, 3, stride=2, padding=1, pad_value=7),
    "reflect": _with(cuops.extract_patches, 3, stride=2, padding=2, pad_mode="reflect"),
    "mean": _with(cuops.fold_patches, (6, 8), inner=(4, 4, 3, 5), reduce="mean", weights="hann"),
    "weights": _with(cuops.fold_patches, (6, 8), inner=(4, 4, 3, 5), weights=_WEIGHTS),
    "flat": _with(cuops.max_pool_with_argmax, 3, stride=2, padding="same", index="flat"),
    "sample": _with(tf.max_pool_with_argmax, 3, 1, "SAME"),
    "last-wins": _with(cuops.max_unpool, 2, second=_indices, stride=1),
    "sum": _with(cuops.max_unpool, 2, second=_indices, stride=1, reduce="sum"),
    "area": _with(functional.interpolate, (4, 5), channels_first=True, mode="area"),
    "column-major": _with(onnx.max_pool, channels_first=True, kernel_shape=(2, 3), storage_order=1),
    "letterbox": _with(cuops.preprocess, (5, 5), fit="pad", pad_value=3, mean=1, std=2, dtype="f8"),
    "boxes": _with(cuops.preprocess, (3, 4), boxes=_BOXES, box_index=[1, 1, 1], flip=[1, 0, 1]),
    "crops": _with(cuops.preprocess, (3, 4), boxes=[[-1, 2, 5, 8]] * 2, crop_first=True),
}

every_call = pytest.mark.parametrize(
    "op", [*OPS, *VARIANTS.values()], ids=[*[op.name for op in OPS], *VARIANTS]
)

#: One for each kind of request.
_KINDS = ("resize", "preprocess", "extract_patches", "fold_patches", "max_pool_with_argmax")
_UNPOOLS = ("max_unpool", "tflite.max_unpooling", "torch.max_unpool2d")
every_request = each([op for op in OPS if op.name in _KINDS + _UNPOOLS])

_FLOAT32_ONLY = ("tf.scale_and_translate_grad", "tflite.resize_bilinear")


def tensor(x):
    if x.dtype == BFLOAT16:
        return torch.from_numpy(x.view("u2")).view(torch.bfloat16)
    return torch.from_numpy(x)


def array(x):
    if x.dtype == torch.bfloat16:
        return array(x.view(torch.uint16)).view(BFLOAT16)
    return x.numpy(force=True)


def tensors(op, **options):
    return [tensor(x) for x in op.inputs(**options)]


def distinct(shape, dtype=torch.float64, seed=0):
    """Values 1/64 apart or more, so that a smaller step changes no maximum."""
    order = np.random.default_rng(seed).permutation(np.prod(shape)).reshape(shape)
    return torch.from_numpy(order / 64).to(dtype)


def of_first(op, dtype=torch.float64, **options):
    """The op's first result as a function of its first input, and such an input."""
    x, *others = tensors(op, **options)
    first = (lambda x: x.float()) if op.name in _FLOAT32_ONLY else (lambda x: x)
    return (lambda x: parts(op(first(x), *others))[0]), distinct(x.shape, dtype)


def assert_same(actual, expected):
    """Bit for bit. `expected` may hold NumPy arrays."""
    for got, want in zip(parts(actual), parts(expected), strict=True):
        assert isinstance(got, torch.Tensor)
        assert_same_bits(array(got), array(want) if isinstance(want, torch.Tensor) else want)

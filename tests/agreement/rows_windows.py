"""Patches, folding, pooling and unpooling: the drop-ins of torch, ONNX and TensorFlow."""

import functools
import importlib
import math
import operator

import numpy as np

from cuops import compat
from tests.agreement.table import CLOSE, EQUAL, Library, Row, Trial, installed
from tests.samples import noise


class Geometry:
    """Random windows over `count` axes, of which at least one fits and none is only padding."""

    def __init__(self, seed, count, even=True):
        self.seed, self.rng = seed, np.random.default_rng(seed)
        self.taps, self.stride, self.dilation = (
            self.rng.integers(1, top, count) for top in (5, 5, 4)
        )
        self.before = self.rng.integers(0, self.taps // 2 + 1)
        self.after = self.before if even else self.rng.integers(0, self.taps // 2 + 1)
        self.extent = (self.taps - 1) * self.dilation + 1
        least = np.maximum(self.extent - self.before - self.after, self.dilation)
        self.size = least + self.rng.integers(0, (40, 14, 5)[count - 1], count)
        self.grid = (self.size + self.before + self.after - self.extent) // self.stride + 1
        self.pads = np.concatenate([self.before, self.after])
        self.lead = tuple(self.rng.integers(1, (3, 4)).tolist())

    def coin(self):
        return bool(self.rng.integers(2))

    def data(self, shape, dtype="f4"):
        """Floats have many ties, of both zeros too, on odd seeds."""
        x = noise(tuple(map(int, shape)), dtype, self.seed)
        return np.rint(4 * x - 2) if self.seed % 2 and x.dtype.kind == "f" else x

    def columns(self, dtype="f4"):
        batch, channels = self.lead
        return self.data((batch, channels * self.taps.prod(), self.grid.prod()), dtype)

    def unpooled_size(self):
        return (self.grid - 1) * self.stride + self.taps - self.before - self.after

    def with_room_to_unpool(self):
        self.grid += self.unpooled_size() < 1
        return self


def _trial(peer, module, name, *arrays, **options):
    options = {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in options.items()}
    ours = functools.partial(getattr(module, name), *arrays, **options)
    return Trial(arrays[0], ours, functools.partial(peer, name, *arrays, **options))


def _torch(name, *arrays, **options):
    import torch

    torch.set_num_threads(1)  # with more, any of the values that share an index may win
    result = getattr(torch.nn.functional, name)(*map(torch.from_numpy, arrays), **options)
    return tuple(x.numpy() for x in result) if isinstance(result, tuple) else result.numpy()


def _torch_trial(g, name, *arrays, **options):
    arrays = [x[0] for x in arrays] if g.coin() else arrays
    options |= {"kernel_size": g.taps, "stride": g.stride, "padding": g.before}
    return _trial(_torch, compat.torch, name, *arrays, **options)


def _unfold(seed):
    g = Geometry(seed, 2)
    return _torch_trial(g, "unfold", g.data((*g.lead, *g.size)), dilation=g.dilation)


def _fold(seed):
    g = Geometry(seed, 2)
    return _torch_trial(g, "fold", g.columns(), output_size=g.size, dilation=g.dilation)


def _torch_pool(count, seed):
    g = Geometry(seed, count)
    options = {"dilation": g.dilation, "ceil_mode": g.coin(), "return_indices": seed % 4 != 3}
    if count == 3:  # torch refuses a volume smaller than the kernel, whatever the padding
        g.size = np.maximum(g.size, g.taps)
    return _torch_trial(g, f"max_pool{count}d", g.data((*g.lead, *g.size)), **options)


def _torch_unpool(count, seed):
    g = Geometry(seed, count).with_room_to_unpool()
    size, options = g.unpooled_size(), {}
    if g.coin():
        size = np.maximum(size + g.rng.integers(1 - g.stride, g.stride), 1)
        options["output_size"] = [*g.lead * g.coin(), *size.tolist()]
    x = g.data((*g.lead, *g.grid))
    indices = g.rng.integers(0, size.prod(), x.shape)
    return _torch_trial(g, f"max_unpool{count}d", x, indices, **options)


def _onnx(name, *arrays, **attributes):
    from onnx import helper
    from onnx.reference import ReferenceEvaluator

    feeds = {f"input{number}": x for number, x in enumerate(arrays)}
    operator_name = {"max_pool": "MaxPool", "max_unpool": "MaxUnpool", "col2im": "Col2Im"}[name]
    outputs = ["Y", "Indices"] if name == "max_pool" else ["Y"]
    node = helper.make_node(operator_name, list(feeds), outputs, **attributes)
    if name != "max_pool":
        return tuple(ReferenceEvaluator(node).run(None, feeds))
    # The reference MaxPool is wrong at stride 1.
    from onnxruntime import InferenceSession

    dtype_name = helper.np_dtype_to_tensor_dtype(arrays[0].dtype)
    inputs = [helper.make_tensor_value_info("input0", dtype_name, arrays[0].shape)]
    graph = helper.make_graph(
        [node], name, inputs, map(helper.make_empty_tensor_value_info, outputs)
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 22)], ir_version=10)
    return tuple(InferenceSession(model.SerializeToString()).run(None, feeds))


def _onnx_pool(dtype, seed):
    g = Geometry(seed, 1 + (seed + 1) % 3, even=False)
    options = {"kernel_shape": g.taps, "strides": g.stride, "dilations": g.dilation, "pads": g.pads}
    options |= {"ceil_mode": int(g.coin()), "storage_order": int(g.coin())}
    return _trial(_onnx, compat.onnx, "max_pool", g.data((*g.lead, *g.size), dtype), **options)


def _onnx_auto_pad(seed):
    g = Geometry(seed, 1 + (seed + 1) % 3)
    mode = str(g.rng.choice(["VALID", "SAME_UPPER", "SAME_LOWER"]))
    options = {"kernel_shape": g.taps, "strides": g.stride, "auto_pad": mode}
    x = g.data((*g.lead, *np.maximum(g.size, g.taps)))
    return _trial(_onnx, compat.onnx, "max_pool", x, ceil_mode=int(g.coin()), **options)


def _onnx_unpool(seed):
    g = Geometry(seed, 1 + seed % 3, even=False).with_room_to_unpool()
    x, shape = g.data((*g.lead, *g.grid)), np.array([*g.lead, *g.unpooled_size()])
    given = [shape := shape + g.rng.integers(0, 3, len(shape))] if g.coin() else []
    arrays = x, g.rng.integers(0, math.prod(shape), x.shape), *given
    options = {"kernel_shape": g.taps, "strides": g.stride, "pads": g.pads}
    return _trial(_onnx, compat.onnx, "max_unpool", *arrays, **options)


def _col2im(seed):
    g = Geometry(seed, 3 if seed % 5 == 4 else 2, even=False)
    options = {"strides": g.stride, "dilations": g.dilation, "pads": g.pads}
    return _trial(_onnx, compat.onnx, "col2im", g.columns(), g.size, g.taps, **options)


_TENSORFLOW_HOMES = {"extract_patches": "image.", "max_pool_with_argmax": "nn."}


def _tensorflow(name, *arrays, **options):
    path = _TENSORFLOW_HOMES.get(name, "") + name
    result = operator.attrgetter(path)(importlib.import_module("tensorflow"))(*arrays, **options)
    return tuple(x.numpy() for x in result) if isinstance(result, tuple) else result.numpy()


def _tensorflow_trial(g, name, dtype, **options):
    same = g.coin()
    size = g.rng.integers(1, g.size + 1) if same else np.maximum(g.size, g.extent)
    x = g.data((g.lead[0], *size, g.rng.choice([1, 3, 8])), dtype)
    options = {k: np.r_[1, v, 1] if isinstance(v, np.ndarray) else v for k, v in options.items()}
    return _trial(_tensorflow, compat.tf, name, x, padding="SAME" if same else "VALID", **options)


def _patches(seed):
    g = Geometry(seed, 2)
    options = {"sizes": g.taps, "strides": g.stride, "rates": g.dilation}
    return _tensorflow_trial(g, "extract_patches", ("f4", "u1", "f2", "i8")[seed % 4], **options)


def _volume_patches(seed):
    g = Geometry(seed, 3)
    return _tensorflow_trial(g, "extract_volume_patches", "u1", ksizes=g.taps, strides=g.stride)


def _argmax(seed):
    g = Geometry(seed, 2)
    options = {"ksize": g.taps.tolist(), "strides": g.stride, "include_batch_in_index": g.coin()}
    return _tensorflow_trial(g, "max_pool_with_argmax", "f4", **options)


def _row(library, name, trial, bar=EQUAL, note=""):
    return Row(name + note, f"compat.{library}.{name}(...)", bar, trial)


def _onnx_version():
    return f"{installed('onnx')()} (MaxPool: ONNX Runtime {installed('onnxruntime')()})"


LIBRARIES = [
    Library(
        "torch windows",
        installed("torch"),
        [
            _row("torch", "unfold", _unfold),
            _row("torch", "fold", _fold, CLOSE),
            *[
                _row("torch", f"{name}{count}d", functools.partial(trial, count))
                for name, trial in (("max_pool", _torch_pool), ("max_unpool", _torch_unpool))
                for count in (1, 2, 3)
            ],
        ],
    ),
    Library(
        "ONNX windows",
        _onnx_version,
        [
            _row("onnx", "max_pool", functools.partial(_onnx_pool, "f4"), note=", float32"),
            _row("onnx", "max_pool", functools.partial(_onnx_pool, "i1"), note=", int8"),
            _row("onnx", "max_pool", _onnx_auto_pad, note=", auto_pad"),
            _row("onnx", "max_unpool", _onnx_unpool),
            _row("onnx", "col2im", _col2im, CLOSE),
        ],
    ),
    Library(
        "TensorFlow windows",
        lambda: importlib.import_module("tensorflow").__version__,
        [
            _row("tf", "extract_patches", _patches),
            _row("tf", "extract_volume_patches", _volume_patches),
            _row("tf", "max_pool_with_argmax", _argmax),
        ],
    ),
]

"""`compat.tflite.resize_bilinear` against each of LiteRT's three kernels."""

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from cuops.compat import tflite
from tests.samples import assert_same_bits, noise

RESOLVERS = {
    "reference": OpResolverType.BUILTIN_REF,
    "optimized": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    "xnnpack": OpResolverType.AUTO,
}
FLAGS = [(False, False), (True, False), (False, True)]
DTYPES = ["float32", "uint8", "int8", "int16"]


def tensor(shape, dtype, buffer=0):
    result = schema.TensorT()
    result.shape, result.buffer = list(shape), buffer
    result.type = getattr(schema.TensorType, dtype.upper())
    if dtype not in ("float32", "int32"):
        result.quantization = schema.QuantizationParametersT()
        result.quantization.scale, result.quantization.zeroPoint = [1.0], [0]
    return result


def model_of_one_resize(x, size, align_corners, half_pixel_centers):
    code = schema.OperatorCodeT()
    code.builtinCode = code.deprecatedBuiltinCode = schema.BuiltinOperator.RESIZE_BILINEAR
    code.version = 3
    operator = schema.OperatorT()
    operator.inputs, operator.outputs = [0, 1], [2]
    operator.builtinOptionsType = schema.BuiltinOptions.ResizeBilinearOptions
    operator.builtinOptions = schema.ResizeBilinearOptionsT()
    operator.builtinOptions.alignCorners = align_corners
    operator.builtinOptions.halfPixelCenters = half_pixel_centers
    graph = schema.SubGraphT()
    graph.inputs, graph.outputs, graph.operators = [0], [2], [operator]
    graph.tensors = [
        tensor(x.shape, x.dtype.name),
        tensor([2], "int32", buffer=1),
        tensor([x.shape[0], *size, x.shape[3]], x.dtype.name),
    ]
    model = schema.ModelT()
    model.version, model.operatorCodes, model.subgraphs = 3, [code], [graph]
    model.buffers = [schema.BufferT(), schema.BufferT()]
    model.buffers[1].data = np.array(size, "i4").view("u1")
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def check(x, size, flags, variant):
    interpreter = Interpreter(
        model_content=model_of_one_resize(x, size, *flags),
        experimental_op_resolver_type=RESOLVERS[variant],
    )
    interpreter.allocate_tensors()
    interpreter.set_tensor(0, x)
    interpreter.invoke()
    expected = interpreter.get_tensor(2)
    actual = tflite.resize_bilinear(x, size, *flags, variant=variant)
    if x.dtype == "float32":
        np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-6, strict=True)
    else:
        assert_same_bits(actual, expected)


@pytest.mark.parametrize("variant", RESOLVERS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_random_shapes(backend, dtype, variant):
    # Up to 40 outputs, the fixed-point positions cannot drift out of LiteRT's tensor.
    for seed in range(510 if backend == "numpy" else 12):
        rng = np.random.default_rng(seed)
        height, width, *size = rng.integers(1, rng.choice([4, 41], 4, p=[0.2, 0.8])).tolist()
        if seed % 10 == 0:  # the optimised kernel has a path for doubling
            height, width = height // 2 + 1, width // 2 + 1
            size = [2 * height, 2 * width]
        x = noise((rng.integers(1, 3), height, width, rng.choice([1, 2, 3, 4, 19])), dtype, seed)
        check(x, size, FLAGS[seed % 3], variant)


@pytest.mark.parametrize("variant", RESOLVERS)
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("source", "size"),
    [((480, 640), (224, 224)), ((7, 640), (9, 1920)), ((4000, 5), (3001, 8))],
)
def test_long_axes(backend, source, size, dtype, variant):
    for flags in FLAGS if backend == "numpy" else FLAGS[-1:]:
        check(noise((1, *source, 3), dtype), size, flags, variant)

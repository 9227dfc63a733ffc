"""Run one resize operator in LiteRT's interpreter."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

RESOLVERS = {
    "reference": OpResolverType.BUILTIN_REF,
    "optimized": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    "xnnpack": OpResolverType.AUTO,
}
OPERATORS = {
    "linear": (schema.BuiltinOperator.RESIZE_BILINEAR, "ResizeBilinearOptions"),
    "nearest": (schema.BuiltinOperator.RESIZE_NEAREST_NEIGHBOR, "ResizeNearestNeighborOptions"),
}


def resize(method, x, size, align_corners, half_pixel_centers, variant="optimized"):
    interpreter = Interpreter(
        model_content=_model(method, x, size, align_corners, half_pixel_centers),
        experimental_op_resolver_type=RESOLVERS[variant],
    )
    interpreter.allocate_tensors()
    interpreter.set_tensor(0, x)
    interpreter.invoke()
    return interpreter.get_tensor(2)


def _tensor(shape, dtype, buffer=0):
    result = schema.TensorT()
    result.shape, result.buffer = list(shape), buffer
    result.type = getattr(schema.TensorType, dtype.upper())
    if dtype in ("uint8", "int8", "int16"):
        result.quantization = schema.QuantizationParametersT()
        result.quantization.scale, result.quantization.zeroPoint = [1.0], [0]
    return result


def _model(method, x, size, align_corners, half_pixel_centers):
    builtin, options = OPERATORS[method]
    code = schema.OperatorCodeT()
    code.builtinCode = code.deprecatedBuiltinCode = builtin
    code.version = 3
    operator = schema.OperatorT()
    operator.inputs, operator.outputs = [0, 1], [2]
    operator.builtinOptionsType = getattr(schema.BuiltinOptions, options)
    operator.builtinOptions = getattr(schema, f"{options}T")()
    operator.builtinOptions.alignCorners = align_corners
    operator.builtinOptions.halfPixelCenters = half_pixel_centers
    graph = schema.SubGraphT()
    graph.inputs, graph.outputs, graph.operators = [0], [2], [operator]
    graph.tensors = [
        _tensor(x.shape, x.dtype.name),
        _tensor([2], "int32", buffer=1),
        _tensor([x.shape[0], *size, x.shape[3]], x.dtype.name),
    ]
    model = schema.ModelT()
    model.version, model.operatorCodes, model.subgraphs = 3, [code], [graph]
    model.buffers = [schema.BufferT(), schema.BufferT()]
    model.buffers[1].data = np.array(size, "i4").view("u1")
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())

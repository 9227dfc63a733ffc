"""ONNX Runtime's Resize, with the operator's attributes drawn at random."""

from functools import partial

import numpy as np

from cuops.compat.onnx import resize
from cuops.resample.conventions.onnx import COORDINATES, CROP, NEAREST_MODES
from tests.agreement.images import draw
from tests.agreement.table import CLOSE, EQUAL, ONE_LEVEL, Library, Row, Trial, installed


def runtime_resize(x, roi=None, scales=None, sizes=None, **attributes):
    import onnxruntime
    from onnx import helper

    inputs = {"X": x, "roi": roi, "scales": scales, "sizes": sizes}
    given = {name: np.ascontiguousarray(v) for name, v in inputs.items() if v is not None}
    types = {name: helper.np_dtype_to_tensor_dtype(v.dtype) for name, v in given.items()}
    graph = helper.make_graph(
        [helper.make_node("Resize", [n * (n in given) for n in inputs], ["Y"], **attributes)],
        "resize",
        [helper.make_tensor_value_info(name, types[name], given[name].shape) for name in given],
        [helper.make_tensor_value_info("Y", types["X"], None)],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=9)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, given)[0]


def _extent(rng, source, size):
    """`scales` or `sizes`, and a policy that leaves no axis empty or far longer than asked."""
    ratios = np.divide(size, source)
    if rng.integers(2):
        return {"scales": np.float32(ratios + rng.uniform(0.01, 0.99, 2) / source)}
    policies = ["stretch"]
    if ratios.max() < 3 * ratios.min() and ratios.min() * min(source) > 1:
        policies += ["not_larger", "not_smaller"]
    return {"sizes": np.int64(size), "keep_aspect_ratio_policy": str(rng.choice(policies))}


def _options(rng, source, size, mode, antialias):
    coordinates = str(rng.choice(list(COORDINATES)))
    options = {"mode": mode, "antialias": antialias, "axes": [2, 3], **_extent(rng, source, size)}
    options["coordinate_transformation_mode"] = coordinates
    options["nearest_mode"] = str(rng.choice(list(NEAREST_MODES)))
    options["cubic_coeff_a"] = float(rng.choice([-0.75, -0.5]))
    options["exclude_outside"] = int(rng.integers(2) and (antialias or mode == "cubic"))
    if coordinates == CROP:
        options["roi"] = np.float32([*rng.uniform(-0.2, 0.4, 2), *rng.uniform(0.6, 1.2, 2)])
        options["extrapolation_value"] = float(rng.integers(3))
    return options


def _skips_work(x, options):
    """Whether ONNX Runtime may copy an axis that keeps its size, though the samples move."""
    source = np.array(x.shape[2:])
    policy = options.get("keep_aspect_ratio_policy")
    if policy is None:
        return (np.floor(source * options["scales"]) == source).any()
    if policy == "stretch":
        return "roi" in options and (options["sizes"] == source).any()
    scale = (min if policy == "not_larger" else max)(options["sizes"] / source)
    return (abs(source * scale - source) <= 0.51).any()


def _trial(mode, antialias, dtype, seed):
    image, size, rng = draw(seed, dtype)
    x = np.moveaxis(image, -1, 0)[None]
    while _skips_work(x, options := _options(rng, x.shape[2:], size, mode, antialias)):
        pass
    return Trial(x, lambda: resize(x, **options), lambda: runtime_resize(x, **options))


def _row(mode, antialias, dtype, bar):
    name = f"{mode}{', antialias' * antialias}, {dtype}"
    call = f'compat.onnx.resize(X, ..., mode="{mode}"{", antialias=1" * antialias})'
    return Row(name, call, bar, partial(_trial, mode, antialias, dtype))


ROWS = [
    _row("nearest", 0, "float32", EQUAL),
    _row("nearest", 0, "uint8", EQUAL),
    *(
        _row(mode, antialias, "float32", CLOSE)
        for mode in ("linear", "cubic")
        for antialias in (0, 1)
    ),
    _row("linear", 0, "uint8", ONE_LEVEL),
    _row("linear", 0, "int8", ONE_LEVEL),
    _row("linear", 1, "uint8", ONE_LEVEL),
    _row("cubic", 1, "uint8", ONE_LEVEL),
]

LIBRARIES = [Library("ONNX Runtime", installed("onnxruntime"), ROWS)]

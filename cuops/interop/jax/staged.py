"""Under `jit`, XLA calls back into Python with its own buffers, which are filled in place.

`jax.pure_callback` would copy the results, and on a GPU take every array through the host. The
callbacks run on XLA's threads, so they never call JAX, whose work might wait for those threads.
"""

import ctypes
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NoReturn

import jax
import numpy as np
from jax.experimental.buffer_callback import buffer_callback
from jax.interpreters import mlir

from cuops.core.arrays import dtype_name_of
from cuops.interop import cuda
from cuops.interop.calls import Call
from cuops.interop.jax import eager

_C_LIBRARY = ctypes.PyDLL("ucrtbase" if os.name == "nt" else None)
_FloatModes = ctypes.c_uint64 * 16  # room for any platform's fenv_t


def lowering(callback: Callable[..., None]) -> Any:
    def stage(*arrays: Any, call: Call) -> Any:
        if callback is on_cuda:
            cuda.require("a JAX function that is compiled for a GPU")
        results = [jax.ShapeDtypeStruct(*result) for result in call.results(arrays)]
        return buffer_callback(partial(callback, call), results)(*arrays)

    return mlir.lower_fun(stage)


def on_cpu(call: Call, context: Any, outputs: Sequence[Any], *inputs: Any) -> None:
    _fill(call, np.asarray, inputs, outputs)


def on_cuda(call: Call, context: Any, outputs: Sequence[Any], *inputs: Any) -> None:
    """Kernels join XLA's own stream, so nothing waits."""
    _, device = inputs[0].__dlpack_device__()
    with cuda.on_stream(device, context.stream):
        _fill(call, eager.lent, inputs, outputs)


def _fill(
    call: Call, view: Callable[[Any], Any], inputs: Sequence[Any], outputs: Sequence[Any]
) -> None:
    dtype_names = [dtype_name_of("the array", x) for x in (*inputs, *outputs)]
    with _keeping_subnormals():
        call.fill(list(map(view, inputs)), list(map(view, outputs)), dtype_names)


def _float_modes() -> Any:
    modes = _FloatModes()
    _C_LIBRARY.fegetenv(modes)
    return modes


_USUAL_MODES = _float_modes()


@contextmanager
def _keeping_subnormals() -> Iterator[None]:
    """XLA has the CPU flush them to zero, which a thread that we started here would do for good."""
    modes = _float_modes()
    _C_LIBRARY.fesetenv(_USUAL_MODES)
    try:
        yield
    finally:
        _C_LIBRARY.fesetenv(modes)


def refuse_platform(context: Any, *arrays: Any, call: Call) -> NoReturn:
    platforms = context.platforms or context.module_context.platforms
    raise no_backend_for("the arrays of a compiled cuops function", " and ".join(platforms))


def no_backend_for(name: str, device: object) -> TypeError:
    return TypeError(
        f"{name} must be on the CPU or a CUDA device, got {device}; "
        "move the data with jax.device_put(x, jax.devices('cpu')[0])"
    )

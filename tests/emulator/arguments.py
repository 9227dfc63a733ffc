"""Checks a launch's Python arguments against the kernel's signature, which CuPy never does."""

from collections.abc import Sequence
from typing import Any

import cupy
import numpy as np

from tests.emulator import memory
from tests.emulator.device import KernelError
from tests.emulator.native import Parameter, Region, Space

STRUCT, BFLOAT16 = b"V", b"E"
POINTER_BYTES = 8
WIDEST_VECTOR_BYTES = 16


def check(name: str, parameters: Sequence[Parameter], arguments: Sequence[Any]) -> None:
    """Raise KernelError unless the kernel would receive each argument as it was meant."""
    if len(arguments) != len(parameters):
        raise KernelError(f"{name} takes {len(parameters)} arguments, got {len(arguments)}")
    for position, (parameter, argument) in enumerate(zip(parameters, arguments, strict=True)):
        if not _accepts(parameter, argument):
            raise KernelError(
                f"{name}: argument {position} must be {_wanted(parameter)}, got {_given(argument)}"
            )


def as_bytes(argument: Any) -> bytes:
    """Return what the kernel receives for a checked argument."""
    if isinstance(argument, np.generic | np.ndarray):
        return argument.tobytes()
    address: int = 0 if argument is None else argument.data.ptr
    return address.to_bytes(POINTER_BYTES, "little")


def regions(parameters: Sequence[Parameter], arguments: Sequence[Any]) -> list[Region]:
    """Return the global memory that the arguments let the kernel touch."""
    found = []
    for parameter, argument in zip(parameters, arguments, strict=True):
        if not isinstance(argument, cupy.ndarray):
            continue
        space = Space.READ_ONLY if parameter.is_const else Space.GLOBAL
        found.append(Region(*memory.extent(argument), space))
        if _is_table(parameter):
            words = np.frombuffer(memory.host_view(argument).tobytes(), np.uint64)
            found += [Region(*extent, Space.READ_ONLY) for extent in memory.allocations_at(words)]
    return found


def _is_table(parameter: Parameter) -> bool:
    """Whether it points to records that may hold addresses. No vector type is that wide."""
    is_record = parameter.kind == STRUCT and parameter.size > WIDEST_VECTOR_BYTES
    return bool(is_record and parameter.is_const and parameter.size % POINTER_BYTES == 0)


def _accepts(parameter: Parameter, argument: Any) -> bool:
    if parameter.is_pointer:
        if not isinstance(argument, cupy.ndarray):
            return argument is None
        return parameter.kind == STRUCT or _is_element(parameter, argument.dtype)
    if parameter.kind == STRUCT:
        is_record = isinstance(argument, np.void | np.ndarray) and argument.dtype.kind == "V"
        return is_record and argument.size == 1 and argument.itemsize == parameter.size
    return isinstance(argument, np.generic) and _is_element(parameter, argument.dtype)


def _is_element(parameter: Parameter, dtype: np.dtype[Any]) -> bool:
    if parameter.kind == BFLOAT16:
        return dtype.name in ("bfloat16", "uint16")
    return (dtype.kind.encode(), dtype.itemsize) == (parameter.kind, parameter.size)


def _wanted(parameter: Parameter) -> str:
    if parameter.kind == STRUCT:
        return "a CuPy array" if parameter.is_pointer else f"one record of {parameter.size} bytes"
    code = f"{parameter.kind.decode()}{parameter.size}"
    dtype_name = "bfloat16" if parameter.kind == BFLOAT16 else np.dtype(code).name
    return f"a CuPy array of {dtype_name}" if parameter.is_pointer else f"a NumPy {dtype_name}"


def _given(argument: Any) -> str:
    kind = f"{type(argument).__module__}.{type(argument).__name__}"
    if isinstance(argument, np.void | np.ndarray | cupy.ndarray):
        return f"{kind} of {argument.dtype} ({argument.nbytes} bytes)"
    return kind

"""Read the files of cuda_src: their text, and the constants and structs that they declare.

Python takes tile sizes and struct layouts from here, so that they cannot drift from the kernels'.
"""

import functools
import re
from pathlib import Path
from typing import Any

import numpy as np

_PACKAGE = Path(__file__).parents[2]
# A wheel carries the folder inside the package; a checkout has it beside.
FOLDER = next(p for p in (_PACKAGE / "cuda_src", _PACKAGE.parent / "cuda_src") if p.is_dir())

_INCLUDE = re.compile(r'#include "(.+)"')
_FIELD_TYPES = {
    "int": "i4",
    "u32": "u4",
    "i64": "i8",
    "u64": "u8",
    "float": "f4",
    "double": "f8",
}
_DIVISORS = ("value", "multiplier", "shift"), ("value", "fraction", "shift")


@functools.cache
def text(file: str) -> str:
    """The file with our headers joined in: CuPy's disk cache would miss a change in a header."""
    return "\n".join(_joined_lines(file, set())) + "\n"


def _joined_lines(file: str, seen: set[str]) -> list[str]:
    seen.add(file)
    lines = [f'#line 1 "{file}"']
    for number, line in enumerate((FOLDER / file).read_text("utf-8").splitlines(), 1):
        include = _INCLUDE.match(line)
        if include and include[1] not in seen:
            lines += [*_joined_lines(include[1], seen), f'#line {number + 1} "{file}"']
        else:
            lines.append("" if include or line == "#pragma once" else line)
    return lines


@functools.cache
def constant(file: str, name: str) -> int:
    """The value in the file's ``constexpr int name = 123;``."""
    (value,) = re.findall(rf"^constexpr int {name} = (\d+);", text(file), re.MULTILINE)
    return int(value)


@functools.cache
def struct_dtype(file: str, name: str) -> np.dtype[Any]:
    """The layout of a struct of plain fields: numbers, other such structs, and arrays of them."""
    (body,) = re.findall(rf"^struct {name} {{(.*?)}};", text(file), re.MULTILINE | re.DOTALL)
    fields: list[tuple[str, Any, tuple[int, ...]]] = []
    for declaration in re.sub(r"//.*", "", body).split(";")[:-1]:
        kind, declarators = declaration.split(maxsplit=1)
        dtype = _FIELD_TYPES.get(kind) or struct_dtype(file, kind)
        for field, length in re.findall(r"(\w+)(?:\[(\w+)\])?", declarators):
            shape = (int(length) if length.isdigit() else constant(file, length),) if length else ()
            fields.append((field, dtype, shape))
    return np.dtype(fields, align=True)


def record(file: str, name: str, /, **fields: Any) -> np.ndarray[Any, Any]:
    """A struct to pass by value, with every field given by name.

    A nested struct is a dict, a `Divisor` or `LongDivisor` is the int to divide by, and an array
    is a sequence, whose missing tail is zero. A number that does not fit its field raises.
    """
    dtype = struct_dtype(file, name)
    return np.array(_filled(dtype, fields), dtype)


def _filled(dtype: np.dtype[Any], value: Any) -> Any:
    if dtype.subdtype:
        item, (length,) = dtype.subdtype
        return [_filled(item, v) for v in value] + [np.zeros((), item)] * (length - len(value))
    if dtype.names is None:
        return value.item() if isinstance(value, np.generic) else value  # a Python int is checked
    if dtype.names in _DIVISORS:
        value = _divisor(int(value), dtype.names)
    if set(value) != set(dtype.names):
        raise TypeError(f"the struct has fields {dtype.names}, got {tuple(value)}")
    return tuple(_filled(dtype[name], value[name]) for name in dtype.names)


def _divisor(value: int, fields: tuple[str, ...]) -> dict[str, int]:
    shift = (value - 1).bit_length()
    fraction = (((1 << shift) - value) << 64) // value
    both = {
        "value": value,
        "shift": shift,
        "fraction": fraction,
        "multiplier": (fraction >> 32) + 1,
    }
    return {name: both[name] for name in fields}

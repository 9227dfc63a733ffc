"""Read the files of cuda_src: their text, and the constants and structs that they declare.

Python takes tile sizes and struct layouts from here, so that they cannot drift from the kernels'.
"""

import functools
import re
from collections.abc import Callable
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
    return np.array(_struct_filler(file, name)(fields), dtype)


@functools.cache
def _struct_filler(file: str, name: str) -> Callable[[Any], Any]:
    return _filler(struct_dtype(file, name))


def _filler(dtype: np.dtype[Any]) -> Callable[[Any], Any]:
    """A function from a value, as `record` takes it, to what NumPy takes for this dtype."""
    if dtype.subdtype:
        item, (length,) = dtype.subdtype
        fill, zero = _filler(item), np.zeros((), item)
        return lambda values: [*map(fill, values), *[zero] * (length - len(values))]
    names = dtype.names
    if names is None:
        return _plain
    if names in _DIVISORS:
        return functools.partial(_divisor, is_long="fraction" in names)
    fillers, known = [(name, _filler(dtype[name])) for name in names], set(names)

    def fill_struct(fields: dict[str, Any]) -> tuple[Any, ...]:
        if fields.keys() != known:
            raise TypeError(f"the struct has fields {names}, got {tuple(fields)}")
        return tuple([fill(fields[name]) for name, fill in fillers])

    return fill_struct


def _plain(value: Any) -> Any:
    """NumPy checks that a Python int fits its field, and would wrap one of its own."""
    return value if type(value) is int or not isinstance(value, np.generic) else value.item()


def _divisor(value: int, is_long: bool) -> tuple[int, int, int]:
    value = int(value)
    shift = (value - 1).bit_length()
    fraction = (((1 << shift) - value) << 64) // value
    return value, fraction if is_long else (fraction >> 32) + 1, shift

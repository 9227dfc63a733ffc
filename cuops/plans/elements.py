"""The element types, by name. A name stands in for a dtype because NumPy has no bfloat16."""

from typing import Any

import numpy as np

INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
FLOATS = ("float16", "bfloat16", "float32", "float64")
REAL_PART = {"complex64": "float32", "complex128": "float64"}
ELEMENTS = ("bool", *INTEGERS, *FLOATS, *REAL_PART)

#: What JAX gives in place of each 64-bit element, unless told otherwise.
NARROWED = {"int64": "int32", "uint64": "uint32", "float64": "float32", "complex128": "complex64"}

#: The dtype that holds each element inside a backend.
STORAGE: dict[str, np.dtype[Any]] = {
    element: np.dtype("uint16" if element == "bfloat16" else element) for element in ELEMENTS
}

_WIDE = frozenset({"int32", "int64", "uint32", "uint64", "float64", "complex128"})


def sum_element(*elements: str) -> str:
    """The real type in which sums run when they read or write these elements."""
    return "float32" if _WIDE.isdisjoint(elements) else "float64"

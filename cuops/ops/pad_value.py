"""Check a `pad_value`, and spell it in the result's element."""

import numbers
from typing import Any

import numpy as np

from cuops.backends.numpy.convert import narrow, widen
from cuops.ops.arguments import scalar
from cuops.plans.elements import FLOATS, REAL_PART, STORAGE


def pad_bytes(value: Any, element: str) -> bytes:
    """The bytes of `pad_value` as an `element`."""
    if type(value) is int and value == 0:
        return b"\0"
    number = scalar("pad_value", value)
    if not isinstance(number, numbers.Complex):
        raise TypeError(f"pad_value must be one number, got {value!r}")
    held = held_as(number, element)
    if held is None:
        raise ValueError(f"pad_value must be a value that {element} can hold, got {value!r}")
    return held.tobytes()


@np.errstate(all="ignore")
def held_as(number: Any, element: str) -> np.ndarray[Any, Any] | None:
    """`number` as an `element`, or None if that changes it by more than a float's rounding."""
    if element not in REAL_PART:
        if number.imag != 0:
            return None
        number = number.real
    try:
        if element in FLOATS or element in REAL_PART:
            wide = "complex128" if element in REAL_PART else "float64"
            exact, held = np.array([number], wide), np.empty(1, STORAGE[element])
            narrow(exact, held, element)
            return held if np.isfinite(widen(held, element, wide)) == np.isfinite(exact) else None
        held = np.array(int(number), element)
    except (OverflowError, ValueError):
        return None
    return held if held.item() == number else None

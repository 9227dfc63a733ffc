"""Which arrays and dtypes cuops takes, and what to say about the rest."""

import sys
from typing import Any, TypeAlias

import numpy as np

from cuops.plans.elements import ELEMENTS, STORAGE

#: A NumPy or CuPy array. CuPy is optional and ships no types, so this cannot be narrower.
Array: TypeAlias = Any

_ELEMENT_OF = {STORAGE[element]: element for element in ELEMENTS if element != "bfloat16"}

_CONVERSIONS = {
    "numpy.MaskedArray": "fill its masked values first, with {name}.filled(value)",
    "torch.Tensor": "pass {name}.detach().numpy(), or cupy.from_dlpack({name}.detach()) on a GPU",
    "dask.Array": "pass {name}.compute()",
    "zarr.Array": "read it first, with {name}[...]",
}


def is_cupy(x: object) -> bool:
    cupy = sys.modules.get("cupy")
    return cupy is not None and isinstance(x, cupy.ndarray)


def is_numpy(x: object) -> bool:
    """Whether `x` is a NumPy array with nothing that a plain one would lose."""
    return type(x) is np.ndarray or (
        isinstance(x, np.ndarray) and not isinstance(x, np.ma.MaskedArray)
    )


def as_array(name: str, x: object) -> Array:
    """The argument as a NumPy or CuPy array, without a copy where it is one."""
    if type(x) is np.ndarray or is_cupy(x):
        return x
    if is_numpy(x) or is_plain_image(name, x):
        return np.asarray(x)
    if isinstance(x, list | tuple):
        return _from_nest(name, x)
    advice = _CONVERSIONS.get(type_name(x), "convert it with numpy.asarray({name})")
    raise TypeError(
        f"{name} must be a NumPy or CuPy array, a nested list or a Pillow image, "
        f"got {type_name(x)}; {advice.format(name=name)}"
    )


def _from_nest(name: str, x: list[Any] | tuple[Any, ...]) -> Array:
    # Stacking a batch would silently drop a mask or a palette, so its items are checked first.
    for index, item in enumerate(x):
        if not isinstance(item, int | float | complex | np.generic | list | tuple | range):
            as_array(f"{name}[{index}]", item)
    try:
        return np.asarray(x)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a rectangular nest of numbers: {error}") from None


def type_name(x: object) -> str:
    kind = type(x)
    return f"{kind.__module__.partition('.')[0]}.{kind.__name__}".removeprefix("builtins.")


def is_plain_image(name: str, x: object) -> bool:
    pillow = sys.modules.get("PIL.Image")
    if pillow is None or not isinstance(x, pillow.Image):
        return False
    if x.mode in ("P", "PA"):
        raise TypeError(
            f"{name} is a Pillow image with a palette, whose values are not colours; "
            f"pass {name}.convert('RGB'), or numpy.asarray({name}) for the palette indices"
        )
    return True


def element_of(name: str, x: Array) -> str:
    """The name of the array's element type."""
    element = _ELEMENT_OF.get(x.dtype)
    if element is None:  # bfloat16 or another byte order, whose name is slow to get
        element = _ELEMENT_OF[x.dtype] = named_element(f"{name}'s dtype", x.dtype)
    return element


def named_element(name: str, dtype: Any) -> str:
    """The element type that a `dtype` argument spells."""
    try:
        element: str = np.dtype(dtype).name
    except (TypeError, ValueError):
        element = ""
    if element not in ELEMENTS:
        raise TypeError(
            f"{name} must be one of {', '.join(ELEMENTS)} (bfloat16 comes from ml_dtypes), "
            f"got {dtype!r}"
        )
    return element


def dtype_of(element: str) -> np.dtype[Any]:
    """The dtype that users see. bfloat16 only gets here once ml_dtypes has registered it."""
    return np.dtype(element) if element == "bfloat16" else STORAGE[element]

"""Which arrays and dtypes cuops takes, and what to say about the rest."""

import sys
from typing import Any, TypeAlias

import numpy as np

from cuops.advice import MIXED_SIZES, conversion
from cuops.interop import dlpack, is_instance, library_of, outline
from cuops.plans.elements import ELEMENTS, STORAGE

#: An array of NumPy, CuPy, torch, JAX or Dask. Only NumPy is sure to be installed.
Array: TypeAlias = Any

_ELEMENT_OF = {STORAGE[element]: element for element in ELEMENTS if element != "bfloat16"}

_NUMBERS = (int, float, complex, np.generic, range)


def is_cupy(x: object) -> bool:
    return is_instance(x, "cupy", "ndarray")


def is_numpy(x: object) -> bool:
    """Whether `x` is a NumPy array with nothing that a plain one would lose."""
    return type(x) is np.ndarray or (
        isinstance(x, np.ndarray) and not isinstance(x, np.ma.MaskedArray)
    )


def is_native(x: object) -> bool:
    """Whether `x` is a backend's own kind of array."""
    return isinstance(x, np.ndarray) or is_cupy(x)


def is_foreign(x: object) -> bool:
    """Whether `x` is a CUDA array of a library that has no module in `cuops.interop`."""
    return not (is_native(x) or library_of(x)) and dlpack.is_on_cuda(x)


def as_out(name: str, out: object) -> Array:
    """A foreign array as a CuPy one that may be written. Anything else stays as it is."""
    return dlpack.borrow(name, out, written=True) if is_foreign(out) else out


def as_array(name: str, x: object) -> Array:
    """The argument as an array that `run` takes, without a copy where it is one."""
    if type(x) is np.ndarray or is_cupy(x):
        return x
    if library := library_of(x):
        return library.checked(name, x)
    if is_numpy(x) or _is_plain_image(name, x):
        return np.asarray(x)
    if isinstance(x, list | tuple):
        return _from_nest(name, x)
    if is_foreign(x):
        return dlpack.borrow(name, x, written=False)
    raise TypeError(
        f"{name} must be a NumPy, torch, JAX or Dask array, an array on a CUDA device, a nested "
        f"list or a Pillow image, got {type_name(x)}; {conversion(name, x, type_name(x))}"
    )


def as_native(name: str, x: object) -> Array:
    """The argument's values as a NumPy or CuPy array, outside any library's gradients."""
    array = as_array(name, x)
    return library.native(name, array) if (library := library_of(array)) else array


def constant(name: str, value: Any) -> Any:
    """An argument that shapes the plan. Another library's array becomes a NumPy or CuPy one."""
    if isinstance(value, _NUMBERS):
        return value
    if not (library_of(value) or is_foreign(value)):
        return int(value) if outline.is_symbolic(value) else value
    if getattr(value, "requires_grad", False):
        raise TypeError(
            f"{name} must not require a gradient, since cuops gives none for it; "
            f"pass {name}.detach()"
        )
    return as_native(name, value)


def _from_nest(name: str, x: list[Any] | tuple[Any, ...]) -> Array:
    _check_items(name, x)
    try:
        return np.asarray(x)
    except (TypeError, ValueError) as error:
        shapes = {np.shape(item): None for item in x if not isinstance(item, list | tuple)}
        if len(shapes) > 1:
            first, other, *_ = shapes
            raise ValueError(
                f"{name} must be one rectangular array, got a list that holds shapes {first} and "
                f"{other}; {MIXED_SIZES}"
            ) from None
        raise ValueError(f"{name} must be a rectangular nest of numbers: {error}") from None


def _check_items(name: str, x: list[Any] | tuple[Any, ...]) -> None:
    """Stacking would silently drop a mask, a palette or a gradient, or compute a lazy array."""
    for index, item in enumerate(x):
        if isinstance(item, _NUMBERS):
            continue
        if isinstance(item, list | tuple):
            _check_items(f"{name}[{index}]", item)
        elif is_foreign(item) or library_of(as_array(f"{name}[{index}]", item)):
            raise TypeError(
                f"{name} must be one array, got a list that holds a {type_name(item)}; "
                f"join the items with that library's stack function, or, {MIXED_SIZES}"
            )


def type_name(x: object) -> str:
    kind = type(x)
    return f"{kind.__module__.partition('.')[0]}.{kind.__name__}".removeprefix("builtins.")


def is_image(x: object) -> bool:
    """Whether `x` is a Pillow image."""
    return isinstance(x, getattr(sys.modules.get("PIL.Image"), "Image", ()))


def _is_plain_image(name: str, x: Any) -> bool:
    if not is_image(x):
        return False
    if x.mode in ("P", "PA"):
        mode = "RGBA" if x.has_transparency_data else "RGB"
        raise TypeError(
            f"{name} is a Pillow image with a palette, whose values are not colours; pass "
            f"{name}.convert({mode!r}), or numpy.asarray({name}) for the palette indices, which "
            "only method='nearest' keeps"
        )
    return True


def element_of(name: str, x: Array) -> str:
    """The name of the array's element type."""
    if not isinstance(x.dtype, np.dtype):
        return named_element(f"{name}'s dtype", x.dtype)
    element = _ELEMENT_OF.get(x.dtype)
    if element is None:  # bfloat16 or another byte order, whose name is slow to get
        element = _ELEMENT_OF[x.dtype] = named_element(f"{name}'s dtype", x.dtype)
    return element


def named_element(name: str, dtype: Any) -> str:
    """The element type that a `dtype` argument spells."""
    torch = sys.modules.get("torch")
    if isinstance(dtype, getattr(torch, "dtype", ())):
        element = str(dtype).removeprefix("torch.")
    elif isinstance(dtype, str) and dtype in ELEMENTS:
        element = dtype
    else:
        try:
            element = np.dtype(dtype).name
        except (TypeError, ValueError):
            element = ""
    if element not in ELEMENTS:
        raise TypeError(f"{name} must be one of {', '.join(ELEMENTS)}, got {dtype!r}")
    return element


def dtype_of(element: str) -> np.dtype[Any]:
    """The dtype that users of NumPy and CuPy see."""
    if element != "bfloat16":
        return STORAGE[element]
    if "ml_dtypes" not in sys.modules:
        raise TypeError("dtype must be one that NumPy has, got bfloat16; import ml_dtypes for it")
    __import__("ml_dtypes")  # waits, if another thread is still importing it
    return np.dtype(element)

"""Which arrays and dtypes cuops takes, and what to say about the rest."""

import functools
import importlib
import sys
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np

from cuops.core.dtypes import DTYPE_NAMES, STORAGE
from cuops.core.errors import MIXED_SIZES, conversion
from cuops.core.request import Request

#: An array of NumPy, CuPy, torch, JAX or Dask. Only NumPy is sure to be installed.
Array: TypeAlias = Any

_NAME_OF = {
    STORAGE[dtype_name]: dtype_name for dtype_name in DTYPE_NAMES if dtype_name != "bfloat16"
}

_CUDA, _CUDA_MANAGED = 2, 13  # DLPack's types of device

_NUMBERS = (int, float, complex, np.generic, range)


def is_cupy(x: object) -> bool:
    return is_instance(x, "cupy", "ndarray")


def is_numpy(x: object) -> bool:
    """Whether `x` is a NumPy array with nothing that a plain one would lose."""
    return type(x) is np.ndarray or (
        isinstance(x, np.ndarray) and not isinstance(x, np.ma.MaskedArray)
    )


def is_backend_array(x: object) -> bool:
    """Whether `x` is a backend's own kind of array."""
    return isinstance(x, np.ndarray) or is_cupy(x)


def is_foreign(x: object) -> bool:
    """Whether `x` is a CUDA array of a library that has no module in `cuops.interop`."""
    return not (is_backend_array(x) or library_of(x)) and dlpack_device(x) in (_CUDA, _CUDA_MANAGED)


def as_out(name: str, out: object) -> Array:
    """A foreign array as a CuPy one that may be written. Anything else stays as it is."""
    return _borrow(name, out, written=True) if is_foreign(out) else out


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
        return _borrow(name, x, written=False)
    advice = conversion(name, x, type_name(x), dlpack_device(x))
    raise TypeError(
        f"{name} must be a NumPy, torch, JAX or Dask array, an array on a CUDA device, a nested "
        f"list or a Pillow image, got {type_name(x)}; {advice}"
    )


def to_backend_array(name: str, x: object) -> Array:
    """The argument's values as a NumPy or CuPy array, outside any library's gradients."""
    array = as_array(name, x)
    return library.to_backend_array(name, array) if (library := library_of(array)) else array


def constant(name: str, value: Any) -> Any:
    """An argument that shapes the plan. Another library's array becomes a NumPy or CuPy one."""
    if isinstance(value, _NUMBERS):
        return value
    if not (library_of(value) or is_foreign(value)):
        return int(value) if is_symbolic(value) else value
    if getattr(value, "requires_grad", False):
        raise TypeError(
            f"{name} must not require a gradient, since cuops gives none for it; "
            f"pass {name}.detach()"
        )
    return to_backend_array(name, value)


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


def dtype_name_of(name: str, x: Array) -> str:
    """The name of the array's dtype."""
    if not isinstance(x.dtype, np.dtype):
        return parse_dtype(f"{name}'s dtype", x.dtype)
    dtype_name = _NAME_OF.get(x.dtype)
    if dtype_name is None:  # bfloat16 or another byte order, whose name is slow to get
        dtype_name = _NAME_OF[x.dtype] = parse_dtype(f"{name}'s dtype", x.dtype)
    return dtype_name


def parse_dtype(name: str, dtype: Any) -> str:
    """The name of the dtype that a `dtype` argument spells."""
    torch = sys.modules.get("torch")
    if isinstance(dtype, getattr(torch, "dtype", ())):
        dtype_name = str(dtype).removeprefix("torch.")
    elif isinstance(dtype, str) and dtype in DTYPE_NAMES:
        dtype_name = dtype
    else:
        try:
            dtype_name = np.dtype(dtype).name
        except (TypeError, ValueError):
            dtype_name = ""
    if dtype_name not in DTYPE_NAMES:
        raise TypeError(f"{name} must be one of {', '.join(DTYPE_NAMES)}, got {dtype!r}")
    return dtype_name


def dtype_of(dtype_name: str) -> np.dtype[Any]:
    """The dtype that users of NumPy and CuPy see."""
    if dtype_name != "bfloat16":
        return STORAGE[dtype_name]
    if "ml_dtypes" not in sys.modules:
        raise TypeError("dtype must be one that NumPy has, got bfloat16; import ml_dtypes for it")
    __import__("ml_dtypes")  # waits, if another thread is still importing it
    return np.dtype(dtype_name)


class Library(Protocol):
    """What the adapter for another library's arrays provides."""

    def checked(self, name: str, x: Any) -> Any:
        """The argument `name`, unless it is of a sort or on a device that no backend reads."""

    def device_of(self, x: Any) -> object:
        """A printable value that is equal for arrays that one op can take together."""

    def to_backend_array(self, name: str, x: Any) -> Any:
        """The values as a NumPy or CuPy array, or a TypeError if they are not known yet."""

    def run(self, request: Request, arrays: Sequence[Any], out: Any) -> Sequence[Any]:
        """The results of `request`. `out` is None, or of the same kind and device as `arrays`."""


#: The module and the class of each kind of array, and its adapter, which lies above this package.
_ADAPTERS = (
    ("torch", "Tensor", "cuops.interop.torch"),
    ("jax", "Array", "cuops.interop.jax"),
    ("dask.array", "Array", "cuops.interop.dask"),
    ("torch.fx", "Proxy", "cuops.interop.torch"),
    ("cuops.core.tracing", "AbstractArray", "cuops.core.tracing"),
)
_adapter: Callable[[str], Any] = functools.cache(importlib.import_module)


def library_of(x: object) -> Library | None:
    for module, name, adapter in _ADAPTERS:
        if is_instance(x, module, name):
            library: Library = _adapter(adapter)
            return library
    return None


def dlpack_device(x: Any) -> int | None:
    """DLPack's number for where `x` is, if it says."""
    if isinstance(x, type):  # such as a dtype argument, which has its instances' methods
        return None
    if has_dlpack(x):
        return int(x.__dlpack_device__()[0])
    return _CUDA if hasattr(x, "__cuda_array_interface__") else None


def has_dlpack(x: object) -> bool:
    return hasattr(x, "__dlpack__") and hasattr(x, "__dlpack_device__")


def _borrow(name: str, x: object, *, written: bool) -> Array:
    return _adapter("cuops.interop.dlpack").borrow(name, x, written=written)


def is_tensor_subclass(x: Any) -> bool:
    """Whether torch's functions give results of this tensor's own class, unlike a Parameter's."""
    torch, kind = sys.modules["torch"], type(x)
    return kind is not torch.Tensor and (
        kind.__torch_function__ is not torch._C._disabled_torch_function_impl
    )


def is_jax(x: object) -> bool:
    return is_instance(x, "jax", "Array")


def is_instance(x: object, module: str, name: str) -> bool:
    """Never imports the module, which another thread may have only begun to import."""
    return isinstance(x, getattr(sys.modules.get(module), name, ()))


def is_symbolic(value: object) -> bool:
    """Whether `value` is an integer that `torch.compile` leaves open.

    Arithmetic and comparisons keep it so. ``int``, ``float``, ``operator.index`` and NumPy fix it,
    which compiles again for each value, and ``max`` of two compiles again for each order.
    """
    return isinstance(value, getattr(sys.modules.get("torch"), "SymInt", ()))

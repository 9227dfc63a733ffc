"""What tiling needs of each kind of array. Those of torch and JAX are in `cuops.interop`."""

import functools
import importlib
import math
import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from cuops.core.arrays import (
    Array,
    as_array,
    dtype_name_of,
    dtype_of,
    is_cupy,
    is_foreign,
    is_instance,
    library_of,
    type_name,
)
from cuops.core.backends import HOST, Buffer, Device, home_of, moved
from cuops.core.dispatch import AFTER_RUN, allocate_aligned, check_out_memory, stored
from cuops.core.shapes import Shape
from cuops.core.transfer import to_numpy
from cuops.core.windows import Edge
from cuops.tiling.grid import Grid
from cuops.tiling.weights import Blend

Allocator = Callable[[Device, Shape, str], Array]


class Recycler:
    """An `Allocator` for arrays of one dtype, none larger than the first.

    On the host it gives the same memory again once nothing refers to the last array, since
    clearing fresh pages takes as long as filling them. A GPU's pool does so by itself.
    """

    def __init__(self) -> None:
        self._lent: Callable[[], Array | None] | None = None

    def __call__(self, device: Device, shape: Shape, dtype_name: str) -> Array:
        if device is not HOST or 0 in shape:
            return allocate_aligned(device, shape, dtype_name)
        if self._lent is None or self._lent() is not None:
            self._memory = allocate_aligned(device, shape, dtype_name).ravel().view(np.uint8).data
        # Its base is not an array, so it is the base of all its views, and they keep it alive.
        whole = np.frombuffer(self._memory, dtype_of(dtype_name), math.prod(shape))
        self._lent = weakref.ref(whole)
        return whole.reshape(shape)


class Kind:
    """NumPy's arrays, or CuPy's on one device. `empty` and `view` need its `scope`."""

    def __init__(self, home: Device, place: Any) -> None:
        self.home, self.place = home, place

    def scope(self) -> AbstractContextManager[Any]:
        """Make its device and its stream current for the kernels."""
        return self.home.on_device(self.place)

    def empty(
        self, shape: Shape, dtype_name: str, allocate: Allocator = allocate_aligned
    ) -> tuple[Array, Buffer]:
        """An array to pass through `sealed` once it is filled, and its view."""
        x = allocate(self.home, shape, dtype_name)
        return x, stored(x, dtype_name)

    def around(self, memory: Buffer, dtype_name: str) -> Array:
        """An array like those of `empty`, in this memory of the host's."""
        return self.empty(memory.shape, dtype_name, lambda _, __, n: memory.view(dtype_of(n)))[0]

    def sealed(self, x: Array) -> Array:
        return x

    def view(self, x: Array) -> Buffer:
        return stored(x, dtype_name_of("the array", x))

    def check_writable(self, out: Array) -> None:
        check_out_memory(self.view(out), ())

    def used(self, x: Array) -> None:
        """Say that the work on `x` is on the stream, for a library that only lent it."""
        for hook in AFTER_RUN:
            hook([x], [])

    def needs_gradient(self, x: Array) -> bool:
        return False

    def as_cut(self, tiles: Array, x: Array, grid: Grid, first: int, edge: Edge) -> Array:
        """`tiles`, with the gradient of their cut from `x`."""
        raise NotImplementedError

    def linked(self, link: Any, y: Array, grid: Grid, blend: Blend, first: int) -> Any:
        """A stand-in for the result, which takes its gradient to `y` and to the earlier `link`."""
        raise NotImplementedError

    def as_blended(self, result: Array, link: Any) -> Array:
        """`result`, with the gradient of the last link."""
        raise NotImplementedError

    def is_like(self, other: "Kind") -> bool:
        return self is other or (
            (type(self), self.home, self.place) == (type(other), other.home, other.place)
        )

    def values(self, name: str, x: Array, kind: "Kind") -> Buffer:
        """An array of any `kind`, on this device. Another kind passes through the host."""
        if self.is_like(kind):
            return self.view(x)
        if kind.needs_gradient(x):
            raise TypeError(
                f"{name} requires a gradient, which would be lost in another kind of array or on "
                "another device; run under torch.no_grad(), or pass x as a tensor on that device"
            )
        with kind.scope():
            on_host = to_numpy(kind.view(x))
        return moved(on_host, self.home)


NUMPY = Kind(HOST, 0)


def kind_of(name: str, x: Array) -> Kind:
    """For an array from `as_array`."""
    if isinstance(x, np.ndarray):
        return NUMPY
    if library := library_of(x):
        kind: Kind = adapter_of(library).kind_of(name, x)
        return kind
    home = home_of(x)
    return Kind(home, home.device_of(x))


_imported = functools.cache(importlib.import_module)


def adapter_of(library: Any) -> Any:
    return _imported(f"{library.__name__}.tiling")


def is_store(x: object) -> bool:
    """Whether `x` only slices like an array, as those of Zarr and HDF5 do."""
    if isinstance(x, np.ndarray | np.generic) or library_of(x):
        return False
    slices = all(hasattr(x, name) for name in ("shape", "dtype", "__getitem__"))
    return slices and not is_cupy(x) and not is_foreign(x)


def read_dtype_name(name: str, x: Array) -> str:
    """That of the slices of `x`. nibabel names the dtype on disk, and scales what it reads."""
    if is_instance(x, "nibabel.arrayproxy", "ArrayProxy"):
        x = x[(slice(1),) * len(x.shape)]
    return dtype_name_of(name, x)


def returned_array(name: str, y: object) -> tuple[Array, Kind]:
    """What a caller's function returned, which must be one array with values."""
    if not isinstance(y, np.ndarray) and (library := library_of(y)):
        y = library.checked(name, y)
        return y, adapter_of(library).kind_of(name, y)
    if y is None or isinstance(y, (tuple, dict)):
        raise TypeError(f"{name} must be one array, got {type_name(y)}")
    y = as_array(name, y)
    return y, kind_of(name, y)

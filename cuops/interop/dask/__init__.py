"""Dask arrays of NumPy or CuPy chunks. Every result is lazy, and nothing here computes one."""

import math
from collections.abc import Sequence
from typing import Any, NoReturn

from cuops.core import backends
from cuops.core.arrays import Array, is_cupy, is_numpy, type_name
from cuops.core.request import Request
from cuops.interop.dask.chunkwise import chunk_by_chunk
from cuops.interop.dask.resampling import resampled


def checked(name: str, x: Array) -> Array:
    if not (is_numpy(x._meta) or is_cupy(x._meta)):
        raise TypeError(
            f"{name} must have NumPy or CuPy chunks, got {type_name(x._meta)}; convert them with "
            f"{name}.map_blocks, or fill masked values with dask.array.ma.filled({name}, value)"
        )
    if any(map(math.isnan, x.shape)):
        raise ValueError(
            f"{name} must have known chunk sizes, got shape {x.shape}; "
            f"call {name}.compute_chunk_sizes() first"
        )
    return x


def device_of(x: Array) -> object:
    return "a GPU" if is_cupy(x._meta) else "the host"


def to_backend_array(name: str, x: Array) -> NoReturn:
    raise TypeError(
        f"{name} must hold its values now, got a Dask array, which cuops never computes; "
        f"pass {name}.compute()"
    )


def run(request: Request, arrays: Sequence[Array], out: Any) -> Sequence[Array]:
    if out is not None:
        raise TypeError(
            "out must be None for a Dask array, which has no memory to fill; "
            "write the result with dask.array.store or to_zarr"
        )
    if request.halo_axes:
        return [resampled(request, arrays[0], backends.forced_name())]
    return chunk_by_chunk(request, arrays, backends.forced_name())

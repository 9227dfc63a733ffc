"""Move arrays between the host and the GPU."""

from typing import Any

from numpy.typing import NDArray

from cuops.core import backends
from cuops.core.arrays import Array, constant, dtype_name_of, to_backend_array
from cuops.core.backends import home_of, moved


def to_device(x: Array) -> Array:
    """`x` as a CuPy array where a GPU is usable, else as a NumPy array.

    One program then runs on machines with and without a GPU. A backend forced with `use_backend`
    is followed. The result may be `x` itself, or share its memory.

    Args:
        x: An array of any kind but Dask's, which must be computed first. A torch or JAX array
            loses its gradient, and torch's bfloat16 becomes float32.

    Example:
        >>> to_numpy(to_device([1, 2, 3]))
        array([1, 2, 3])
    """
    x = to_backend_array("x", x)
    dtype_name_of("x", x)
    if (name := backends.forced_name()) == "auto":
        name = "numpy" if backends.cuda_problem() else "cuda"
    return moved(x, backends.named(name).device)


def to_numpy(x: Array) -> NDArray[Any]:
    """`x` as a NumPy array, copied from the GPU if it is there.

    The result may be `x` itself, or share its memory.

    Args:
        x: As for `to_device`.

    Example:
        >>> to_numpy(to_device([0.5, 1.5])).tolist()
        [0.5, 1.5]
    """
    x = to_backend_array("x", x)
    return home_of(x).to_numpy(x)


def host_table(name: str, value: Any) -> NDArray[Any]:
    """An array argument that shapes the plan, and so has no gradient."""
    return to_numpy(to_backend_array(name, constant(name, value)))

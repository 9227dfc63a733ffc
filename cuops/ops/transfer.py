"""Move arrays between the host and the GPU."""

from typing import Any

from numpy.typing import NDArray

from cuops.arrays import Array, as_array, element_of
from cuops.backends import choice
from cuops.run import backend_of


def to_device(x: Array) -> Array:
    """`x` as a CuPy array where a GPU is usable, else as a NumPy array.

    One program then runs on machines with and without a GPU. A backend forced with `use_backend`
    is followed. The result may be `x` itself.

    Example:
        >>> to_numpy(to_device([1, 2, 3]))
        array([1, 2, 3])
    """
    x = as_array("x", x)
    element_of("x", x)
    best = choice.forced_backend() or (choice.NUMPY if choice.cuda_problem() else choice.cuda())
    home = backend_of(x)
    return x if home is best else best.from_numpy(home.to_numpy(x))


def to_numpy(x: Array) -> NDArray[Any]:
    """`x` as a NumPy array, copied from the GPU if it is there. The result may be `x` itself."""
    x = as_array("x", x)
    return backend_of(x).to_numpy(x)

"""How much host memory Python and NumPy take."""

import contextlib
import tracemalloc


@contextlib.contextmanager
def traced():
    """Gives a function that returns the bytes held now and at the peak, both since the start."""
    tracemalloc.start()
    try:
        yield tracemalloc.get_traced_memory
    finally:
        tracemalloc.stop()


def with_peak(function, *arguments, **keywords):
    """The call's result, and the most bytes that it held."""
    with traced() as memory:
        return function(*arguments, **keywords), memory()[1]

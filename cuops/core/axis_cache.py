"""The cache of tables that depend on one axis. A new shape often has only lengths seen before."""

import functools
import sys
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

import numpy as np

Make = TypeVar("Make", bound=Callable[..., Any])

MOST_BYTES = 16 << 20
_LARGEST_BYTES = 128 << 10  # of one result; a longer axis takes longer to resample than to plan
_ENTRY_BYTES = 512

#: Each result, beside the argument whose `id` is in its key and must stay taken.
_results: dict[Hashable, tuple[Any, Any]] = {}
_kept_ids: set[int] = set()
_held = 0


def per_axis(make: Make) -> Make:
    """Keep what ``make(axis, *settings)`` returns, which nobody may change.

    `axis` is a length, or tables. Only those that came from this cache can come again, so what is
    made from others is not kept.
    """

    @functools.wraps(make)
    def recall(axis: Any, *settings: Hashable) -> Any:
        global _held
        if type(axis) is int:
            key = make, axis, settings
        elif id(axis) in _kept_ids:
            key = make, id(axis), settings
        else:
            return make(axis, *settings)
        if entry := _results.get(key):
            return entry[0]
        result = make(axis, *settings)
        if (nbytes := _bytes_of(result)) <= _LARGEST_BYTES:
            if _held > MOST_BYTES:
                clear()
            _held += nbytes + _ENTRY_BYTES
            _results[key] = result, axis
            _kept_ids.add(id(result))
        return result

    return cast(Make, recall)


def _bytes_of(result: Any) -> int:
    if isinstance(result, tuple):
        return sum([field.nbytes for field in result if isinstance(field, np.ndarray)])
    return sys.getsizeof(result)


def clear() -> None:
    global _held
    _results.clear()
    _kept_ids.clear()
    _held = 0

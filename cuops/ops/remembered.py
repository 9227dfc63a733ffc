"""Skip the checks of a call that was checked before, since they cost more than a launch."""

import functools
from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar, cast

import numpy as np

from cuops.arrays import Array
from cuops.plans.held import held_bytes

Check = TypeVar("Check", bound=Callable[..., Any])

MOST_CALLS = 512  # for each function
MOST_BYTES = 4 << 20  # of the tables in what those calls returned

#: No value of one of these types equals a value of another. True, 1 and 1.0 are equal.
_DISTINCT = frozenset({int, str, type(None), type})


class _NoKey(Exception):
    """An argument could change, or could equal one that means something else."""


def remembered(check: Check) -> Check:
    """Keep what ``check(x, *arguments)`` returns. It may read only the shape and dtype of `x`.

    Errors are never kept.
    """
    known: dict[Hashable, Any] = {}
    held = 0

    @functools.wraps(check)
    def recall(x: Array, *arguments: Any) -> Any:
        nonlocal held
        try:
            key: Hashable = (x.shape, x.dtype, _exact(arguments))
            checked = known.get(key)
        except (_NoKey, TypeError):  # a symbolic size has no hash
            key = checked = None
        if checked is None:
            checked = check(x, *arguments)
            if key:
                nbytes = held_bytes(checked)
                if len(known) >= MOST_CALLS or held + nbytes > MOST_BYTES:
                    known.clear()
                    held = 0
                known[key] = checked
                held += nbytes
        return checked

    return cast(Check, recall)


def _exact(values: Iterable[Any]) -> Hashable:
    """A snapshot that equals another only if every type and every bit is the same."""
    key = []
    for value in values:
        kind = type(value)
        if kind in _DISTINCT:
            key.append(value)
        elif kind is tuple or kind is list:
            key.append((kind, _exact(value)))
        elif kind is bool:
            key.append((kind, value))
        elif kind is float:
            key.append((kind, value or str(value)))  # -0.0 equals 0.0
        elif isinstance(value, np.integer | np.floating):
            key.append((value.dtype, value.tobytes()))
        elif isinstance(value, np.dtype):
            key.append((kind, value))
        else:
            raise _NoKey
    return tuple(key)

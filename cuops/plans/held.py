"""How much memory a request keeps alive, for the caches that keep requests."""

from typing import Any

from cuops.plans.spans import Spans

_SMALL = frozenset({int, float, bool, str, type(None)})


def held_bytes(value: Any) -> int:
    """Those of the tables in a nest of tuples and dataclasses."""
    if isinstance(value, tuple):
        fields: Any = value
    elif hasattr(value, "__dataclass_fields__"):
        fields = vars(value).values()
    elif isinstance(value, Spans):
        return value.output_size * (8 * value.span_size + 4)
    else:
        return len(value) if isinstance(value, bytes) else 0
    total = 0
    for field in fields:
        if type(field) not in _SMALL:
            total += held_bytes(field)
    return total

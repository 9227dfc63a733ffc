"""The struct `Validity` of cuda_src/validity.cuh: two dtypes, and which elements have a value."""

from typing import Any

import numpy as np

from cuops.core.dtypes import FLOATS, INTEGERS, STORAGE, HostArray, held_as, widen
from cuops.kernels.cuda import sources
from cuops.resample.reductions import Validity

_FILE = "validity.cuh"
_NOTHING = {"mask": 0, "least": 1, "more": 0}


def validity_record(validity: Validity | None, source: str, target: str) -> HostArray:
    blank = validity.blank if validity else np.zeros(1, STORAGE[target])
    beside = validity.beside if validity else None
    below, above = beside or (blank, blank)
    return sources.record(
        _FILE,
        "Validity",
        source=dtype_fields(source),
        target=dtype_fields(target),
        nodata=_match(validity.nodata if validity else None, source),
        clash=_match(blank if beside else None, target),
        blank=_bits(blank),
        below=_bits(below),
        above=_bits(above),
        blank_number=widen(blank, target, "float64")[0],
        threshold=validity.threshold if validity else 0,
    )


def dtype_fields(dtype_name: str) -> dict[str, int]:
    dtype = STORAGE[dtype_name]
    ones = (1 << 8 * dtype.itemsize) - 1
    kind = "integer" if dtype_name in INTEGERS else dtype_name
    return {
        "ones": ones,
        "sign": ones // 2 + 1 if dtype_name in FLOATS or dtype.kind == "i" else 0,
        "infinity": _bits(held_as(np.inf, dtype_name)) if dtype_name in FLOATS else 0,
        "bytes": dtype.itemsize,
        "kind": sources.constant(_FILE, f"KIND_{kind.upper()}"),
    }


def _bits(element: Any) -> int:
    return int(element.view(f"u{element.itemsize}").item())


def _match(element: HostArray | None, dtype_name: str) -> dict[str, int]:
    if element is None:
        return _NOTHING
    dtype, bits = dtype_fields(dtype_name), _bits(element)
    if dtype_name == "bool" and bits:
        return {"mask": 255, "least": 1, "more": 254}
    if dtype_name in FLOATS:
        size, first_nan = dtype["sign"] - 1, dtype["infinity"] + 1
        if bits & size >= first_nan:
            return {"mask": size, "least": first_nan, "more": size - first_nan}
        if not bits & size:
            return {"mask": size, "least": 0, "more": 0}
    return {"mask": dtype["ones"], "least": bits, "more": 0}

"""Loads the kernels of examples.cu, for the emulator's own tests."""

from pathlib import Path

import numpy as np

TEXT = Path(__file__).with_suffix(".cu").read_text()
SOURCE = f'#line 1 "examples.cu"\n{TEXT}'
OPTIONS = ("--std=c++17",)
POLYNOMIAL = np.dtype([("count", "i4"), ("coefficients", "f8", 40)], align=True)


def kernel(name, source=SOURCE):
    import cupy

    return cupy.RawModule(code=source, options=OPTIONS, name_expressions=[name]).get_function(name)


def planted(name, correct, wrong):
    """The kernel with one piece of its text replaced."""
    assert TEXT.count(correct) == 1
    return kernel(name, SOURCE.replace(correct, wrong))


def location(text):
    """How a fault on the line that holds `text` is reported."""
    return f"examples.cu:{TEXT[: TEXT.index(text)].count(chr(10)) + 1}"


def upload(values, dtype=None):
    import cupy

    return cupy.asarray(np.asarray(values, dtype))


def empty(shape, dtype):
    import cupy

    return cupy.empty(shape, dtype)

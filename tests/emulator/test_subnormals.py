"""What flushes under CuPy's -ftz=true, and what does not. A GPU answers the same questions."""

import numpy as np
import pytest

from cuops.kernels.cuda import sources
from tests.emulator import emulated_gpu
from tests.emulator.examples import empty, kernel, upload

FLOATS = {"tiny": 2.0**-140, "least_normal": 2.0**-126, "half": 0.5, "large": 2.0**100, "zero": 0}
DOUBLES = {"TINY": 2.0**-1060, "HALF": 0.5, "FLOATS_TINY": 2.0**-140, "ZERO": 0}

EXPECTED = {
    "tiny": 2.0**-140,
    "tiny * large": 0,
    "least_normal * half": 0,
    "tiny + zero": 0,
    "fmaf(tiny, large, zero)": 0,
    "float(tiny > zero)": 0,
    "double(tiny)": 0,
    "float(FLOATS_TINY)": 0,
    "__fmaf_ieee_rn(tiny, half, zero)": 2.0**-141,
    "to_double(tiny)": 2.0**-140,
    "double(to_double(tiny) != 0)": 1,
    "to_float(FLOATS_TINY)": 2.0**-140,
    "float(__nv_bfloat16(__uint_as_float(__float_as_uint(least_normal) / 2)))": 2.0**-127,
    "TINY * HALF": 2.0**-1061,
    "TINY * HALF + TINY": 3 * 2.0**-1061,
    "TINY / HALF": 2.0**-1059,
    "fma(TINY, HALF, ZERO)": 2.0**-1061,
    "double(TINY > ZERO)": 1,
    "fmax(TINY, ZERO)": 2.0**-1060,
    "ceil(TINY)": 1,
    "half * tiny": 0,  # flushing is back on after the doubles
}


def check():
    names = [f"const float {name} = floats[{i}];" for i, name in enumerate(FLOATS)]
    names += [f"const double {name} = doubles[{i}];" for i, name in enumerate(DOUBLES)]
    rows = [f"out[{i}] = widen<double>({text});" for i, text in enumerate(EXPECTED)]
    source = sources.text("convert.cuh") + (
        "__global__ void table(const float* floats, const double* doubles, double* out) {\n"
        + "\n".join([*names, *rows, "}"])
    )
    out = empty(len(EXPECTED), "f8")
    inputs = upload([*FLOATS.values()], "f4"), upload([*DOUBLES.values()], "f8")
    kernel("table", source)((1,), (1,), (*inputs, out))
    assert dict(zip(EXPECTED, out.get().tolist(), strict=True)) == EXPECTED
    assert np.float32(FLOATS["tiny"]) * np.float32(0.5) > 0, "the host was left flushing"


def test_only_float_arithmetic_flushes(cuda_backend):
    check()


@pytest.mark.usefixtures("needs_emulator")
def test_so_it_is_with_fused_products():
    with emulated_gpu(contract=True, checked=False):
        check()

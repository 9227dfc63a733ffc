"""NVRTC fuses a product into a sum wherever the source allows. No exact result may rest on it."""

import re

import numpy as np
import pytest

import cuops
from cuops.compat import tflite
from tests.emulator import emulated_gpu
from tests.kernels.cuda.cases import Case, check
from tests.kernels.cuda.test_kernels import FAMILIES, family_launches
from tests.samples import noise

pytestmark = pytest.mark.thorough
#: Our own filters in `preprocess`, which test_preprocess_contraction.py checks where it matters.
MAY_FUSE = re.compile(r"resize_ragged<(\w+, ){3}0(, 1)?>")
WITHOUT_PRODUCTS = {"copy", "nearest", "picking", "pooling", "scatter"}
EXACT_CASES = {
    f"{family}-{case.name}": case
    for family in ("bytes", "clip", "corners", "gather", "preprocess")
    for case in FAMILIES[family].CASES
    if case.tolerance == 0
}


def fused_count(kernel):
    return sum(n for opcode, n in kernel.opcodes().items() if opcode.startswith(("FFMA", "DFMA")))


def is_left_to_the_compiler(launch):
    from tests.emulator.nvrtc import compile_kernel
    from tests.emulator.sass.cubin import load

    free, bound = (
        compile_kernel(launch.code, launch.name, 90, launch.options + options)
        for options in ((), ("--fmad=false",))
    )
    if len({load(k.cubin.read_bytes(), k.symbol).code for k in (free, bound)}) == 1:
        return False  # without the cost of disassembling
    return 0 < fused_count(free) != fused_count(bound)


@pytest.mark.parametrize("family", sorted(FAMILIES.keys() - WITHOUT_PRODUCTS))
def test_nvrtc_fuses_only_what_the_source_spells_out(needs_emulator, family):
    for name, launch in family_launches(family).items():
        assert is_left_to_the_compiler(launch) == bool(MAY_FUSE.fullmatch(name)), name


@pytest.mark.parametrize("name", EXACT_CASES)
def test_emulated_bits_stay_under_contraction(needs_emulator, name):
    with emulated_gpu(contract=True), cuops.use_backend("cuda"):
        check(EXACT_CASES[name])


def test_emulated_block_means_stay_under_contraction(needs_emulator):
    x = noise((20, 31), "f8")
    with emulated_gpu(contract=True), cuops.use_backend("cuda"):
        check(Case("", lambda: cuops.downsample(cuops.to_device(x), (3, 7), padding="cover")))


@pytest.mark.parametrize(("contract", "operators"), [(True, False), (False, True), (True, True)])
def test_plain_operators_would_change_tflites_bytes(needs_emulator, contract, operators):
    prefix = "#define __fmul_rn(a, b) ((a) * (b))\n#define __fadd_rn(a, b) ((a) + (b))\n"
    x = noise((1, 30, 30, 3), "u1")

    def resized(backend):
        with cuops.use_backend(backend):
            return tflite.resize_bilinear(x, (100, 100), variant="reference")

    with emulated_gpu(contract=contract, edit_source=lambda text: prefix * operators + text) as gpu:
        assert np.array_equal(resized("cuda"), resized("numpy")) != (contract and operators)
    assert is_left_to_the_compiler(gpu.launches[0]) == operators

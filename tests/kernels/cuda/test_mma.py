"""The tensor cores: where their operands lie, and the probe that guards their first use."""

import contextlib

import numpy as np
import pytest

import cuops
from cuops.core.cache import clear_caches
from tests.emulator import emulated_gpu
from tests.emulator.examples import kernel, upload
from tests.kernels.cuda.cases import offset_on_device
from tests.pillow_reference import pillow_resize
from tests.samples import assert_same_bits, noise

pytestmark = pytest.mark.usefixtures("needs_emulator")
both_emulators = pytest.mark.parametrize("machine_code", [False, True], ids=["g++", "sm_90"])

IMAGE, MMA, DP4A = noise((30, 41, 3), "u1"), "resize_mma<3>", "resize_bytes<3>"

PRODUCTS = """
__global__ void products(const uint4* left, const uint2* right, Pack<u32, 4>* sums) {
    add_product<false>(sums[threadIdx.x], left[threadIdx.x], right[threadIdx.x]);
    add_product<true>(sums[WARP + threadIdx.x], left[threadIdx.x], right[threadIdx.x]);
}"""


def fragments(matrix, thread_strides, value_shape, value_strides):
    """``[lane, value]`` by a CuTe layout, whose first index is the fastest everywhere."""
    shape, strides = (4, 8, *value_shape), (*thread_strides, *value_strides)
    places = np.tensordot(strides, np.indices(shape), 1)
    return matrix.ravel("F")[places.reshape(32, -1, order="F")].copy("C")


@both_emulators
def test_emulated_operands_lie_where_cutlass_puts_them(machine_code):
    """The numbers are those of SM80_16x8x32_S32S8S8S32_TN, in cute/atom/mma_traits_sm80.hpp."""
    from cuops.kernels.cuda import sources

    random = np.random.default_rng(0)
    left, right = (random.integers(256, size=(rows, 32), dtype="u1") for rows in (16, 8))
    before = random.integers(2**32, size=(16, 8), dtype="u4")

    def sum_fragments(sums):
        return fragments(sums.astype("u4"), (32, 1), (2, 2), (16, 8))

    with emulated_gpu(machine_code=machine_code):
        a = upload(fragments(left, (64, 1), (4, 2, 2), (16, 8, 256)))
        b = upload(fragments(right, (32, 1), (4, 2), (8, 128)))
        sums = upload([sum_fragments(before)] * 2)
        kernel("products", sources.text("ptx.cuh") + PRODUCTS)((1,), (32,), (a, b, sums))
        expected = [before + left.astype(int) @ right.view(kind).T for kind in ("u1", "i1")]
        assert_same_bits(sums.get(), np.stack([*map(sum_fragments, expected)]))


def kernels_of(device, size):
    """Those that a resize launches. Its bytes must be Pillow's."""
    device.launches.clear()
    with cuops.use_backend("cuda"):
        result = cuops.resize(IMAGE, size, like="pillow")
    if device.execute:
        assert_same_bits(result, pillow_resize(IMAGE, size, "bicubic"))
    return [launch.name for launch in device.launches]


@pytest.mark.parametrize(
    "settings", [{}, {"machine_code": True}, {"execute": False}], ids=["g++", "sm_90", "dry"]
)
def test_emulated_probe_runs_once_until_the_caches_are_cleared(settings):
    with emulated_gpu(probe=True, **settings) as device:
        assert kernels_of(device, (9, 10)) == [MMA, DP4A, MMA]
        assert kernels_of(device, (9, 11)) == [MMA]
        clear_caches()
        assert kernels_of(device, (9, 11)) == [MMA, DP4A, MMA]


def test_emulated_devices_each_have_a_probe():
    import cupy

    with emulated_gpu(probe=True, execute=False, devices=2) as device:
        for number, expected in (0, [MMA, DP4A, MMA]), (1, [MMA, DP4A, MMA]), (0, [MMA]):
            with cupy.cuda.Device(number):
                assert kernels_of(device, (9, 7 + len(expected))) == expected


def test_emulated_older_card_has_no_probe():
    with emulated_gpu(probe=True, compute_capability=75) as device:
        assert kernels_of(device, (9, 10)) == [DP4A]


@pytest.mark.parametrize(
    ("machine_code", "right", "wrong"),
    [
        (False, "from(8 * t + 4 + part", "from(8 * t + 7 - part"),
        (True, '"{%0, %1, %2, %3}, {%4, %5, %6, %7}', '"{%0, %1, %2, %3}, {%4, %6, %5, %7}'),
    ],
    ids=["lanes", "registers"],
)
def test_emulated_fault_leaves_the_device_to_dp4a(machine_code, right, wrong):
    def planted(code):
        assert right in code
        return code.replace(right, wrong) if "resize_mma(" in code else code

    with emulated_gpu(probe=True, machine_code=machine_code, edit_source=planted) as device:
        with pytest.warns(RuntimeWarning, match="tensor cores of device 0"):
            assert kernels_of(device, (9, 10)) == [MMA, DP4A, DP4A]
        assert kernels_of(device, (9, 11)) == [DP4A]


def test_emulated_first_call_under_capture_leaves_the_probe_for_later():
    import cupy

    with emulated_gpu(probe=True) as device:
        x, stream = cuops.to_device(IMAGE), cupy.cuda.Stream(non_blocking=True)
        with stream:
            stream.begin_capture()
            with pytest.raises(RuntimeError, match="once before the capture"):
                cuops.resize(x, (9, 10), like="pillow")
            stream.end_capture()
        assert not device.launches
        assert kernels_of(device, (9, 10)) == [MMA, DP4A, MMA]


def test_the_device_passes_the_probe(cuda_backend):
    from cuops.kernels.cuda import driver, launch
    from cuops.kernels.cuda.fused import mma

    if launch.compute_capability() < 80:
        pytest.skip("this card has no tensor cores for bytes")
    with emulated_gpu(probe=True) if cuda_backend == "emulated" else contextlib.nullcontext():
        assert mma.passes_probe(driver.current_device())


@both_emulators
@pytest.mark.parametrize("method", ["linear", "cubic"])
def test_emulated_torch_weights_with_gaps_between_their_spans(machine_code, method):
    x, options = noise((300, 211, 3), "u1"), {"like": "torch", "antialias": False, "method": method}
    expected = cuops.resize(x, (17, 19), **options)
    with emulated_gpu(machine_code=machine_code) as device, cuops.use_backend("cuda"):
        assert_same_bits(cuops.resize(x, (17, 19), **options), expected)
    assert [launch.name for launch in device.launches] == [MMA]


@pytest.mark.parametrize(("width", "offset"), [(72, 0), (72, 3), (75, 0), (2, 1)])
def test_emulated_kernel_reads_nothing_outside_a_row(emulator, width, offset):
    """An image of one row is an array of its own, and the emulator guards both its ends."""
    from cuops.core.backends import Layout
    from cuops.kernels.cuda import device
    from cuops.kernels.cuda.fused.mma import multiply_bytes
    from cuops.kernels.cuda.fused.stages import Images, Rounding, Stage
    from cuops.kernels.cuda.launch import Headroom
    from cuops.resample.primitives import Band

    row = noise((1, width, 3), "u1")
    x, out = offset_on_device(row, offset), device.empty(row.shape, row.dtype)
    bands = {
        axis: Band(np.arange(size, dtype="i4"), np.full((size, 1), 2**22, "i4"), size)
        for axis, size in enumerate(row.shape[:2])
    }
    layouts = [Layout(row.shape, "uint8", device.alignment(a)) for a in (x, out)]
    stage = Stage(bands, *layouts, Rounding(22, 22, 1, 1, Headroom()), ordered=False)
    multiply_bytes(Images.of(stage)).run(x, out)
    assert_same_bits(out.get(), row)


@pytest.mark.parametrize("width", [61, 60])
def test_emulated_rows_off_their_sectors_store_to_each_once(width):
    x = noise((30, 125, 3), "u1")
    with emulated_gpu(machine_code=True) as device, cuops.use_backend("cuda"):
        result = cuops.resize(x, (16, width), like="pillow")
    assert_same_bits(result, pillow_resize(x, (16, width), "bicubic"))
    (launch,) = device.launches
    sectors = np.arange(result.size).reshape(16, -1) // 32  # one tile holds each row
    assert launch.counts.stores.sectors == sum(len(set(row)) for row in sectors)

"""The two fused kernels for bytes: the calls that they serve, at any place in memory."""

import contextlib
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cuops
from tests.emulator import emulated_gpu, host_view
from tests.kernels.cuda.cases import Case, check
from tests.kernels.cuda.cases_bytes import without_tensor_cores
from tests.pillow_reference import FILTERS, FILTERS_12, pillow_resize
from tests.samples import assert_same_bits, noise

CAPABILITIES = {"resize_bytes": 75, "resize_mma": 80}
each_kernel = pytest.mark.parametrize("kernel", CAPABILITIES)


def choosing(kernel):
    return without_tensor_cores() if kernel == "resize_bytes" else contextlib.nullcontext()


def kernels_of(kernel, shape, size, method):
    card = emulated_gpu(execute=False, compute_capability=CAPABILITIES[kernel])
    with card as device, cuops.use_backend("cuda"):
        import cupy

        cuops.resize(cupy.empty(shape, "u1"), size, method=method, like="pillow", axes=(0, 1))
    return [launch.name for launch in device.launches]


@each_kernel
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("size", [(224, 224), (540, 960)])
def test_it_shrinks_1080p_with_every_filter(needs_emulator, kernel, channels, size):
    for method in FILTERS[1:]:
        assert kernels_of(kernel, (1080, 1920, channels), size, method) == [f"{kernel}<{channels}>"]


@each_kernel
def test_nearly_every_resize_is_one_launch(needs_emulator, kernel):
    sizes = np.random.default_rng(0).integers(64, 4001, (60, 4)).tolist()
    launches = [
        len(kernels_of(kernel, (height, width, 3), size, FILTERS[1 + index % 7]))
        for index, (height, width, *size) in enumerate(sizes)
    ]
    assert launches.count(1) >= 0.95 * len(sizes)


@each_kernel
@settings(max_examples=60)
@given(
    shape=st.tuples(st.integers(1, 2), st.integers(2, 90), st.integers(1, 150), st.integers(1, 4)),
    shrink=st.floats(0, 1),
    width=st.integers(1, 90),
    method=st.sampled_from(FILTERS_12[1:]),
    offsets=st.tuples(st.integers(0, 7), st.integers(0, 3)),
)
def test_any_pitch_and_offset(cuda_backend, kernel, shape, shrink, width, method, offsets):
    size = (max(int(shape[1] * shrink), 1), width)
    result_shape, (source_offset, target_offset) = (shape[0], *size, shape[3]), offsets

    def call():
        source = cuops.to_device(noise(source_offset + math.prod(shape), "u1"))
        target = cuops.to_device(noise(target_offset + math.prod(result_shape) + 4, "u1"))
        x, out = source[source_offset:].reshape(shape), target[target_offset:-4]
        options = {"method": method, "like": "pillow-12", "axes": (1, 2)}
        cuops.resize(x, size, out=out.reshape(result_shape), **options)
        return target

    with choosing(kernel):
        check(Case("", call))


@each_kernel
def test_images_past_32_bit_offsets(emulator, kernel):
    import cupy

    image, count = noise((40, 400, 3), "u1"), 2**32 // 48_000 + 2
    batch = cupy.empty((count, *image.shape), "u1")
    host_view(batch)[-1] = image
    emulator.blocks = lambda blocks: range(blocks - blocks // count, blocks)
    with cuops.use_backend("cuda"), choosing(kernel):
        result = cuops.resize(batch, (9, 41), like="pillow", axes=(1, 2))
    assert emulator.launches[-1].name == f"{kernel}<3>"
    assert_same_bits(host_view(result)[-1], pillow_resize(image, (9, 41), "bicubic"))


def test_quads_are_added_by_dp4a_with_no_division(needs_emulator):
    from cuops.kernels.cuda import driver, sources
    from tests.emulator.nvrtc import compile_kernel

    code = sources.text("resize_bytes.cu")
    opcodes = compile_kernel(code, "resize_bytes<3>", 90, driver.COMPILE_OPTIONS).opcodes()
    assert opcodes["IDP.4A.U8.U8"] == 2 * opcodes["IDP.4A.U8.S8"] > 0
    assert not [opcode for opcode in opcodes if opcode.startswith(("MUFU", "I2F"))]
    # One for each channel, at the two ends of the array.
    assert sum(n for opcode, n in opcodes.items() if opcode.startswith("LDG.E.U8")) == 3

"""Every kernel is reached, is right, compiles cleanly, and needs each of its barriers."""

import functools
import re
from collections import defaultdict

import pytest

import cuops
from tests.emulator import KernelError, emulated_gpu
from tests.kernels.cuda.cases import CUDA_SOURCES, check, families

FAMILIES = dict(families())
CASES = [(family, case) for family, module in FAMILIES.items() for case in module.CASES]
BARRIER = re.compile(r"__syncthreads\(\);")
BARRIERS = [
    (path.name, number)
    for path in CUDA_SOURCES
    for number, line in enumerate(path.read_text().splitlines(), 1)
    if BARRIER.search(line)
]
every_architecture = pytest.mark.parametrize(
    "arch", [90, *(pytest.param(arch, marks=pytest.mark.thorough) for arch in (75, 120))]
)


@functools.cache
def launches_of(index):
    with emulated_gpu(execute=False) as device, cuops.use_backend("cuda"):
        try:
            CASES[index][1].call()
        except IndexError:  # with nothing run, unpooling's check reads an unwritten answer
            assert device.launches
    return device.launches


def family_launches(family):
    indices = [index for index, (name, _) in enumerate(CASES) if name == family]
    return {launch.name: launch for index in indices for launch in launches_of(index)}


@pytest.mark.parametrize(
    "case", [case for _, case in CASES], ids=[f"{f}-{c.name}" for f, c in CASES]
)
def test_cuda_agrees_with_numpy(cuda_backend, case):
    check(case)


def test_every_kernel_belongs_to_a_family():
    text = "".join(path.read_text() for path in CUDA_SOURCES)
    kernels = re.findall(r"__global__ void(?: __launch_bounds__\(.*\))?\s+(\w+)\(", text)
    assert len(kernels) == text.count("__global__")
    assert sorted(kernels) == sorted(
        name for module in FAMILIES.values() for name in module.VARIANTS
    )


@pytest.mark.parametrize("family", FAMILIES)
def test_emulated_cases_reach_every_template_value_and_several_blocks(needs_emulator, family):
    values, several_blocks = defaultdict(lambda: defaultdict(set)), set()
    for index in (index for index, (name, _) in enumerate(CASES) if name == family):
        for launch in launches_of(index):
            kernel, *arguments = re.findall(r"[^<>, ]+", launch.name)
            for position, argument in enumerate(arguments):
                values[kernel][position].add(argument)
            if max(launch.grid) > 1:
                several_blocks.add(kernel)
    for kernel, expected in FAMILIES[family].VARIANTS.items():
        assert list(values[kernel].values()) == list(expected), kernel
        assert kernel in several_blocks


@every_architecture
@pytest.mark.parametrize("family", FAMILIES)
def test_kernels_compile_without_spills(needs_emulator, family, arch):
    from tests.emulator.nvrtc import compile_kernel

    for name, launch in family_launches(family).items():
        compiled = compile_kernel(launch.code, name, arch, launch.options)
        assert (compiled.spill_bytes, compiled.stack_bytes) == (0, 0), name


@pytest.mark.thorough
@pytest.mark.parametrize(("file", "line"), BARRIERS)
def test_emulated_cases_fail_without_a_barrier(needs_emulator, file, line):
    marker = f'#line 1 "{file}"'
    users = [
        case
        for index, (_, case) in enumerate(CASES)
        if any(marker in launch.code for launch in launches_of(index))
    ]

    def check_all():
        # The later cases of a family are the ones with many tiles.
        for case in reversed(users):
            check(case)

    edit = functools.partial(without_barrier, file, line)
    with (
        emulated_gpu(edit_source=edit),
        cuops.use_backend("cuda"),
        pytest.raises(KernelError, match="shared"),
    ):
        check_all()


def without_barrier(file, line, code):
    lines, place = code.splitlines(), None
    for index, text in enumerate(lines):
        if place == (file, line):
            lines[index] = BARRIER.sub(";", text)
        marker = re.match(r'#line (\d+) "(.+)"', text)
        place = (marker[2], int(marker[1])) if marker else (place[0], place[1] + 1)
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize(
    ("file", "name", "wanted"),
    [
        ("blend.cu", "blend_patches<float, float, float, 4, 1>", ("LDG.E.128", "STG.E.128")),
        ("gather_axis.cu", "gather_axis<float, float, float, 4, 0>", ("LDG.E.128", "STG.E.128")),
        ("picking.cu", "pick<u32, 1, 0, u32, 4, 1>", ("LDG.E.128", "STG.E.128")),
        ("resize_enlarge.cu", "resize_enlarge<float, float, float>", ("LDS.128", "STG.E.128")),
        (
            "resize_shrink.cu",
            "resize_shrink<float, float, float, 4, 3, 4>",
            ("LDG.E.128", "STG.E.128"),
        ),
    ],
)
def test_floats_move_in_wide_words(needs_emulator, file, name, wanted):
    from cuops.kernels.cuda import driver, sources
    from tests.emulator.nvrtc import compile_kernel

    opcodes = compile_kernel(sources.text(file), name, 90, driver.COMPILE_OPTIONS).opcodes()
    assert not [opcode for opcode in opcodes if opcode.startswith("LDG.E.U8")]
    for prefix in wanted:
        assert any(opcode.startswith(prefix) for opcode in opcodes), prefix


@every_architecture
@pytest.mark.parametrize("types", ["u16, u16, double, 4", "int, int, double, 1"])
def test_ordered_sums_are_not_fused(needs_emulator, types, arch):
    from cuops.kernels.cuda import driver, sources
    from tests.emulator.nvrtc import compile_kernel

    def opcodes(unfused):
        code, name = sources.text("gather_axis.cu"), f"gather_axis<{types}, {unfused}>"
        compiled = compile_kernel(code, name, arch, driver.COMPILE_OPTIONS)
        return {opcode.partition(".")[0] for opcode in compiled.opcodes()}

    assert "DFMA" in opcodes(0)
    assert opcodes(1) & {"DFMA", "DMUL", "DADD"} == {"DMUL", "DADD"}

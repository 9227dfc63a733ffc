"""What the benchmark's cases would run on an H100."""

import pytest

from benchmarks import machine_code
from benchmarks.cases import CASES

DIVIDING = """
__global__ void total(const float4* in, short* out, int count, int by) {
    float sum = 0;
#pragma unroll 1
    for (int i = 0; i < count; ++i) {
        const float4 four = in[i];
        sum += four.x * four.y + four.z * four.w + DIVISION;
    }
    *out = sum;
}
"""


@pytest.fixture
def kernels(needs_emulator):
    from benchmarks import kernels

    return kernels


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_emulated_case_is_one_wide_launch_without_spills_or_divisions(kernels, case):
    job = case.on("cuda")
    launches, temporaries = kernels.dry_run(job)
    reports = [kernels.report(launch) for launch in launches]
    assert [(report.spill_bytes, report.divides) for report in reports] == [(0, False)] * len(
        reports
    )
    if len(job.spatial) != 2 and not job.is_tiling:
        return
    if job.kind == "photos":
        assert len(reports) == 1
        assert temporaries <= 256 * job.image[0]  # a record for each
        return
    if job.kind == "unpool" and job.check:
        assert reports.pop(0).kernel.startswith("find_bad_indices")
        assert temporaries < 1 << 20  # the check's answer
    else:
        assert temporaries == 0
    (report,) = reports
    if job.kind in ("resize", "gradient"):
        assert report.kernel.startswith("resize_")
    elif job.kind != "fold" or job.stride == job.window:  # overlapping RGB sums go word by word
        assert report.store_bytes == 16


@pytest.mark.parametrize("like", [None, "pillow"])
def test_emulated_random_resizes_are_fused(kernels, like):
    assert kernels.fused_share(like, 200) >= 0.95


@pytest.mark.parametrize(("division", "divides"), [("by / (i + 1)", True), ("by", False)])
def test_reading_of_a_known_loop(needs_emulator, division, divides):
    from tests.emulator.nvrtc import compile_kernel

    listing = compile_kernel(DIVIDING.replace("DIVISION", division), "total").listing()
    whole, (loop,) = machine_code.read(listing)
    assert (loop.widest("LDG"), loop.widest("STG"), whole.widest("STG")) == (16, 0, 2)
    assert loop.divides == divides

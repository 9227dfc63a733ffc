"""What the benchmark's cases would run on an H100."""

import pytest

from benchmarks.cases import CASES

pytestmark = pytest.mark.thorough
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
def counting(needs_emulator):
    from benchmarks import counting

    return counting


def divides_in_main_loop(launch):
    """A division by a run-time number starts from a reciprocal, inline or in a subroutine."""

    def most_issued(*names):
        issued = launch.counts.issued.items()
        return max((n for x, n in issued if any(name in x.text for name in names)), default=0)

    return most_issued("MUFU.RCP", "CALL") >= most_issued("LDG", "LDS", "LD.", "STG")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_emulated_case_is_one_wide_launch_without_spills_or_divisions(counting, case):
    job = case.on("cuda")
    _, (launches, _, _, temporaries, _) = counting.count(job, sample=1)
    for launch in launches:
        assert counting.resources(launch).spill_bytes == 0
        assert not divides_in_main_loop(launch)
    if len(job.spatial) != 2 and not job.is_tiling:
        return
    if job.kind == "photos":
        assert len(launches) == 1
        assert temporaries <= 256 * job.image[0]  # a record for each
        return
    if job.kind == "unpool" and job.check:
        assert launches.pop(0).name.startswith("find_bad_indices")
        assert temporaries < 1 << 20  # the check's answer
    else:
        assert temporaries == 0
    (launch,) = launches
    if job.kind in ("resize", "gradient"):
        assert launch.name.startswith("resize_")
    elif job.kind != "fold" or job.stride == job.window:  # overlapping RGB sums go word by word
        assert launch.counts.stores.widest == 16


@pytest.mark.parametrize("like", [None, "pillow"])
def test_emulated_random_resizes_are_fused(counting, like):
    assert counting.fused_share(like, 200) >= 0.95


@pytest.mark.parametrize(("division", "divides"), [("by / (i + 1)", True), ("by", False)])
def test_emulated_counts_of_a_known_loop(needs_emulator, division, divides):
    import numpy as np

    from tests.emulator import emulated_gpu
    from tests.emulator.examples import empty, kernel

    with emulated_gpu(machine_code=True) as device:
        arguments = empty(40, "f4"), empty(1, "i2"), np.int32(10), np.int32(7)
        kernel("total", DIVIDING.replace("DIVISION", division))((1,), (1,), arguments)
    (launch,) = device.launches
    assert (launch.counts.loads.widest, launch.counts.stores.widest) == (16, 2)
    assert divides_in_main_loop(launch) == divides


def test_emulated_command_prints_a_table_of_the_named_calls(counting, capsys):
    from benchmarks import kernels

    name = "NCHW f16 nearest x2"
    kernels.main([name, "--blocks", "2"])
    lines = capsys.readouterr().out.splitlines()
    head, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    assert [row[0] for row in rows] == [name, f"{name} grad"]
    row = dict(zip(head, rows[0], strict=True))
    assert (row["launches"], row["waits"], row["spills"]) == ("1", "0 (0)", "0")
    assert float(row["I"]) > 0

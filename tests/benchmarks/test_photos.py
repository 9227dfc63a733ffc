"""The photos and boxes that the benchmark draws, and the loops that it writes by hand."""

from itertools import islice

import numpy as np
import pytest

from benchmarks import page, results
from benchmarks.cases import CASES, MODEL_CASES
from benchmarks.devices import Cpu
from benchmarks.measure import Bench, Timing

PHOTOS = [case for case in CASES if case.job.kind == "photos"]
TILING = [case for case in CASES if case.job.is_tiling]
FILES = next(case for case in MODEL_CASES["cpu"] if case.job.kind == "files")
CROPS = next(case.job for case in PHOTOS if case.job.random_crops)


def test_every_call_gets_new_boxes_and_every_library_the_same():
    ours, theirs = (np.array(list(islice(s, 50))) for s in (CROPS.boxes(), CROPS.box_lists()))
    np.testing.assert_array_equal(ours, theirs)
    assert len(np.unique(ours.reshape(-1, 4), axis=0)) > 0.999 * ours.size / 4


def test_only_the_pixels_in_the_boxes_count_as_read():
    whole = CROPS.sizes().prod(axis=1).sum() * 3
    assert CROPS.input_bytes() / whole == pytest.approx((0.08 + 1) / 2, abs=0.01)


@pytest.mark.parametrize("case", PHOTOS + TILING, ids=lambda case: case.name)
def test_the_loops_compute_what_cuops_does(case):
    peer = "numpy" if case.job.is_tiling else "pillow"
    timing = Bench(Cpu(), [peer], 1000, 1).warm_calls(case.name, case.job.shrunk(16))
    assert (list(timing.peers_ms), timing.notes) == ([peer], [])


@pytest.mark.parametrize(("peers", "cell"), [({"transformers": 20}, "transformers 20"), ({}, "")])
def test_a_case_can_show_a_slower_peer_too(peers, cell):
    timing = Timing(PHOTOS[0].name, 10, {"pillow": 11, **peers}, None, [])
    assert page.row(timing).endswith(f"| pillow 11 | 1.10 |  | {cell} |")


def test_decoding_alone_is_shown_and_is_no_peer():
    job = FILES.job.shrunk(16)
    timing = Bench(Cpu(), ["pillow"], 1000, 1).warm_calls(FILES.name, job)
    assert (timing.peers_ms, timing.notes) == ({}, [])
    assert results.summary([timing]) == "No peer was measured."
    shown = f"decoding alone {results.figure(timing.comparisons_ms['decoding alone'])}"
    assert shown in results.table([timing])
    assert page.row(timing).endswith(f"| {shown} |")


def test_the_files_go_with_their_job():
    job = FILES.job.shrunk(16)
    folder = job.paths[0].parent
    assert sorted(folder.iterdir()) == job.paths
    del job
    assert not folder.exists()

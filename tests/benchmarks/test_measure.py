"""The benchmark's own logic, with fake peers on a device whose clock is scripted."""

import itertools
import os
from dataclasses import replace

import numpy as np
import pytest

import cuops
from benchmarks import loading, ours, page, peers, results
from benchmarks.cases import CPU_CASES, SMALL_IMAGE
from benchmarks.devices import Cpu
from benchmarks.jobs import Job, Way
from benchmarks.measure import Bench, Timing
from cuops.core import cache
from cuops.core.host import thread_count

JOB = Job("resize", (1, 32, 32, 3), "float32", (16, 16), "linear")
OWN_MS = 2


class Panic(BaseException):
    pass


class Scripted(Cpu):
    def milliseconds(self, way, calls):
        way.call()
        return getattr(way.call, "milliseconds", OWN_MS)


def taking(milliseconds, change=lambda result: result):
    def way(job, inputs):
        def call():
            return change(ours.way(job, inputs).call())

        call.milliseconds = milliseconds
        return Way(call)

    return way


def raising(error):
    def fail(*_):
        raise error

    return fail


@pytest.fixture
def bench(monkeypatch):
    def build(**fakes):
        def ways(peer, job, inputs, device):
            return [way(job, inputs) for way in fakes[peer]]

        monkeypatch.setattr(peers, "ways", ways)
        return Bench(Scripted(), list(fakes), 1000, 1)

    return build


def test_the_speed_up_is_over_the_fastest_way_of_the_fastest_peer(bench):
    timing = bench(slow=[taking(50)], fast=[taking(8), taking(6)]).warm_calls("case", JOB)
    assert (timing.cuops_ms, timing.peers_ms, timing.notes) == (2, {"slow": 50, "fast": 6}, [])
    assert results.speed_up(timing) == 3
    assert "3.00x" in results.table([timing])


def test_the_share_counts_input_and_output_once_and_both_sides_of_the_copy(bench):
    timing = bench().warm_calls("case", JOB)
    assert timing.share_of_copy == (32 * 32 + 16 * 16) * 3 * 4 / 2000
    assert results.speed_up(timing) is None


@pytest.mark.parametrize(
    ("change", "note"),
    [
        (lambda y: y + 1, "odd differs by 1, so it is not timed"),
        (lambda y: y * float("nan"), "odd differs by nan, so it is not timed"),
        (lambda y: y[:, 1:], "odd gives shape (1, 15, 16, 3), not (1, 16, 16, 3)"),
    ],
)
def test_a_peer_that_differs_is_noted_and_not_timed(bench, change, note):
    timing = bench(odd=[taking(1, change)], same=[taking(4)]).warm_calls("case", JOB)
    assert (timing.peers_ms, timing.notes) == ({"same": 4}, [note])
    assert note in results.table([timing])


def test_a_peer_with_other_edges_stays_in_the_race(bench):
    def other_edge(result):
        result[:, 0] += 1
        return result

    timing = bench(odd=[taking(1, other_edge)]).warm_calls("case", JOB)
    assert (timing.peers_ms, timing.notes) == ({"odd": 1}, ["odd differs by 1, at the edges only"])


@pytest.mark.parametrize("measurement", [Bench.first_call, Bench.warm_calls])
@pytest.mark.parametrize("error", [ValueError("no\nmore"), Panic("no")], ids=["error", "panic"])
@pytest.mark.parametrize("in_call", [False, True])
def test_a_peer_that_raises_is_noted(bench, measurement, error, in_call):
    broken = taking(1, raising(error)) if in_call else raising(error)
    timing = measurement(bench(broken=[broken], same=[taking(4)]), "case", JOB)
    assert timing.peers_ms == {"same": 4}
    assert timing.notes == [f"broken fails: {type(error).__name__}: no"]


def test_an_interrupt_ends_the_run(bench):
    with pytest.raises(KeyboardInterrupt):
        bench(peer=[raising(KeyboardInterrupt())]).warm_calls("case", JOB)


def test_a_peer_without_pillows_bytes_is_shown_and_does_not_count(bench, monkeypatch):
    built = bench(pillow=[taking(20)], near=[taking(1)], far=[taking(0.5, lambda y: y + 9)])
    ways = peers.ways
    monkeypatch.setattr(
        peers,
        "ways",
        lambda p, job, *rest: [] if job.like and p != "pillow" else ways(p, job, *rest),
    )
    timing = built.warm_calls("case", replace(JOB, dtype="uint8", like="pillow"))
    assert (timing.peers_ms, timing.inexact_ms) == ({"pillow": 20}, {"near": 1})
    assert results.speed_up(timing) == 10
    assert "near 1" in results.table([timing])
    assert page.row(timing).endswith("| inexact: near 1 |")


def test_the_page_shows_torch_for_the_small_image():
    timing = Timing(SMALL_IMAGE.name, 2, {"torch": 3, "cykooz": 1}, None, [])
    assert page.row(timing).endswith("| 2 | cykooz 1 | 0.50 |  | torch 3 |")


def test_the_summary_has_the_geometric_mean_of_the_cases_with_a_peer():
    timings = [Timing("", 2, peers, None, []) for peers in ({"a": 1}, {"a": 36, "b": 99}, {})]
    assert "speed-ups: 3.00. cuops is the fastest in 1 of 2 cases" in results.summary(timings)


def test_new_shapes_outlast_the_cache_and_are_the_same_for_every_library(monkeypatch):
    job = next(case.job for case in CPU_CASES if case.job.new_shapes and case.job.like)
    count = 2 * cache.CACHE_BYTES // cache._ENTRY_BYTES
    assert len(set(map(tuple, itertools.islice(loading.shapes(job), count)))) == count

    job, seen, resize = replace(job, image=(3, 40, 40, 3), size=(9, 9)), [], cuops.resize
    monkeypatch.setattr(cuops, "resize", lambda x, **o: seen.append(x.shape) or resize(x, **o))
    inputs = job.inputs()
    own, (pillow,) = ours.way(job, inputs), peers.ways("pillow", job, inputs, "cpu")
    own.prepare(2)
    for _ in range(3):
        np.testing.assert_array_equal(own.read(own.call()), pillow.read(pillow.call()))
    assert len(set(seen)) == 9


def test_a_margin_gives_cuops_a_view_of_the_same_pixels(monkeypatch):
    monkeypatch.setattr(cuops, "resize", lambda x, **_: x)
    inputs = JOB.inputs()
    view = ours.way(replace(JOB, margin=3), inputs).call()
    assert not view.flags.c_contiguous
    np.testing.assert_array_equal(view, inputs[0])


def test_a_worker_is_a_child_with_one_thread():
    assert loading.in_worker(lambda: (os.getppid(), thread_count()), False) == (os.getpid(), 1)

"""The benchmark's own logic, with fake peers on a device whose clock is scripted."""

import pytest

from benchmarks import ours, peers, results
from benchmarks.devices import Cpu
from benchmarks.jobs import Job, Way
from benchmarks.measure import Bench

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

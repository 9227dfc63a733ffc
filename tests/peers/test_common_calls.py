"""The benchmark's peers compute what cuops does in the common calls, at toy sizes on a CPU."""

import pytest

from benchmarks.calls import CALLS
from benchmarks.devices import Cpu
from benchmarks.measure import Bench

PEERS = {
    name: "scipy" if job.kind == "zoom" else "torch"
    for name, job in CALLS.items()
    if job.kind == "zoom" or job.like == "torch" or job.dtype == "float16"
}


@pytest.mark.parametrize(("name", "peer"), PEERS.items())
def test_peer_agrees(name, peer):
    timing = Bench(Cpu(), [peer], 1000, 1).warm_calls(name, CALLS[name].shrunk(16))
    assert (list(timing.peers_ms), timing.notes) == ([peer], [])

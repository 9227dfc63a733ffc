"""The NumPy backend's threads: their number, forks, and callers on several threads."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from cuops.core.cache import clear_caches
from cuops.core.host import for_each
from tests.contracts.ops import assert_same_results, every_op
from tests.processes import python

linux_only = pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")

WORK = """
import hashlib, os, threading
import numpy as np
import cuops

def work():
    x = np.random.default_rng(0).random((1024, 1024, 3), np.float32)
    pooled = cuops.max_pool_with_argmax(x, 2)
    results = [
        cuops.resize(x, (300, 500), method="cubic"),
        cuops.upsample_nearest(x, 2),
        cuops.fold_patches(cuops.extract_patches(x, 3, stride=2), x.shape[:2], stride=2),
        cuops.max_unpool(*pooled, 2),
    ]
    with cuops.use_backend("numpy"):  # sums that BLAS would split among threads of its own
        results.append(cuops.resize(x.ravel()[:100_000].astype("f8"), 3))
    helpers = sum(thread.name.startswith("cuops") for thread in threading.enumerate())
    print(hashlib.sha256(b"".join(results)).hexdigest(), 1 + helpers, flush=True)
"""


def digests_and_threads(program, omp_num_threads=""):
    lines = python("-c", WORK + program, OMP_NUM_THREADS=omp_num_threads).splitlines()
    return [line.split()[0] for line in lines], [int(line.split()[1]) for line in lines]


@linux_only
def test_the_environment_and_the_affinity_limit_threads_and_change_no_bit():
    two_cores = "os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2]); work()"
    runs = [digests_and_threads(two_cores, wanted) for wanted in ("1", "1,4", "64", "many")]
    runs.append(digests_and_threads(two_cores.replace(":2", ":1")))
    cores = min(2, len(os.sched_getaffinity(0)))
    assert [threads for _, (threads,) in runs] == [1, 1, cores, cores, 1]
    assert len({digest for (digest,), _ in runs}) == 1


@linux_only
def test_a_forked_child_starts_threads_of_its_own():
    program = """
from cuops.core.cache import CACHE
work()
with CACHE._lock:  # as if another thread were in the middle of a call
    if os.fork() == 0:
        work()
        os._exit(0)
assert os.wait()[1] == 0
"""
    (parent, child), threads = digests_and_threads(program, "2")
    assert parent == child
    assert threads == [min(2, len(os.sched_getaffinity(0)))] * 2


def test_ops_work_while_the_interpreter_exits():
    (before, at_exit), _ = digests_and_threads("import atexit; atexit.register(work); work()")
    assert before == at_exit


def test_small_inputs_start_no_thread():
    program = """
import threading
from tests.contracts.ops import OPS
for op in OPS:
    op(*op.inputs())
print(threading.active_count())
"""
    assert python("-c", program).split() == ["1"]


@every_op
def test_callers_on_several_threads_get_their_own_results(op):
    x, *others = op.inputs(before=(64,))
    inputs = [x + offset for offset in range(16)]
    expected = [op(x, *others) for x in inputs]
    clear_caches()
    with ThreadPoolExecutor(4) as pool:
        for got, want in zip(pool.map(lambda x: op(x, *others), inputs), expected, strict=True):
            assert_same_results(got, want)


@pytest.mark.parametrize("failing", [0, 1, 19])
def test_an_error_in_any_task_reaches_the_caller(failing):
    with pytest.raises(ZeroDivisionError):
        for_each(lambda task: 1 / (task - failing), range(20))

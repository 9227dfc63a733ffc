"""The calls that people make reach compiled kernels, and leave nothing to NumPy's."""

import pytest

import cuops
from benchmarks import ours
from benchmarks.cases import CPU_CASES
from cuops.core.cache import CACHE
from cuops.kernels.numpy import KERNELS


@pytest.mark.parametrize("case", CPU_CASES, ids=lambda case: case.name)
def test_a_benchmark_case_needs_no_numpy_kernel(case, kernels_run, monkeypatch):
    for name in KERNELS:
        monkeypatch.setitem(KERNELS, name, lambda *_, name=name: pytest.fail(f"ran {name}"))
    CACHE.clear()
    job = case.job.shrunk(8)
    with cuops.use_backend("auto"), monkeypatch.context() as patch:
        patch.setattr(cuops, "to_device", lambda x: x)  # even where there is a GPU
        ours.way(job, job.inputs()).call()
    assert set(kernels_run) - {"spans"}

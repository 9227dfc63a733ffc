"""The calls that people make reach compiled kernels, and leave nothing to NumPy's."""

import pytest

import cuops
from benchmarks import ours
from benchmarks.cases import CPU_CASES
from cuops.backends import numpy as numpy_kernels
from cuops.backends import programs


@pytest.mark.parametrize("case", CPU_CASES, ids=lambda case: case.name)
def test_a_benchmark_case_needs_no_numpy_kernel(case, kernels_run, monkeypatch):
    for name in numpy_kernels.__all__:
        monkeypatch.setattr(numpy_kernels, name, lambda *_, name=name: pytest.fail(f"ran {name}"))
    programs.CACHE.clear()
    job = case.job.shrunk(8)
    with cuops.use_backend("auto"), monkeypatch.context() as patch:
        patch.setattr(cuops, "to_device", lambda x: x)  # even where there is a GPU
        ours.way(job, job.inputs()).call()
    assert set(kernels_run) - {"spans"}

"""Fixtures that run one test on every backend."""

import os

import pytest
from hypothesis import HealthCheck, settings

import cuops
from cuops.core.backends import cuda_problem
from tests.backends import HOST_BACKENDS
from tests.emulator import emulated_gpu, unavailable_reason

# Each process of a parallel run would otherwise reserve three quarters of the card.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def needs_emulator():
    if reason := unavailable_reason():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture
def emulator(needs_emulator):
    with emulated_gpu() as device:
        yield device


@pytest.fixture(params=["numpy", "simd", "emulated", "gpu"])
def backend(request):
    """Forces each backend in turn: NumPy arrays run there, and `to_device` puts arrays there."""
    yield from _forced(request)


@pytest.fixture(params=["numpy", "simd"])
def host_backend(request):
    yield from _forced(request)


@pytest.fixture(params=["emulated", "gpu"])
def cuda_backend(request):
    yield from _forced(request)


def _forced(request):
    if request.param == "emulated":
        request.getfixturevalue("emulator")
    elif request.param == "gpu" and (problem := cuda_problem()):
        pytest.skip(problem)
    with cuops.use_backend(request.param if request.param in HOST_BACKENDS else "cuda"):
        yield request.param

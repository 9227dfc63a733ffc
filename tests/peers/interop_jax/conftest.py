import jax
import pytest

from cuops.core import backends
from cuops.interop.jax import eager


@pytest.fixture(autouse=True)
def _arrays_on_the_cpu():
    """Where JAX has a GPU too, since the emulator cannot read its memory."""
    with jax.default_device(jax.devices("cpu")[0]):
        yield


@pytest.fixture
def gpus():
    if problem := backends.cuda_problem():
        pytest.skip(problem)
    if not eager.is_cuda(jax.devices()[0]):
        pytest.skip("this JAX has no CUDA device")
    with jax.default_device(jax.devices()[0]):
        yield jax.devices()


@pytest.fixture
def x64():
    with jax.enable_x64(True):
        yield

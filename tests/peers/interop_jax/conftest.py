import jax
import pytest


@pytest.fixture(autouse=True)
def _arrays_on_the_cpu():
    """Where JAX has a GPU too, since the emulator cannot read its memory."""
    with jax.default_device(jax.devices("cpu")[0]):
        yield


@pytest.fixture
def x64():
    with jax.enable_x64(True):
        yield

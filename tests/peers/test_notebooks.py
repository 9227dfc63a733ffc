"""The notebooks in a real kernel, on the default backend of a CPU and of a GPU."""

import pytest

from tests.backends import HOST_BACKENDS, name_of
from tests.manual.notebooks import WITH_PEERS, checked_backend, path_of
from tools.notebook_outputs import executed

EMULATE = """
from tests.emulator import emulated_gpu
_emulation = emulated_gpu()
_device = _emulation.__enter__()
"""


@pytest.mark.parametrize("backend", ["simd", "emulated", "gpu"], indirect=True)
@pytest.mark.parametrize("name", WITH_PEERS)
def test_a_notebook_runs_unchanged(name, backend, monkeypatch):
    # With a GPU nothing is forced, so that the notebook has to move its own arrays there.
    monkeypatch.setenv("CUOPS_BACKEND", backend if backend in HOST_BACKENDS else "auto")
    notebook = executed(path_of(name), EMULATE if backend == "emulated" else None)
    assert checked_backend(notebook) == name_of(backend)

import dask
import pytest

from cuops.interop.dask import halos


@pytest.fixture(autouse=True)
def _nothing_computes_unasked():
    """A test computes with `computed`, which names its own scheduler."""

    def refuse(*_, **__):
        pytest.fail("a Dask array was computed")

    with dask.config.set(scheduler=refuse):
        yield


@pytest.fixture(params=["whole neighbours", "faces"])
def _both_graphs(request, monkeypatch):
    """Small arrays take the graph of large ones too."""
    if request.param == "faces":
        monkeypatch.setattr(halos, "LEAST_SPLIT_BYTES", 0)
        monkeypatch.setattr(halos, "MOST_FACE_SHARE", float("inf"))

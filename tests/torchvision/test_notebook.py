"""The detector's notebook in a real kernel. It asserts that the boxes agree."""

from tests.manual.notebooks import DETECTOR, checked_backend, path_of
from tools.notebook_outputs import executed


def test_the_detector_finds_the_same_boxes(monkeypatch):
    monkeypatch.setenv("CUOPS_BACKEND", "simd")
    assert checked_backend(executed(path_of(DETECTOR))) == "simd"

"""The cache on disk fills each entry once, and never shows half of one."""

from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

from tests.emulator import cache

pytestmark = pytest.mark.usefixtures("needs_emulator")


@pytest.fixture(autouse=True)
def _own_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("CUOPS_EMULATOR_CACHE", str(tmp_path))


def test_each_key_is_filled_once(tmp_path):
    fill = mock.Mock(side_effect=lambda folder: cache.run_tool("g++", "--version"))
    with ThreadPoolExecutor(4) as pool:
        folders = set(pool.map(lambda key: cache.entry("kind", key, fill), "aaaabbbb"))
    assert len(folders) == fill.call_count == 2
    assert all(folder.is_relative_to(tmp_path) for folder in folders)


def test_a_failed_build_leaves_nothing():
    def fail(folder):
        (folder / "half").touch()
        cache.run_tool("g++", "missing.cpp", folder=folder)

    with pytest.raises(RuntimeError, match=r"missing\.cpp"):
        cache.entry("kind", "key", fail)
    folder = cache.entry("kind", "key", lambda folder: (folder / "whole").touch())
    assert [path.name for path in folder.iterdir()] == ["whole"]

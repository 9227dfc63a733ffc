"""From Zarr to Zarr, on two worker processes."""

import os
import signal
import time
from pathlib import Path

import dask.array as da
import pytest
import zarr
from distributed import Client, LocalCluster

import cuops
from tests.samples import assert_same_bits, noise

SHAPE, CHUNKS = (4, 1024, 768), (2, 256, 256)
CALL = {"size": (512, 384), "axes": (1, 2), "like": "pillow", "method": "lanczos"}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # status pages, on a free port
        local_directory=str(tmp_path_factory.mktemp("workers")),
    )
    with cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture
def volume(tmp_path):
    x = noise(SHAPE, "u1")
    zarr.create_array(tmp_path / "source", data=x, chunks=CHUNKS)
    return x, da.from_zarr(str(tmp_path / "source"))


def test_zarr_to_zarr(client, volume, tmp_path):
    x, source = volume
    writes = cuops.resize(source, **CALL).to_zarr(str(tmp_path / "target"), compute=False)
    client.compute(writes).result(timeout=120)
    assert_same_bits(zarr.open_array(tmp_path / "target")[...], cuops.resize(x, **CALL))


def test_a_worker_killed_midway_changes_nothing(client, volume, tmp_path):
    x, source = volume
    holder, released = tmp_path / "holder", tmp_path / "released"

    def hold_one(chunk, block_id):
        """The worker that makes this chunk says who it is, and waits to be killed."""
        if block_id == (1, 2, 1) and not released.exists():
            Path(f"{holder}.new").write_text(str(os.getpid()))
            os.rename(f"{holder}.new", holder)
            time.sleep(120)
        return chunk

    y = cuops.resize(source, **CALL)
    writes = y.map_blocks(hold_one, meta=y._meta).to_zarr(str(tmp_path / "target"), compute=False)
    workers = set(client.run(os.getpid).values())
    job, deadline = client.compute(writes), time.monotonic() + 120
    while not (holder.exists() and any((tmp_path / "target").glob("c/*/*/*"))):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    victim = int(holder.read_text())
    assert victim in workers
    assert not job.done()
    released.touch()
    os.kill(victim, signal.SIGKILL)
    job.result(timeout=120)
    assert victim not in client.run(os.getpid).values()
    assert_same_bits(zarr.open_array(tmp_path / "target")[...], cuops.resize(x, **CALL))


def test_tiles_through_a_model_from_zarr_to_zarr(client, volume, tmp_path):
    def model(tiles):
        return tiles - tiles.mean(axis=(2, 3), keepdims=True, dtype="f4")

    x, source = volume
    call = {"patch": 320, "axes": (1, 2), "batch": 2, "finish": lambda s: s.argmax(0).astype("u1")}
    y = cuops.map_patches(model, source, **call)
    client.compute(y.to_zarr(str(tmp_path / "target"), compute=False)).result(timeout=120)
    assert_same_bits(zarr.open_array(tmp_path / "target")[...], cuops.map_patches(model, x, **call))


@pytest.mark.parametrize(
    ("function", "call"),
    [
        (cuops.downsample, {"factor": 3, "padding": "cover", "nodata": 0}),
        (cuops.downsample, {"factor": (2, 5), "reduce": "vote"}),
        (cuops.resize, {"size": (101, 150), "reduce": "vote", "antialias": False}),
        (cuops.resize, {"size": (101, 150), "reduce": "min", "nodata": 0}),
    ],
)
def test_labels_and_nodata_to_zarr(function, call, client, tmp_path):
    x = noise((301, 200), "u1") // 64
    y = function(da.from_array(x, (128, 128)), **call)
    client.compute(y.to_zarr(str(tmp_path / "target"), compute=False)).result(timeout=120)
    assert_same_bits(zarr.open_array(tmp_path / "target")[...], function(x, **call))

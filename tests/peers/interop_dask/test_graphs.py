"""What a resampling's graph reads, is called and costs."""

import pickle
import threading

import dask.array as da
import numpy as np
import pytest
from dask.callbacks import Callback
from dask.core import flatten
from dask.local import get_sync
from dask.task_spec import Task, TaskRef

import cuops
from cuops.compat import scipy
from cuops.core import cache, request
from cuops.core.host import thread_count
from cuops.core.shapes import positions
from cuops.interop.dask.tasks import nothing
from tests.peers.interop_dask.lazy import computed, lazy, regions, sources
from tests.processes import python
from tests.samples import assert_same_bits, noise


@pytest.mark.parametrize(
    ("chunks", "size", "expected"),
    [
        ((40, 40, 20), 50, (20, 20, 10)),
        ((10, 0, 60, 30), 250, (25, 150, 75)),
        ((33, 33, 34), 10, (3, 3, 3, 1)),
        ((33, 34, 33), 10, (3, 4, 3)),
        ((1,) * 100, 2, (1, 1)),
    ],
)
@pytest.mark.parametrize("method", ["nearest", "linear", "lanczos3"])
def test_chunks_follow_the_inputs_boundaries(chunks, size, expected, method):
    x = lazy(noise((5, 100)), ((2, 0, 3), chunks))
    assert cuops.resize(x, size, axes=1, method=method).chunks == ((2, 0, 3), expected)


def test_chunks_follow_a_translation_and_those_outside_read_nothing():
    x = lazy(noise(1000), 100)
    assert cuops.scale_and_translate(x, 300, 2, -1050).chunks == ((150, 150),)
    assert cuops.scale_and_translate(x, 1000, 0.5, 250).chunks == ((50,) * 20,)
    x = lazy(noise(1000), ((*[100] * 9, 0, 100),))
    y = cuops.scale_and_translate(x, 1000, 0.5, 250)
    assert y.chunks == ((50, 100, 150, *[50] * 8, 150, 100, 50),)
    assert sources(y, (0,), x) == sources(y, (13,), x) == []


@pytest.mark.usefixtures("_both_graphs")
@pytest.mark.parametrize(
    "call",
    [
        lambda x: cuops.resize(x, 48),
        lambda x: cuops.resize(x, 48, method="area"),
        lambda x: cuops.resize(x, 5, antialias=False),
        lambda x: cuops.resize(x, 96, method="lanczos3"),
        lambda x: cuops.resize(x, 200, method="lanczos5"),
        lambda x: cuops.resize_grad(x, 31),
        lambda x: cuops.upsample_nearest(x, 3),
        lambda x: cuops.scale_and_translate(x, 90, 0.8, -30.5),
        lambda x: cuops.gather_spans(x, cuops.Spans([0, 40], [[0, 0, 1.5], [2, 0, 0]], 96)),
        lambda x: scipy.zoom(x, 2, order=1, mode="grid-wrap", grid_mode=True),
    ],
)
def test_a_chunk_reads_just_the_chunks_that_it_weighs(call):
    matrix = np.stack([call(row) for row in np.eye(96)], axis=1)
    x = lazy(noise(96), ((2, 14, 0, 16, 9, 7, 16, 32),))
    y = call(x)
    for position, (outputs,) in zip(positions(y.chunks), regions(y.chunks), strict=True):
        weighed = [matrix[outputs, inputs].any() for (inputs,) in regions(x.chunks)]
        assert sources(y, position, x) == [(at,) for at in np.flatnonzero(weighed)]


def test_names_are_equal_just_when_the_calls_are():
    x, other = da.ones((8, 8), chunks=4), da.zeros((8, 8), chunks=4)

    def names():
        with cuops.use_backend("numpy"):
            forced = cuops.resize(x, (4, 4))
        libraries = None, "pillow", "pillow-12", "opencv", "torch", "jax", "tensorflow"
        arrays = [
            forced,
            *(cuops.resize(x, (4, 4), like=library) for library in libraries),
            cuops.resize(other, (4, 4)),
            cuops.resize(x.rechunk(2), (4, 4)),
            cuops.resize(x, (4, 4), dtype="f4"),
            cuops.resize_grad(x, (4, 4)),
            *(cuops.gather_spans(x, cuops.Spans([0], [[w]], 8), axes=0) for w in (0.5, 0.25)),
            *(cuops.extract_patches(x.rechunk(8), 3, padding=1, pad_value=v) for v in (0, 1)),
            *cuops.max_pool_with_argmax(x.rechunk(8), 2),
            *(cuops.preprocess([x.rechunk(8)[..., None]], (4, 4), flip=f) for f in (False, True)),
        ]
        return [y.name for y in arrays]

    assert names() == names()
    assert len(set(names())) == len(names())


def test_names_are_the_same_in_another_process():
    code = (
        "import cuops, dask.array as da; x = da.ones((8, 8), chunks=4); "
        "print(cuops.gather_spans(x, [cuops.compute_spans(8, 3)] * 2).name)"
    )
    y = cuops.gather_spans(da.ones((8, 8), chunks=4), [cuops.compute_spans(8, 3)] * 2)
    assert python("-c", code).strip() == y.name


def test_the_forced_backend_is_the_one_at_the_call(emulator):
    x = lazy(noise((8, 8)), 4)
    on_host = cuops.resize(x, (5, 5))
    with cuops.use_backend("cuda"):
        on_gpu = cuops.resize(x, (5, 5))
        expected = computed(on_host)
    assert not emulator.launches
    np.testing.assert_allclose(on_gpu.compute(scheduler="threads"), expected, atol=1e-6)
    assert emulator.launches


def test_a_task_carries_only_its_own_tables():
    y = cuops.resize(da.zeros((40_000, 1000), chunks=1000), (20_001, 500))
    tasks = y.dask.layers[y.name].values()
    assert max(len(pickle.dumps(task)) for task in tasks) < 100_000


def test_like_chunks_share_programs(monkeypatch):
    prepared, prepare = [], request.prepare
    monkeypatch.setattr(request, "prepare", lambda *a: prepared.append(a) or prepare(*a))
    cache.CACHE.clear()
    x = noise((256, 256), "u1")
    y = cuops.resize(lazy(x, 8), (128, 128), like="pillow")
    assert_same_bits(computed(y), cuops.resize(x, (128, 128), like="pillow"))
    assert y.npartitions == 1024
    assert 0 < len(prepared) <= 3 * 3 + 1  # first, inner and last along each axis, and the whole


def test_all_tasks_share_one_set_of_threads():
    y = cuops.resize(da.ones((4096, 4096), dtype="u1", chunks=2048), (4000, 4000))
    assert (y.compute(scheduler="threads", num_workers=4) == 1).all()
    ours = [thread for thread in threading.enumerate() if thread.name.startswith("cuops")]
    assert len(ours) < thread_count()


def test_input_chunks_do_not_wait_for_their_neighbours():
    x = da.zeros((384, 384, 384), dtype="u2", chunks=128)
    graph, middle = dict(cuops.resize(x, (192, 192, 192)).dask), (x.name, 1, 1, 1)
    (reader,) = [task for task in graph.values() if middle in task.dependencies]
    assert reader.dependencies == {middle}
    chunk = np.zeros(x.chunksize, x.dtype)
    faces, shell, cores = reader({middle: chunk})
    kept = [*cores, *shell.values(), *faces.values()]
    assert not any(np.shares_memory(part, chunk) for part in kept)
    assert sum(part.nbytes for part in kept) < chunk.nbytes / 3
    assert sum(face.size for face in faces.values()) == 6 * 128**2


def most_held(y):
    """The most results in memory at once, under one last task, such as `distributed` adds."""
    graph = {**y.dask, "all": Task("all", nothing, *map(TaskRef, flatten(y.__dask_keys__())))}
    held = []

    def count(key, result, graph, state, worker):
        held.append(sum(key[0].startswith(("split", "faces")) for key in state["cache"]))

    with Callback(posttask=count):
        get_sync(graph, "all")
    return max(held)


@pytest.mark.parametrize("axis", [0, 2])
def test_a_long_volume_keeps_only_a_few_layers_in_memory(axis):
    shape = np.roll([22 * 64, 192, 192], axis)  # layers of nine chunks
    y = cuops.resize(da.zeros(shape, dtype="u1", chunks=64), shape // 2)
    # An output reads three layers, of splits and of faces. Ties make Dask's order vary a little.
    assert most_held(y) < 4 * 9 * 2

"""The common calls, at toy sizes."""

from dataclasses import replace

import numpy as np
import pytest

import cuops
from benchmarks import ours
from benchmarks.calls import CALLS
from benchmarks.jobs import spatial_indices
from tests.emulator import emulated_gpu

TOYS = {name: job.shrunk(16) for name, job in CALLS.items()}
VIEWS = [name for name, job in TOYS.items() if job.margin or job.permuted or job.reversed_channels]


def result_of(job):
    way = ours.way(job, job.inputs())
    return way.read(way.call())


@pytest.mark.parametrize("name", TOYS)
def test_emulated_call_launches_and_has_the_shape_of_its_job(needs_emulator, name):
    job = TOYS[name]
    with emulated_gpu(execute=False) as device, cuops.use_backend("cuda"):
        result = result_of(job)
    sides = job.spatial if job.kind.endswith("gradient") else job.size or job.grid
    assert result.shape == (job.image[0], *sides, job.image[-1])
    assert device.launches


@pytest.mark.parametrize("name", VIEWS)
def test_a_view_has_the_pixels_of_the_packed_input(monkeypatch, name):
    job, given = TOYS[name], []
    expected = result_of(replace(job, margin=0, permuted=False, reversed_channels=False))
    np.testing.assert_array_equal(result_of(job), expected)

    monkeypatch.setattr(cuops, "resize", lambda x, **_: given.append(x))
    monkeypatch.setattr(cuops, "preprocess", lambda images, *_, **__: given.extend(images))
    ours.way(job, job.inputs()).call()
    assert {x.flags.c_contiguous for x in given} == {False}


def test_no_index_points_into_the_padding():
    job = TOYS["NCHW f16 pool 3x3s2 grad"]
    values, indices = job.inputs()
    assert set(np.unique(indices)) == set(range(9))
    expected = np.zeros((job.spatial[0] * job.spatial[1], job.image[-1]))
    np.add.at(expected, (spatial_indices(job, indices)[0], np.arange(job.image[-1])), values[0])
    np.testing.assert_allclose(result_of(job).reshape(expected.shape), expected, rtol=2**-10)

"""Bounds on what common calls launch and execute on an H100. `make kernels` prints the counts."""

import functools
from dataclasses import replace

import pytest

from benchmarks.calls import CALLS
from benchmarks.cases import CASES

pytestmark = pytest.mark.thorough
#: Instructions for each byte.
MOST_INSTRUCTIONS = {
    "32x1080p u8 pillow cubic 224": 4,
    "32x1080p u8 pillow cubic half": 9,
    # Our own shrinks
    "32x1080p u8 linear half": 8,
    "32x1080p u8 cubic half": 11,
    "64x375x499 u8 linear 224 (odd pitch)": 11,
    # Enlarging bytes
    "32x540p u8 linear x2": 10,
    # Small maps
    "NCHW f16 bilinear x2": 6,
    "NCHW f16 bilinear x2 grad": 6,
    "NCHW f16 nearest x2 grad": 4,
    # Pooling
    "NCHW f16 pool 3x3s2": 8,
    "NCHW f16 pool 3x3s2 grad": 8,
    # Model input
    "preprocess 64 CHW": 18,
    "preprocess 64 opencv": 7,
    # Splines
    "zoom 2048^2 f32 x1.5 order3": 40,
}

#: The stored share of each sector.
LEAST_STORE_USE = {
    "32x1080p u8 pillow cubic 224": 0.9,
    "32x1080p u8 pillow cubic half": 0.9,
    "32x1080p u8 linear half": 0.99,
    "32x1080p u8 cubic half": 0.99,
    "64x375x499 u8 linear 224 (odd pitch)": 0.9,
}

#: The launches, uploads and waits of a call with new shapes, and its kilobytes of temporaries.
MOST_TRAFFIC = {
    "preprocess 64 linear": (1, 1, 0, 16),
    "preprocess 64 pillow cubic": (1, 1, 0, 16),
    "preprocess 64 cropped views": (1, 1, 0, 16),
    "preprocess 64 CHW": (1, 1, 0, 16),
    "preprocess 64 BGR views": (1, 1, 0, 16),
    "preprocess 64 opencv": (1, 1, 0, 16),
    "preprocess 64 torch aa": (1, 1, 0, 16),
    "preprocess 64 pillow lanczos": (1, 1, 0, 16),
    # New shapes
    "1x1080p u8 linear 224": (1, 1, 0, 0),
    "1x1080p u8 pillow cubic 224": (1, 1, 0, 0),
    # Views
    "cropped view 8x1080p u8 224": (1, 1, 0, 0),
    "HWC permuted to CHW u8 224": (1, 1, 0, 0),
}


@pytest.fixture
def counting(needs_emulator):
    from benchmarks import counting

    return counting


@functools.cache
def warm_call(counting, name):
    return counting.count(CALLS[name])[1]


@pytest.mark.parametrize(("name", "most"), MOST_INSTRUCTIONS.items())
def test_emulated_instructions_for_each_byte(counting, name, most):
    assert 0 < warm_call(counting, name).instructions() <= most


@pytest.mark.parametrize("name", ["NCHW f16 pool 3x3s2", "NCHW f16 pool 3x3s2 grad"])
@pytest.mark.parametrize(
    "changes",
    [{"image": (4, 111, 111, 64), "padding": 0}, {"channels_first": False}],
    ids=["odd", "channels-last"],
)
def test_emulated_pooling_of_other_maps_is_as_cheap(counting, name, changes):
    assert 0 < counting.count(replace(CALLS[name], **changes), 8)[1].instructions() <= 9


@pytest.mark.parametrize(
    "case",
    [case for case in CASES if case.job.kind in ("patches", "fold", "tile", "blend")],
    ids=lambda case: case.name,
)
def test_emulated_patches_take_few_instructions_for_each_byte(counting, case):
    assert 0 < counting.count(case.job, 8)[1].instructions() <= 7


@pytest.mark.parametrize("name", ["cut a 256³ volume into 64³ tiles", "blend 64³ tiles, Hann"])
def test_emulated_tiles_of_an_odd_volume_move_in_wide_words(counting, name):
    (job,) = (case.job for case in CASES if case.name == name)
    assert 0 < counting.count(replace(job, image=(1, 128, 128, 161, 1)), 8)[1].instructions() <= 9


@pytest.mark.parametrize(("name", "least"), LEAST_STORE_USE.items())
def test_emulated_stores_fill_their_sectors(counting, name, least):
    (launch,) = warm_call(counting, name).launches
    assert launch.counts.stores.sector_use >= least


@pytest.mark.parametrize(("name", "bounds"), MOST_TRAFFIC.items(), ids=list(MOST_TRAFFIC))
def test_emulated_launches_uploads_waits_and_temporaries(counting, name, bounds):
    first, warm = counting.count(CALLS[name], sample=0)
    found = len(first.launches), first.uploads, first.waits, warm.temporary_bytes / 1000
    assert all(count <= bound for count, bound in zip(found, bounds, strict=True)), found

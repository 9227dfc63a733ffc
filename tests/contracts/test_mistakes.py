"""Each usual mistake is told what to do instead."""

import numpy as np
import pytest

import cuops
from tests.contracts.mistakes import MISTAKES, assert_explained


@pytest.mark.parametrize("mistake", MISTAKES)
def test_the_message_says_what_to_do(mistake, backend):
    assert_explained(mistake, lambda shape: cuops.to_device(np.zeros(shape, np.float32)))


def test_a_synonym_is_offered_only_where_it_would_work():
    with pytest.raises(ValueError, match=r"got 'cv2'$"):
        cuops.resize(np.zeros((4, 4)), (2, 2), method="cv2")


@pytest.mark.parametrize(
    ("attributes", "advice"),
    [
        (
            {"shape": (9, 9), "dims": (), "chunks": None},
            r"dask\.array\.from_array\(x\), which stays lazy",
        ),
        ({"isel": None, "chunks": ((9,), (9,))}, r"x\.data, its Dask array"),
        ({"isel": None, "chunks": None}, r"x\.chunk\(\)\.data"),
    ],
    ids=["h5py", "xarray on Dask", "xarray"],
)
def test_data_on_disk_is_advised_to_stay_lazy(attributes, advice):
    with pytest.raises(TypeError, match=advice):
        cuops.resize(type("Stored", (), attributes)(), (2, 2))

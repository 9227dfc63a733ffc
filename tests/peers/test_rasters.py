"""No-data against GDAL's warp, through rasterio."""

import numpy as np
import pytest
import rasterio
from rasterio.transform import Affine
from rasterio.warp import Resampling, reproject

import cuops

SHAPE, CRS = (3, 45, 61), "EPSG:32633"
SIZES = [(22, 30), (15, 61), (7, 13), (27, 36), (67, 83), (20, 122)]
REDUCTIONS = {"average": {"method": "area"}, "max": {"reduce": "max"}, "min": {"reduce": "min"}}
MARKS = [("i2", -9999), ("f4", -9999), ("f4", np.nan), ("f4", float(np.finfo("f4").min))]


def grid(size):
    return Affine(1830 / size[-1], 0, 500_000, 0, -1350 / size[-2], 4_000_000)


def raster(dtype, nodata):
    """Each band has gaps of its own, and all share a lake."""
    rng = np.random.default_rng(0)
    x = rng.uniform(500, 600, SHAPE).astype(dtype)
    x[rng.random(SHAPE) < 0.14] = x[:, 9:30, 20:41] = x[1, :8, -15:] = nodata
    return x


def warped(x, size, resampling, nodata, **options):
    y = np.empty((len(x), *size), x.dtype)
    options["UNIFIED_SRC_NODATA"] = "NO"  # or a pixel is valid if any of its bands is
    source = {"src_transform": grid(x.shape), "src_crs": CRS, "src_nodata": nodata}
    target = {"dst_transform": grid(size), "dst_crs": CRS, "dst_nodata": nodata}
    reproject(x, y, resampling=Resampling[resampling], **source, **target, **options)
    return y


def gaps(y, nodata):
    return np.isnan(y) if np.isnan(nodata) else y == nodata


def assert_as_warped(ours, x, name, nodata):
    theirs = warped(x, ours.shape[1:], name, nodata)
    np.testing.assert_array_equal(gaps(ours, nodata), gaps(theirs, nodata))
    assert 0 < gaps(ours, nodata).mean() < 0.5
    if name != "average":
        np.testing.assert_array_equal(ours, theirs, strict=True)
    elif x.dtype.kind == "f":
        np.testing.assert_allclose(ours, theirs, rtol=1e-6, strict=True)
    else:  # GDAL rounds a half up
        exact = warped(x.astype(float), ours.shape[1:], name, nodata)
        halves = abs(exact % 1 - 0.5) < 2e-4
        np.testing.assert_array_equal(ours[~halves], theirs[~halves], strict=True)
        assert (abs(ours - exact) < 0.5 + 2e-4).all()


@pytest.mark.parametrize("name", REDUCTIONS)
@pytest.mark.parametrize(("dtype", "nodata"), MARKS)
def test_area_max_and_min(name, dtype, nodata, backend):
    x = raster(dtype, nodata)
    for size in SIZES:
        ours = cuops.resize(x, size, axes=(1, 2), nodata=nodata, **REDUCTIONS[name])
        assert_as_warped(ours, x, name, nodata)


@pytest.mark.parametrize("name", REDUCTIONS)
@pytest.mark.parametrize(("dtype", "nodata"), MARKS[::2])
def test_a_geotiff_read_as_a_masked_array(name, dtype, nodata, tmp_path, backend):
    x, path = raster(dtype, nodata), tmp_path / "raster.tif"
    layout = dict(zip(("count", "height", "width"), SHAPE, strict=True), dtype=x.dtype)
    with rasterio.open(path, "w", crs=CRS, transform=grid(SHAPE), nodata=nodata, **layout) as file:
        file.write(x)
    with rasterio.open(path) as file:
        masked, its_nodata = file.read(masked=True), file.nodata
    options = {"size": SIZES[0], "axes": (1, 2), **REDUCTIONS[name]}
    ours = cuops.resize(masked, **options)
    np.testing.assert_array_equal(ours.fill_value, x.dtype.type(masked.fill_value))
    np.testing.assert_array_equal(ours.mask, gaps(ours.filled(nodata), nodata))
    assert_as_warped(ours.filled(nodata), x, name, nodata)
    assert_as_warped(cuops.resize(x, nodata=its_nodata, **options), x, name, nodata)


@pytest.mark.parametrize(
    ("method", "name", "sizes"),  # GDAL's cubic is another filter where both axes grow
    [("linear", "bilinear", SIZES), ("cubic", "cubic", [*SIZES[:4], SIZES[5]])],
)
@pytest.mark.parametrize("nodata", [-9999, np.nan])
def test_filters_agree_where_both_are_valid(method, name, sizes, nodata, backend):
    x = raster("f4", nodata)
    for size in sizes:
        ours = cuops.resize(x, size, axes=(1, 2), method=method, nodata=nodata)
        # GDAL would size its filter for a whole factor where the shrink is within 0.05 of one.
        scales = {"YSCALE": size[0] / SHAPE[1], "XSCALE": size[1] / SHAPE[2]}
        theirs = warped(x, size, name, nodata, **scales)
        both = ~gaps(ours, nodata) & ~gaps(theirs, nodata)
        assert both.mean() > 0.6
        np.testing.assert_allclose(ours[both], theirs[both], rtol=2e-6, err_msg=str(size))

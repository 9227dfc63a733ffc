"""Which kinds of array the ops take, what they give back, and that inputs are left alone."""

import numpy as np
import pytest
from PIL import Image

import cuops
from tests.contracts.ops import (
    IDENTITIES,
    OPS,
    assert_same_results,
    each,
    every_op,
    every_op_taking,
    parts,
)
from tests.public import public_ops
from tests.samples import assert_same_bits, noise

IMAGE_OPS = [op for op in OPS if op.takes("axes") and len(op.inner) == 2]


def test_the_rules_are_tested_on_every_public_op():
    assert {op.function for op in OPS} == public_ops()


@every_op
def test_the_result_is_the_same_kind_of_array_as_the_input(op, backend):
    on_host, arrays = op(*op.inputs()), op.device_inputs()
    on_device = op(*arrays)
    assert {type(x) for x in parts(on_host)} == {np.ndarray}
    assert {type(x) for x in parts(on_device)} == {type(arrays[0])}
    assert_same_results(on_device, on_host)


@every_op
def test_nested_lists_are_arrays(op):
    lists = [[list(sample) for sample in x] for x in op.inputs()]
    assert_same_results(op(*lists), op(*op.inputs()))


@every_op_taking("axes")
def test_lists_of_python_numbers_get_numpys_dtype(op):
    lists = [x.tolist() for x in op.inputs()]
    assert_same_results(op(*lists), op(*map(np.array, lists)))


@every_op
def test_memory_mapped_files_give_plain_arrays(op, backend, tmp_path):
    mapped = []
    for index, x in enumerate(op.inputs()):
        np.save(tmp_path / f"{index}.npy", x)
        mapped.append(np.load(tmp_path / f"{index}.npy", mmap_mode="r"))
    result = op(*mapped)
    assert {type(x) for x in parts(result)} == {np.ndarray}
    assert_same_results(result, op(*op.inputs()))


@each(IMAGE_OPS)
@pytest.mark.parametrize(("after", "dtype"), [((), "u1"), ((), "u2"), ((), "f4"), ((4,), "u1")])
def test_pillow_images_are_arrays(op, after, dtype):
    x, *others = op.inputs((), after, dtype)
    if after:
        x[..., 3] = 255  # or resampling would weight the colours by it
    assert_same_results(op(Image.fromarray(x), *others), op(x, *others))


class Unknown:
    """Convertible, like a Zarr array, but a silent conversion could read terabytes."""

    shape, ndim, dtype = (2, 6, 8, 3), 4, np.dtype("f4")

    def __array__(self, dtype=None, copy=None):
        raise AssertionError("converted without being asked")


REFUSED = {
    "masked": (np.ma.masked_array, r"MaskedArray.*\.filled\("),
    "palette": (lambda x: Image.new("P", (8, 6)), r"palette.*\.convert\('RGB'\)"),
    "unknown": (lambda x: Unknown(), r"Unknown.*numpy\.asarray\("),
    "none": (lambda x: None, "got NoneType"),
    "strings": (lambda x: x.astype("U3"), "U3"),
    "objects": (lambda x: x.astype(object), "object|'O'"),
    "dates": (lambda x: np.zeros(x.shape, "M8[s]"), "datetime64|M8"),
}


@every_op
@pytest.mark.parametrize("kind", REFUSED)
def test_other_kinds_are_refused_with_advice(op, kind):
    convert, message = REFUSED[kind]
    x, *others = op.inputs()
    if kind == "masked" and op.takes("nodata"):
        assert np.ma.isMaskedArray(op(convert(x)))
        return
    with pytest.raises(TypeError, match=message):
        op(convert(x), *others)


@pytest.mark.parametrize("kind", ["masked", "palette", "unknown"])
def test_a_list_does_not_hide_a_refused_kind(kind):
    convert, message = REFUSED[kind]
    x = noise((6, 8))
    with pytest.raises(TypeError, match=rf"x\[1\].*{message}"):
        cuops.resize([x, convert(x)], (3, 4), axes=(1, 2))


def test_a_one_bit_image_counts_as_zeros_and_ones(backend):
    """Pillow hands NumPy bools whose true byte is 255."""
    mask = noise((6, 8), bool)
    for call in (
        lambda x: cuops.resize(x, (4, 11), dtype="f4"),
        lambda x: cuops.max_pool_with_argmax(x, 2)[1],
        lambda x: cuops.fold_patches(cuops.extract_patches(x, 2), (6, 8), dtype="f4"),
    ):
        assert_same_bits(call(Image.fromarray(mask)), call(mask))


@each([op for op in OPS if op.second])
def test_a_masked_second_array_is_refused(op):
    x, second = op.inputs()
    with pytest.raises(TypeError, match="MaskedArray"):
        op(x, np.ma.masked_array(second))


@every_op
def test_ragged_lists_are_refused(op):
    with pytest.raises(ValueError, match="rectangular"):
        op([[1.0, 2.0], [3.0]], *op.inputs()[1:])


@each([op for op in OPS if "unpool" in op.name])
def test_values_and_indices_must_be_on_one_device(op, cuda_backend):
    values, indices = op.inputs()
    for pair in [(cuops.to_device(values), indices), (values, cuops.to_device(indices))]:
        with pytest.raises(TypeError, match=r"(indices|I) must be the same kind of array"):
            op(*pair)


@each(OPS + IDENTITIES)
def test_inputs_are_unchanged_and_share_no_memory_with_the_result(op, backend):
    arrays = op.device_inputs()
    results = parts(op(*arrays))
    for x, original in zip(arrays, op.inputs(), strict=True):
        assert_same_bits(cuops.to_numpy(x), original)
    everything = [*arrays, *results, *parts(op(*arrays))]
    ranges = sorted((address(x), address(x) + x.nbytes) for x in everything)
    bounds = [bound for pair in ranges for bound in pair]
    assert bounds == sorted(bounds)


def address(x):
    return x.ctypes.data if isinstance(x, np.ndarray) else x.data.ptr


def test_a_matrix_is_read_as_a_plain_array():
    x = noise((6, 8))
    result = cuops.extract_patches(x.view(np.matrix), 2)
    assert type(result) is np.ndarray
    assert_same_bits(result, cuops.extract_patches(x, 2))

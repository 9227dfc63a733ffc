"""Arrays that offer only DLPack or the CUDA array interface run on their GPU, without a copy."""

import weakref

import ml_dtypes
import numpy as np
import pytest

import cuops
from cuops.compat import cv2, scipy
from cuops.core import backends
from tests.contracts.ops import assert_same_results, every_op, every_op_taking, parts
from tests.gpu import CPU, ROCM, DLPack, Interface, new_stream, write_late, zeros_like
from tests.samples import assert_same_bits, noise

each_protocol = pytest.mark.parametrize("foreign", [DLPack, Interface])
SIZE = (4, 11)


@pytest.fixture
def x(cuda_backend):
    return cuops.to_device(noise((2, 6, 8, 3)))


@each_protocol
@every_op
def test_every_op_takes_them_and_returns_cupy_arrays(op, foreign, cuda_backend):
    arrays = op.device_inputs()
    if op.whole_shape:  # the row reads the shape, which these arrays do not show
        size, *others = op.arguments
        op = op._replace(whole_shape=False, arguments=((2, *size, 3), *others))
    with cuops.use_backend("auto"):
        result = op(*map(foreign, arrays))
    assert {type(y) for y in parts(result)} == {type(arrays[0])}
    assert_same_results(result, op(*arrays))


@each_protocol
@every_op_taking("out")
def test_out_may_be_foreign(op, foreign, cuda_backend):
    arrays = op.device_inputs()
    expected = op(*arrays)
    out = zeros_like(expected)
    result = op(*arrays, out=foreign(out))
    assert (type(result), result.data.ptr) == (type(out), out.data.ptr)
    assert_same_results(out, expected)


@each_protocol
def test_the_drop_ins_fill_their_own_kinds_of_out(foreign, x):
    for call in (
        lambda out: cv2.resize(x[0], SIZE, out),
        lambda out: scipy.zoom(x[0], (2, 2, 1), out, order=1),
    ):
        out = zeros_like(expected := call(None))
        call(foreign(out))
        assert_same_results(out, expected)


@each_protocol
def test_they_mix_with_cupy_arrays_but_not_with_numpys(foreign, x):
    values, indices = cuops.max_pool_with_argmax(x, 2)
    expected = cuops.max_unpool(values, indices, 2)
    assert_same_results(cuops.max_unpool(values, foreign(indices), 2), expected)
    assert_same_results(cuops.max_unpool(foreign(values), indices, 2), expected)
    images = cuops.preprocess([foreign(x[0]), x[1]], SIZE)
    assert_same_results(images, cuops.preprocess(x, SIZE))
    with pytest.raises(TypeError, match="indices must be the same kind"):
        cuops.max_unpool(cuops.to_numpy(values), foreign(indices), 2)
    with pytest.raises(TypeError, match="one array, got a list"):
        cuops.resize([foreign(x[0])], SIZE)


@each_protocol
def test_they_may_shape_the_plan(foreign, x):
    boxes = np.array([[1.0, 1, 7, 5], [0, 2, 4, 6]])
    result = cuops.preprocess(x, SIZE, boxes=foreign(cuops.to_device(boxes)))
    assert_same_results(result, cuops.preprocess(x, SIZE, boxes=boxes))
    five = foreign(cuops.to_device(np.array([5.0]))[0])
    patches = [cuops.extract_patches(x, 3, padding=1, pad_value=value) for value in (five, 5)]
    assert_same_results(*patches)


@each_protocol
@pytest.mark.parametrize("cut", [np.s_[:], np.s_[::-1, 1::2, ::-3], np.s_[:0], np.s_[0, 0, 0, 0]])
def test_transfers_keep_any_layout_and_copy_nothing_on_the_device(foreign, cut, x):
    view = cuops.to_device(foreign(x[cut]))
    assert type(view) is type(x)
    assert not view.size or view.data.ptr == x[cut].data.ptr
    assert_same_bits(cuops.to_numpy(foreign(x[cut])), np.asarray(cuops.to_numpy(x)[cut]))


@pytest.mark.parametrize("dtype", [bool, "u1", "i8", "f2", "c8", ml_dtypes.bfloat16])
def test_dtypes_are_kept(dtype, cuda_backend):
    host = noise((6, 8)).astype(dtype)
    result = cuops.upsample_nearest(DLPack(cuops.to_device(host)), 2)
    assert_same_bits(cuops.to_numpy(result), host.repeat(2, 0).repeat(2, 1))


@each_protocol
def test_emulated_only_the_result_is_allocated(foreign, emulator):
    x = cuops.to_device(noise((6, 8)))
    cuops.upsample_nearest(x, 2)
    before = emulator.allocated_bytes, emulator.uploads
    result = cuops.upsample_nearest(foreign(x), 2)
    assert (emulator.allocated_bytes - result.nbytes, emulator.uploads) == before


@each_protocol
@pytest.mark.parametrize("on_side_stream", [False, True])
def test_the_op_waits_for_the_lenders_stream(foreign, on_side_stream, x):
    import cupy

    expected, late, theirs = cuops.to_numpy(cuops.resize(x, SIZE)), zeros_like(x), new_stream()
    with theirs:
        write_late(x, late)
    with new_stream() if on_side_stream else cupy.cuda.Stream.null:
        assert_same_bits(cuops.to_numpy(cuops.resize(foreign(late, theirs), SIZE)), expected)


@each_protocol
@pytest.mark.parametrize("op", [cuops.resize, cuops.preprocess])
def test_the_lender_may_at_once_read_out_and_overwrite_the_input(foreign, op, x):
    from cuops.kernels.cuda import device as arrays

    expected, theirs = cuops.to_numpy(op(x, SIZE)), new_stream()
    out, zeros, spare = zeros_like(expected), zeros_like(x), zeros_like(x)
    with new_stream():
        write_late(zeros, spare)
        op(foreign(x, theirs), SIZE, out=foreign(out, theirs))
    with theirs:
        arrays.copy(zeros, x)
        assert_same_bits(cuops.to_numpy(out), expected)


def test_emulated_the_host_does_not_wait_for_a_lender_that_names_its_stream(emulator):
    x = cuops.to_device(noise((6, 8)))
    cuops.resize(x, SIZE)
    waits = emulator.waits
    cuops.resize(Interface(x, new_stream()), SIZE)
    assert emulator.waits == waits


def test_a_view_keeps_its_lender_alive_and_an_op_does_not(x):
    lender = Interface(x)
    alive, view, _ = weakref.ref(lender), cuops.to_device(lender), cuops.resize(lender, SIZE)
    del lender
    assert alive()
    del view
    assert not alive()


def test_a_lender_from_before_dlpack_had_versions(x):
    class Old(DLPack):
        def __dlpack__(self, stream=None):
            return super().__dlpack__(stream=stream)

    assert_same_results(cuops.resize(Old(x), SIZE), cuops.resize(x, SIZE))


def test_tensorflow_is_given_no_stream(x):
    class EagerTensor(DLPack):
        __module__ = "tensorflow.python.framework.ops"

        def __dlpack__(self, *, stream=None, **others):
            assert stream is None
            return super().__dlpack__()

    assert_same_results(cuops.resize(EagerTensor(x), SIZE), cuops.resize(x, SIZE))
    with pytest.raises(ValueError, match="out must be writeable"):
        cuops.resize(x, (6, 8), out=EagerTensor(zeros_like(x)))


@each_protocol
def test_a_bad_out_is_refused(foreign, x):
    expected = cuops.resize(x, SIZE)
    assert_same_results(cuops.resize(foreign(x, read_only=True), SIZE), expected)
    with pytest.raises(ValueError, match="out must be writeable"):
        cuops.resize(x, SIZE, out=foreign(expected, read_only=True))
    with pytest.raises(ValueError, match="out must not overlap"):
        cuops.resize(foreign(x), (6, 8), out=foreign(x))
    with pytest.raises(TypeError, match="out must be the same kind"):
        cuops.resize(cuops.to_numpy(x), SIZE, out=foreign(expected))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"mask": object()}, "x must not have a mask"),
        ({"typestr": ">f4"}, "x's dtype.*byte order"),
        ({"typestr": "|V4"}, "x's dtype must be one of"),
        ({"data": (np.empty(1).ctypes.data, False)}, "x must be in a CUDA device's memory"),
    ],
)
def test_an_interface_that_kernels_cannot_read_is_refused(change, message, x):
    with pytest.raises(TypeError, match=message):
        cuops.resize(Interface(x, **change), SIZE)


class Elsewhere:
    def __init__(self, device):
        self.device = device

    def __dlpack_device__(self):
        return self.device, 0

    def __dlpack__(self, **options):
        raise AssertionError("converted without being asked")


@pytest.mark.parametrize("call", [cuops.to_numpy, cuops.to_device, lambda x: cuops.resize(x, SIZE)])
@pytest.mark.parametrize(
    ("device", "advice"), [(CPU, r"numpy\.from_dlpack\(x\)"), (ROCM, "copy it to the CPU")]
)
def test_dlpack_on_another_device_says_how_to_convert(call, device, advice):
    with pytest.raises(TypeError, match=f"x must be.*Elsewhere; .*{advice}"):
        call(Elsewhere(device))


def test_without_cupy_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setattr(backends, "cuda_problem", lambda: "install cuops with its extra cuda12")
    with pytest.raises(cuops.BackendUnavailable, match=r"x, a CUDA array, needs.*extra cuda12"):
        cuops.resize(Elsewhere(2), SIZE)

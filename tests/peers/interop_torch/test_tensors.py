"""Tensors go in and come out, with the values that NumPy arrays get."""

import numpy as np
import pytest
import torch

import cuops
from cuops.core.cache import CACHE
from tests.contracts.ops import IDENTITIES, OPS, each, every_op, parts
from tests.peers.interop_torch.calls import (
    array,
    assert_same,
    every_call,
    every_request,
    tensor,
    tensors,
)
from tests.processes import python
from tests.samples import BFLOAT16, DTYPES, any_bits, noise


@every_call
def test_tensors_give_tensors(op, backend):
    arguments = tensors(op)
    result, expected = op(*arguments), op(*op.inputs())
    assert_same(result, expected)
    assert isinstance(expected, np.ndarray) or type(result) is type(expected)
    assert_same(tuple(arguments), tuple(op.inputs()))


@every_request
def test_bfloat16(op, backend):
    assert_same(op(*tensors(op, dtype=BFLOAT16)), op(*op.inputs(dtype=BFLOAT16)))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype_keeps_its_bits(dtype):
    x = any_bits((3, 4), dtype)
    assert_same(cuops.upsample_nearest(tensor(x), 2), x.repeat(2, 0).repeat(2, 1))


def test_bfloat16_needs_no_other_package():
    python(
        "-c",
        "import sys, cuops; assert 'torch' not in sys.modules; import torch;"
        "x = torch.ones(1, 2, 2, 1, requires_grad=True);"
        "y = cuops.preprocess(cuops.resize(x, (4, 4), dtype=torch.bfloat16), (2, 2));"
        "y.sum().backward(); assert y.dtype == torch.bfloat16 and x.grad.eq(1).all();"
        "assert not {'ml_dtypes', 'cupy', 'torch._dynamo'} & set(sys.modules)",
    )


def test_an_older_torch_runs_arrays_and_tensors():
    program = """
import numpy, torch, torch._dynamo, cuops
# Names that torch 2.4 lacks.
del torch.Tag.cudagraph_unsafe
del torch._C._dynamo.eval_frame.get_eval_frame_callback
del torch._C._dynamo.eval_frame.set_code_exec_strategy
x = torch.ones(1, requires_grad=True)
cuops.upsample_nearest(x, 3).sum().backward()
print(cuops.upsample_nearest(numpy.ones(1), 2), x.grad)
"""
    assert python("-c", program).strip() == "[1. 1.] tensor([3.])"


LAYOUTS = {
    "sliced": lambda x: x.repeat_interleave(2, -1)[..., 1::2],
    "transposed": lambda x: x.transpose(0, -1).contiguous().transpose(0, -1),
    "broadcast": lambda x: x[:1].expand(x.shape),
    "negated": torch._neg_view,
}


@every_op
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_gives_the_result_of_a_copy(op, layout):
    x, *others = tensors(op)
    x, others = LAYOUTS[layout](x), [LAYOUTS["sliced"](y) for y in others]
    assert_same(op(x, *others), op(array(x).copy(), *map(array, others)))


@each([op for op in OPS if op.name in ("resize", "preprocess", "extract_patches", "max_unpool")])
def test_a_lazy_conjugate_is_honoured(op, backend):
    x, *others = op.inputs(dtype="c8")
    assert_same(op(tensor(x).conj(), *map(tensor, others)), op(x.conj(), *others))


@every_request
def test_an_empty_batch_has_an_empty_result_and_gradient(op, backend):
    x, *others = tensors(op, before=(0,))
    result = op(x.requires_grad_(), *others)
    assert_same(result, op(*op.inputs(before=(0,))))
    parts(result)[0].sum().backward()
    assert x.grad.shape == x.shape


@each(OPS + IDENTITIES)
def test_a_result_is_torchs_own_memory_and_can_be_changed_in_place(op):
    x, *others = tensors(op)
    x = x.clone().requires_grad_()
    result = parts(op(x, *others))[0]
    assert result.untyped_storage().resizable()
    assert x.untyped_storage().resizable()
    result.zero_().sum().backward()
    assert_same(x, op.inputs()[0])


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_the_backend_gets_the_tensors_own_memory_packed(memory_format, monkeypatch):
    seen, run = [], CACHE.run

    def spy(key, arrays):
        seen.append([(x.ctypes.data, x.flags.c_contiguous) for x in arrays])
        run(key, arrays)

    monkeypatch.setattr(CACHE, "run", spy)
    x = torch.rand(2, 3, 6, 8).contiguous(memory_format=memory_format).requires_grad_()
    y = cuops.resize(x, (3, 5), axes=(2, 3))
    (gradient,) = torch.autograd.grad(y, x, y)
    assert seen == [[(z.data_ptr(), True) for z in call] for call in [(x, y), (y, gradient)]]


class Tagged(torch.Tensor):
    pass


@every_request
def test_only_torchs_drop_ins_keep_a_subclass(op):
    x, *others = tensors(op)
    for given in (torch.nn.Parameter(x), x.as_subclass(Tagged)):
        result = parts(op(given, *others))[0]
        kind = type(given + 1) if op.name.startswith("torch.") else torch.Tensor
        assert (type(result), result.requires_grad) == (kind, given.requires_grad)
        assert_same(result, parts(op(x, *others))[0])


@every_request
@pytest.mark.parametrize("mode", [torch.inference_mode, torch.no_grad])
def test_nothing_is_recorded_where_gradients_are_off(op, mode):
    x, *others = tensors(op)
    x.requires_grad_()
    with mode():
        result = parts(op(x, *others))[0]
        assert_same(parts(op(x.clone(), *others))[0], result)
    assert not result.requires_grad
    assert result.is_inference() == (mode is torch.inference_mode)


def test_the_default_device_and_autocast_change_nothing():
    x = noise((6, 8))
    given = tensor(x)
    with torch.device("meta"), torch.autocast("cpu"):
        result = cuops.resize(given, (3, 4))
    assert_same(result, cuops.resize(x, (3, 4)))


TABLES = {
    "size": lambda x, t: cuops.resize(x, t([3, 5]), axes=t([1, 2])),
    "sizes": lambda x, t: cuops.resize(x, [t(3), t(5)], antialias=t(False)),
    "scale": lambda x, t: cuops.scale_and_translate(x, (3, 5), t([0.5, 0.75]), t(0.25)),
    "window": lambda x, t: cuops.max_pool_with_argmax(x, t(3), padding=t([[1, 0], [0, 1]]))[0],
    "fill": lambda x, t: cuops.extract_patches(x, 3, padding=t(1), pad_value=t(2.5)),
    "weights": lambda x, t: cuops.fold_patches(
        cuops.extract_patches(x, 2), t([6, 8]), weights=t([[1.0, 2.0], [3.0, 0.5]])
    ),
    "boxes": lambda x, t: cuops.preprocess(
        x, t([3, 4]), boxes=t([[0.5, 1, 7, 5]]), box_index=t([1]), flip=t([True]), mean=t([1, 2, 3])
    ),
    "box-list": lambda x, t: cuops.preprocess(x, (3, 4), boxes=[t([0.5, 1, 7, 5])] * 2),
}


@pytest.mark.parametrize("name", TABLES)
def test_other_arguments_may_be_tensors(name):
    call, x = TABLES[name], noise((2, 6, 8, 3))
    expected = call(x, np.array)
    assert_same(call(tensor(x), torch.tensor), expected)
    np.testing.assert_array_equal(call(x, torch.tensor), expected)
    assert_same(torch.func.vjp(lambda x: call(x, torch.tensor), tensor(x))[0], expected)
    mapped = torch.vmap(lambda x: call(x, torch.tensor))(tensor(x)[None])
    torch.testing.assert_close(mapped[0], tensor(expected))


def test_spans_may_be_made_of_tensors():
    spans = cuops.Spans(torch.tensor([0, 1]), torch.tensor([[0.5, 0.5], [0.25, 0.75]]), 3)
    assert cuops.gather_spans(torch.tensor([2.0, 4, 8]), spans).tolist() == [3, 7]


def test_tables_may_be_bfloat16():
    x, box = torch.rand(1, 6, 8, 3), [[0.5, 1, 7, 5]]
    result = cuops.preprocess(x, (3, 4), boxes=torch.tensor(box, dtype=torch.bfloat16))
    assert_same(result, cuops.preprocess(x, (3, 4), boxes=box))


def test_to_numpy_reads_a_tensor():
    x = torch.rand(12, 16, requires_grad=True)
    np.testing.assert_array_equal(cuops.to_numpy(x), array(x), strict=True)

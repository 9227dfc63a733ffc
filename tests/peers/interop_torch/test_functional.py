"""`compat.torch` in place of `torch.nn.functional`: subclasses, autocast and the other names."""

import pytest
import torch
from monai.data import MetaTensor
from torch._subclasses import FakeTensorMode
from torch.nn import functional

import cuops
import cuops.compat.torch as ours

AFFINE = torch.diag(torch.tensor([-2.0, 3.0, 4.0, 1.0], dtype=torch.float64))
MODES = {
    1: ["linear"],
    2: ["bilinear", "bicubic", "bilinear+", "bicubic+", "lanczos+"],
    3: ["trilinear"],
}


def calls():
    """A function's name, the number of spatial axes, and the arguments after the tensors."""
    for count, modes in MODES.items():
        for mode in ["nearest", "nearest-exact", "area", *modes]:
            yield (
                "interpolate",
                count,
                {"size": 3, "mode": mode.strip("+"), "antialias": "+" in mode},
            )
        for indices in (False, True):
            yield f"max_pool{count}d", count, {"kernel_size": 2, "return_indices": indices}
        yield f"max_unpool{count}d", count, {"kernel_size": 2}
    yield "unfold", 2, {"kernel_size": 2}
    yield "fold", 1, {"output_size": 3, "kernel_size": 2}


every_call = pytest.mark.parametrize(("name", "count", "options"), list(calls()), ids=str)


def sample(count, **options):
    return torch.ones(1, 4, *[4] * count, **options)


def results(module, name, x, options):
    indices = [torch.zeros(x.shape, dtype=torch.int64, device=x.device)] * ("unpool" in name)
    y = getattr(module, name)(x, *indices, **options)
    return y if isinstance(y, tuple | list) else [y]


@every_call
def test_a_scan_keeps_what_torch_keeps(name, count, options):
    x = MetaTensor(sample(count), affine=AFFINE, meta={"patient": 7}).requires_grad_()
    got, expected = (results(module, name, x, options) for module in (ours, functional))
    assert type(got) is type(expected)
    for y, theirs in zip(got, expected, strict=True):
        assert (type(y), y.meta["patient"]) == (type(theirs), 7)
        assert torch.equal(y.affine, AFFINE)
        torch.testing.assert_close(y.as_tensor(), theirs.as_tensor())
    assert torch.autograd.grad(got[0].sum(), x)[0].shape == x.shape


def test_a_scan_keeps_it_by_keyword_and_under_a_mode():
    with torch.device("cpu"):
        y = ours.interpolate(input=MetaTensor(sample(3), affine=AFFINE), size=2)
    assert torch.equal(y.affine, AFFINE)


def test_other_ops_give_a_plain_tensor():
    def calls(x):
        return [
            cuops.resize(x, (2, 2), axes=(2, 3)),
            *cuops.max_pool_with_argmax(x, 2, axes=(2, 3)),
            cuops.preprocess([x[0, :3].permute(1, 2, 0)], (2, 2)),
            cuops.compat.scipy.zoom(x, 2),
        ]

    x = MetaTensor(sample(2), affine=AFFINE)
    assert {type(y) for y in calls(x)} == {torch.Tensor}


def test_compiled_calls_treat_a_scan_alike():
    def both(x):
        return ours.interpolate(x, 2), cuops.resize(x, (2, 2), axes=(2, 3))

    kept, plain = torch.compile(both, backend="eager")(MetaTensor(sample(2), affine=AFFINE))
    assert torch.equal(kept.affine, AFFINE)
    assert type(plain) is torch.Tensor


@every_call
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64])
def test_cpu_autocast_gives_torchs_dtypes(name, count, options, dtype):
    x = sample(count, dtype=dtype)
    with torch.autocast("cpu"):
        got = results(ours, name, x, options)
        try:
            expected = [y.dtype for y in results(functional, name, x, options)]
        except NotImplementedError:  # torch has no such kernel, so it did not cast
            expected = [dtype]
    assert [y.dtype for y in got] == expected


@pytest.mark.parametrize(
    ("name", "count", "options"), [call for call in calls() if "fold" not in call[0]], ids=str
)
def test_the_list_for_cuda_is_torchs(name, count, options):
    """Fake tensors pass through CUDA's autocast without a GPU."""
    with FakeTensorMode():
        x = sample(count, dtype=torch.float16, device="cuda")
        torch.set_autocast_enabled("cuda", True)
        try:
            casts = results(functional, name, x, options)[0].dtype == torch.float32
        except NotImplementedError:
            casts = False
        finally:
            torch.set_autocast_enabled("cuda", False)
    family = "interpolates" if name == "interpolate" else "unpools" if "unpool" in name else "pools"
    assert getattr(ours, f"_{family}_in_float32")("cuda", {"input": x, **options}) == casts


def test_autocast_and_torchs_own_names_compile():
    def model(x):
        return ours.relu(ours.max_pool3d(input=x, kernel_size=2))

    compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
    x = sample(3, dtype=torch.bfloat16)
    assert compiled(x).dtype == torch.bfloat16
    with torch.autocast("cpu"):
        assert compiled(x).dtype == model(x).dtype == torch.float32


def test_other_names_are_torchs():
    assert ours.relu is functional.relu
    assert ours.interpolate is not functional.interpolate
    assert not hasattr(ours, "no_such_function")

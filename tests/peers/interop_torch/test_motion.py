"""A `scale` and a `translation` that need gradients, or that torch.func varies."""

import numpy as np
import pytest
import torch
from PIL import Image
from torch import func

import cuops
from cuops.core.cache import CACHE
from tests.samples import noise

SHAPE, SIZE = (5, 6, 2), (6, 4)


def inputs(dtype="f8", *, needs_gradients=False):
    arrays = noise(SHAPE, dtype), np.array([1.3, 0.6]), np.array([-0.73, 0.45])
    return tuple(torch.tensor(x, requires_grad=needs_gradients) for x in arrays)


def view(x, scale, shift, **options):
    return cuops.scale_and_translate(x, SIZE, scale, shift, **{"method": "cubic", **options})


def loss(*arguments, **options):
    return view(*arguments, **options).square().sum()


def check(function, arguments):
    """Against finite differences, in both modes."""
    assert torch.autograd.gradcheck(function, arguments, check_forward_ad=True, fast_mode=True)


@pytest.mark.parametrize("dtype", ["f8", "c16"])
def test_gradcheck(backend, dtype):
    check(view, inputs(dtype, needs_gradients=True))


@pytest.mark.parametrize("pad_mode", ["constant", "edge", "reflect", "symmetric"])
def test_gradcheck_with_padding(pad_mode):
    options = {"pad_mode": pad_mode, "pad_value": 3 * (pad_mode == "constant")}
    check(lambda *arguments: view(*arguments, **options), inputs(needs_gradients=True))


def test_gradcheck_of_the_transpose():
    def transposed(grad, scale, shift):
        return cuops.scale_and_translate_grad(grad, (4, 7), scale, shift, method="lanczos3")

    check(transposed, inputs(needs_gradients=True))


def test_one_scalar_for_all_axes_and_tuples_with_numbers():
    x, scale, shift = inputs(needs_gradients=True)
    check(lambda s, t: view(x, s[0], (0.2, t[1]), axes=(1, 0)), (scale, shift))
    torch.testing.assert_close(
        view(x, scale[0], (0.2, shift[1]), axes=(1, 0)),
        view(x, 1.3, (0.2, 0.45), axes=(1, 0)),
        rtol=0,
        atol=0,
    )


@pytest.mark.parametrize("transform", [func.jacfwd, func.jacrev])
def test_jacobians(transform):
    expected = torch.autograd.functional.jacobian(view, inputs())
    torch.testing.assert_close(transform(view, (0, 1, 2))(*inputs()), expected)


def test_vmap_over_the_gradients():
    x, scale, shift = inputs()
    gradients, shifts = func.grad(loss, (0, 1, 2)), torch.stack([shift, -shift, shift])
    mapped = torch.vmap(gradients, (None, None, 0))(x, scale, shifts)
    each = [gradients(x, scale, shift) for shift in shifts]
    torch.testing.assert_close(mapped, tuple(map(torch.stack, zip(*each, strict=True))))


def test_a_gradient_through_vmap():
    x, scale, shift = inputs(needs_gradients=True)
    check(lambda t: torch.vmap(view, (None, None, 0))(x, scale, torch.stack([t, -t])), (shift,))


@pytest.mark.parametrize("outer", [func.jacfwd, func.jacrev])
@pytest.mark.parametrize("inner", [func.jacfwd, func.jacrev])
def test_second_derivatives_are_right_or_refused(outer, inner):
    x, scale, shift = inputs()
    direction = torch.from_numpy(noise(SHAPE, "f8", seed=1))

    def along(gain, shift):
        return loss(x + gain * direction, scale, shift)

    zero, first = torch.zeros((), dtype=x.dtype), func.grad(along, 1)
    expected = (first(zero + 1, shift) - first(zero - 1, shift)) / 2  # it is quadratic in the gain
    torch.testing.assert_close(outer(inner(along, 1), 0)(zero, shift), expected)
    torch.testing.assert_close(outer(inner(along, 0), 1)(zero, shift), expected)
    with pytest.raises(TypeError, match="no second derivative with respect to translation"):
        outer(inner(along, 1), 1)(zero, shift)


@pytest.mark.parametrize("method", ["nearest", "box"])
def test_steps_have_no_slope(method):
    assert not torch.cat(func.grad(loss, (1, 2))(*inputs(), method=method)).any()


def test_at_rest_the_slope_is_the_central_difference():
    x = torch.tensor([0.0, 1, 4, 9, 16])
    slopes = func.jacfwd(lambda t: cuops.scale_and_translate(x, 5, 1, t))(torch.zeros(()))
    assert slopes[1:-1].tolist() == [-2, -4, -6]


@pytest.mark.parametrize(
    "kind",
    [
        lambda x: x.numpy()[::-1].copy()[::-1].astype(">f4"),
        lambda x: x.tolist(),
        lambda x: x.to(torch.uint8),
        lambda x: x.half(),
        lambda x: x.bfloat16(),
    ],
)
def test_other_kinds_of_image(kind):
    x, scale, shift = inputs()
    x = (x.abs() * 20).round()

    def slopes(x):
        return func.grad(lambda s: view(x, s, shift).double().sum())(scale.half())

    torch.testing.assert_close(slopes(kind(x)), slopes(x))


def test_channels_last_stays():
    x = torch.from_numpy(noise((2, 5, 6, 3), "f8")).permute(0, 3, 1, 2).requires_grad_()
    _, scale, shift = inputs(needs_gradients=True)
    assert view(x, scale, shift, axes=(2, 3)).is_contiguous(memory_format=torch.channels_last)
    check(lambda *arguments: view(*arguments, axes=(2, 3)), (x, scale, shift))


def test_descent_recovers_a_zoom_and_a_shift_with_few_programs():
    rows, columns = torch.meshgrid(*[torch.linspace(-1, 1, 32)] * 2, indexing="ij")
    x = torch.exp(-8 * (rows - 0.1) ** 2 - 12 * (columns + 0.1) ** 2)
    zoom, shift = torch.ones((), requires_grad=True), torch.zeros(2, requires_grad=True)
    wanted = cuops.scale_and_translate(x, 32, 1.15, (-3.5, -1.2))
    optimiser = torch.optim.LBFGS([zoom, shift], max_iter=60, line_search_fn="strong_wolfe")
    losses = []

    def step():
        optimiser.zero_grad()
        losses.append((cuops.scale_and_translate(x, 32, zoom, shift) - wanted).square().sum())
        losses[-1].backward()
        return losses[-1]

    CACHE.clear()
    optimiser.step(step)
    np.testing.assert_allclose([zoom.item(), *shift.tolist()], [1.15, -3.5, -1.2], atol=0.01)
    assert len(CACHE._entries) == 5 < len(losses)  # the result and its four slopes


@pytest.mark.parametrize("value", [0.0, -1.0, float("nan"), float("inf")])
def test_a_bad_scale_is_refused(value):
    with pytest.raises(ValueError, match="scale must be finite and above 0"):
        view(inputs()[0], torch.tensor([1, value], requires_grad=True), 0)


def test_a_nest_of_tensors_is_refused():
    x, scale, _ = inputs(needs_gradients=True)
    with pytest.raises(TypeError, match="scale takes real numbers"):
        view(x, [list(scale)] * 2, 0)


def test_out_is_taken_only_without_a_gradient():
    x, scale, shift = inputs()
    out = torch.empty(*SIZE, 2, dtype=x.dtype)
    with pytest.raises(ValueError, match="out must be None where"):
        view(x, scale.requires_grad_(), shift, out=out)
    with torch.no_grad():
        assert view(x, scale, shift, out=out) is out
    assert torch.equal(out, view(x, scale.tolist(), shift))


def test_a_pillow_image_is_refused():
    with pytest.raises(TypeError, match="x must be a NumPy array or of the same library as scale"):
        view(Image.new("RGBA", (4, 4)), torch.ones(2, requires_grad=True), 0)

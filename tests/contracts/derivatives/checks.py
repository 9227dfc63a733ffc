"""What must hold for the derivative and the batched form of any request."""

from typing import NamedTuple
from unittest import mock

import numpy as np

import cuops
from cuops.core import dispatch
from cuops.core.dispatch import run
from cuops.core.request import Batched
from cuops.pooling.plan import MaxPool
from tests.contracts.ops import parts
from tests.samples import assert_same_bits, noise


class Call(NamedTuple):
    request: object
    x: np.ndarray
    second: tuple  # the other input, if there is one

    @property
    def derivative(self):
        return self.request.derivative([self.x.shape], self.x.dtype.name)

    def at(self, x):
        return parts(run(self.request, x, *self.second))

    def indices(self):
        return self.second or self.at(self.x)[1:]


def recorded(function, *arguments, **options):
    """The one request that a public function runs, with its arrays."""
    with (
        cuops.use_backend("numpy"),
        mock.patch.object(dispatch, "fill", wraps=dispatch.fill) as spy,
    ):
        function(*arguments, **options)
    ((request, (x, *second), *_),) = [call.args for call in spy.call_args_list]
    return Call(request, x, tuple(second))


def signed(shape, dtype, seed):
    return (noise(shape, dtype, seed) - noise(shape, dtype, seed + 100)).astype(dtype)


def precision(*arrays):
    return max(np.finfo(x.dtype).eps for x in arrays)


def assert_adjoint(tangents, pushed, cotangent, pulled):
    """<pushed, cotangent> equals <tangents, pulled>; for real tangents, in its real part."""
    forward = np.sum(pushed.astype("c16") * cotangent)
    backward = sum(np.sum(t.astype("c16") * p) for t, p in zip(tangents, pulled, strict=True))
    if not np.iscomplexobj(tangents[0]):
        forward = forward.real
    size = np.linalg.norm(pushed.astype("c16").ravel() * cotangent.ravel()) + 1
    assert abs(forward - backward) <= 50 * precision(pushed, *pulled) * size


def check_derivative(call):
    """Against central differences, and its transpose against the adjoint identity."""
    x, derivative, indices = call.x, call.derivative, call.indices()
    tangent = signed(x.shape, x.dtype, 1)
    pushed = run(derivative, tangent, *indices)
    # All else is affine, where a long step is exact and loses the fewest digits.
    step = 2.0**-24 if isinstance(_innermost(call.request), MaxPool) else 1.0
    ahead, behind = (call.at(x + sign * step * tangent)[0] for sign in (1, -1))
    tolerance = 50 * precision(x, pushed) * (1 + np.abs(ahead).max(initial=0)) / step
    differences = (ahead - behind) / (2 * step)
    np.testing.assert_allclose(pushed, differences, rtol=0, atol=tolerance, strict=True)

    cotangent = signed(pushed.shape, pushed.dtype, 2)
    pulled = run(derivative.transpose(), cotangent, *indices)
    assert (pulled.shape, pulled.dtype) == (x.shape, x.dtype)
    assert_adjoint([tangent], pushed, cotangent, [pulled])


def _innermost(request):
    return _innermost(request.request) if isinstance(request, Batched) else request


def stacked(call, leading=(3,)):
    """A batched call whose items differ in their values and in their range."""
    count = int(np.prod(leading))
    x = np.stack([_item(call.x, i) for i in range(count)]).reshape(*leading, *call.x.shape)
    second = tuple(np.broadcast_to(y, x.shape) for y in call.second)
    return Call(Batched(call.request, len(leading)), x, second)


def _item(x, i):
    item = noise(x.shape, x.dtype, seed=10 + i)
    return item // (i + 1) if x.dtype.kind in "iu" else (item * (i + 1) - i / 4).astype(x.dtype)


def check_batched(call, leading=(3,), float_sums=False):
    """The order of a float sum may depend on the shape, and then tip an integer at a tie."""
    batch = stacked(call, leading)
    results = batch.at(batch.x)
    for index in np.ndindex(leading):
        alone = parts(run(call.request, batch.x[index], *[y[index] for y in batch.second]))
        for result, expected in zip(results, alone, strict=True):
            if expected.dtype.kind in "iu" and float_sums:
                np.testing.assert_allclose(result[index], expected, 0, 1, strict=True)
            elif expected.dtype.kind in "iu":
                assert_same_bits(result[index], expected)
            else:
                tolerance = 20 * precision(expected) * (1 + np.abs(expected).max(initial=0))
                np.testing.assert_allclose(result[index], expected, 0, tolerance, strict=True)

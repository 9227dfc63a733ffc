"""Run a request on a channels-last tensor as it lies in memory, with axis 1 at the end."""

from dataclasses import replace
from typing import Any

from cuops.arrays import Array
from cuops.interop.calls import Call, RequestCall
from cuops.interop.torch.memory import ELEMENT_OF, Tensor
from cuops.plans.base import Request, Shape, packed_strides
from cuops.plans.conventions import pillow, skimage
from cuops.plans.conventions.torch import Interpolate
from cuops.plans.derivatives import Derivative
from cuops.plans.elements import INTEGERS
from cuops.plans.pooling import MaxPool, MaxUnpool
from cuops.plans.resample import Resample
from cuops.plans.scatter import Scatter


def keeps_channels_last(call: Call, x: Tensor) -> bool:
    """Whether `x` is channels-last and the results should be too, as torch's own would be."""
    if x.ndim not in (4, 5) or not x.stride(1) == 1 < x.stride(-1) or x.shape[1] == 1:
        return False
    request = call.request if isinstance(call, RequestCall) else None
    if isinstance(request, Derivative):
        request = request.request
    if isinstance(request, Scatter):
        return request.kept == 2 and len(request.plane) == x.ndim - 2
    return isinstance(request, Resample | MaxPool | MaxUnpool) and request.axes[0] > 1


def strides(shape: Shape) -> Shape:
    batch, *spatial, channel = packed_strides(_shape_in_memory(shape))
    return (batch, channel, *spatial)


def call_in_memory(call: Call, x: Tensor) -> Call | None:
    """The call for arrays from `in_memory`, unless the order of the axes must stay."""
    if not (isinstance(call, RequestCall) and keeps_channels_last(call, x)):
        return None
    request = _request_in_memory(call.request, ELEMENT_OF[x.dtype])
    return RequestCall(request, call.forced) if request else None


def _request_in_memory(request: Any, element: str) -> Request | None:
    if isinstance(request, Derivative):
        inner = _request_in_memory(request.request, request.element)
        return inner and replace(request, request=inner, shape=_shape_in_memory(request.shape))
    if _depends_on_order(request, element):
        return None
    moved: Request = replace(request, axes=tuple([axis - 1 for axis in request.axes]))
    return moved


def _depends_on_order(request: Resample | MaxPool | MaxUnpool | Scatter, element: str) -> bool:
    if not isinstance(request, Resample):
        return isinstance(request, Scatter) or request.index not in ("window", "spatial")
    rule = request.rule
    if isinstance(rule, skimage.ResizeImages):  # the leading axes count its ranges
        return True
    if (
        element == "uint8"
        and isinstance(rule, pillow.Resize | Interpolate)
        and rule.rounds(element)
    ):
        return False  # whole weights
    # Float sums run in another order, which could move an integer that is next to a tie.
    return request.result in INTEGERS and not rule.picks


def in_memory(x: Array) -> Array:
    return x.transpose(0, *range(2, x.ndim), 1)


def _shape_in_memory(shape: Shape) -> Shape:
    return (shape[0], *shape[2:], shape[1])

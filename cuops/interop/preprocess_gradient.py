"""The derivative of a `Preprocess` plan and its transpose, in the style of `fill.fill_batch`.

Each is linear, and the other's transpose, which gives every higher order. Images, their tangents
and their gradients are a 4-D array or a list, of `plan.element`. The other side has `plan.shape`
and `plan.result`. Any strides will do, and bfloat16 may come as uint16.
"""

from functools import partial

from cuops.arrays import Array
from cuops.backends.preprocess_transpose import spread_back
from cuops.fill import dispatch, fill_batch, stored
from cuops.plans.derivatives import check_differentiable
from cuops.plans.preprocess import Preprocess


def fill_tangent(plan: Preprocess, tangents: Array | list[Array], out: Array, forced: str) -> None:
    """Fill `out` with the tangent of the result. It is `fill_batch` of `plan.linear_part()`."""
    check_differentiable(plan.element, plan.result)
    fill_batch(plan.linear_part(), tangents, out, forced)


def fill_cotangent(
    plan: Preprocess, cotangent: Array, gradients: Array | list[Array], forced: str
) -> None:
    """Fill all of `gradients`, with zeros where no output reads an image."""
    check_differentiable(plan.element, plan.result)
    if tuple(cotangent.shape) != plan.shape:
        raise ValueError(f"the cotangent must have the shape {plan.shape}, got {cotangent.shape}")
    outputs = gradients if isinstance(gradients, list) else [gradients]
    outputs = [stored(gradient, plan.element) for gradient in outputs]
    dispatch(partial(spread_back, plan), [stored(cotangent, plan.result)], outputs, forced)

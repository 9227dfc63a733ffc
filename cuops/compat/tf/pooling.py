"""``tf.nn.max_pool_with_argmax``."""

from typing import Any, NamedTuple

from cuops.arrays import Array, named_element
from cuops.compat.tf.windows import batch_of, spatial, windows_of
from cuops.compat.windows import pooled
from cuops.ops.arguments import Ints, flag, is_sequence, wholes
from cuops.ops.traceable import traceable
from cuops.plans.pooling import index_count


class MaxPoolWithArgmax(NamedTuple):
    output: Array
    argmax: Array


@traceable(pair=MaxPoolWithArgmax)
def max_pool_with_argmax(
    input: Array,
    ksize: Ints,
    strides: Ints,
    padding: str,
    data_format: str = "NHWC",
    output_dtype: Any = "int64",
    include_batch_in_index: bool = False,
    name: str | None = None,
) -> MaxPoolWithArgmax:
    """Pool as ``tf.nn.max_pool_with_argmax`` does, except that the first NaN wins.

    Args:
        input: An array of shape ``(N, H, W, C)``, of any dtype but complex.
        ksize: The window's size: one number, two, or ``[1, rows, columns, 1]``.
        strides: The step between windows, in the same forms.
        padding: ``"VALID"`` or ``"SAME"``.
        data_format: Only ``"NHWC"``, as in TensorFlow.
        output_dtype: The indices' dtype, int32 or int64: NumPy's, TensorFlow's or its name.
        include_batch_in_index: Whether indices count through the batch, or within each image.
        name: TensorFlow's name for the op. It has no effect.

    Returns:
        The named pair of ``output``, the maxima, and ``argmax``, their row-major positions.

    Example:
        >>> max_pool_with_argmax([[[[1], [5]], [[3], [4]]]], 2, 2, "VALID")
        MaxPoolWithArgmax(output=array([[[[5]]]]), argmax=array([[[[1]]]]))
    """
    x = batch_of("input", input, 2)
    if not isinstance(data_format, str) or data_format != "NHWC":
        raise ValueError(f"data_format must be 'NHWC', got {data_format!r}")
    windows = windows_of(x, "ksize", _pair("ksize", ksize), _pair("strides", strides), 1, padding)
    index = "flat" if flag("include_batch_in_index", include_batch_in_index) else "sample"
    element = named_element("output_dtype", getattr(output_dtype, "name", output_dtype))
    if element not in ("int32", "int64"):
        raise TypeError(f"output_dtype must be int32 or int64, got {element}")
    if element == "int32" and index_count(x.shape, (1, 2), windows, index) > 2**31:
        raise ValueError(f"output_dtype must be int64 to index shape {x.shape}, got int32")
    return MaxPoolWithArgmax(*pooled("input", x, (1, 2), windows, index, element))


def _pair(name: str, value: Any) -> tuple[int, ...]:
    length = len(value) if is_sequence(value) else 1
    if length in (1, 2):
        return wholes(name, value, length) * (2 // length)
    return spatial(name, value, 2)

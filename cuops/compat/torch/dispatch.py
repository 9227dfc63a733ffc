"""What torch does around each of its functions: it asks tensor subclasses, and then autocasts."""

import functools
import sys
from collections.abc import Callable
from typing import Any, cast

from cuops.interop import is_instance, is_tensor_subclass
from cuops.ops.traceable import Function, traceable

#: Whether autocast runs a call in float32, from the device's type and the arguments by name.
InFloat32 = Callable[[str, dict[str, Any]], bool]


def torch_function(
    in_float32: InFloat32 | None = None, arrays: int = 1
) -> Callable[[Function], Function]:
    """As `traceable`, for a function of ``torch.nn.functional`` whose first argument is `input`."""

    def decorate(function: Function) -> Function:
        traced = traceable(arrays=arrays)(function)
        names = function.__code__.co_varnames[: function.__code__.co_argcount]

        @functools.wraps(function)
        def public(*arguments: Any, **keywords: Any) -> Any:
            x: Any = arguments[0] if arguments else keywords.get("input")
            if not is_instance(x, "torch", "Tensor"):
                return traced(*arguments, **keywords)
            torch = sys.modules["torch"]
            # A subclass calls us again with its own hook turned off, and then wraps the result.
            if is_tensor_subclass(x) and torch._C._is_torch_function_enabled():
                hook = torch.overrides.handle_torch_function
                return hook(public, (x,), *arguments, **keywords)
            device = "cuda" if x.is_cuda else "cpu"
            if (
                in_float32 is not None
                and torch.is_autocast_enabled(device)
                and x.dtype in (torch.float16, torch.bfloat16)
                and in_float32(device, {**dict(zip(names, arguments, strict=False)), **keywords})
            ):
                if arguments:
                    return traced(x.float(), *arguments[1:], **keywords)
                return traced(**{**keywords, "input": x.float()})
            return traced(*arguments, **keywords)

        # torch counts compilations for each code object, so the functions must not share one.
        marked = cast(Function, public)
        marked.__code__ = marked.__code__.replace(co_name=function.__name__)
        return marked

    return decorate

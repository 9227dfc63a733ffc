"""Let `torch.compile` record a public function as one op, without looking inside it."""

import functools
import sys
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


class Signature(NamedTuple):
    """What a compiler needs to know of a public function."""

    name: str  # module:function, below cuops
    positional: tuple[str, ...]
    arrays: int
    tables: tuple[str, ...]
    pair: type | None


def traceable(
    *tables: str, arrays: int = 1, pair: type | None = None
) -> Callable[[Function], Function]:
    """Mark a public function, which must keep to the rules of `cuops.interop.outline`.

    Args:
        tables: The arguments that may be arrays, and whose values never decide the result's shape.
        arrays: How many of the first arguments are the op's own arrays.
        pair: The named tuple that it returns, if it does.
    """

    def decorate(function: Function) -> Function:
        code = function.__code__
        name = f"{function.__module__.removeprefix('cuops.')}:{function.__name__}"
        signature = Signature(name, code.co_varnames[: code.co_argcount], arrays, tables, pair)

        @functools.wraps(function)
        def public(*arguments: Any, **keywords: Any) -> Any:
            if "torch._dynamo" in sys.modules:
                torch = sys.modules["torch"]
                # Not `is_compiling`, which is also true while another thread compiles.
                if torch.compiler.is_dynamo_compiling() or torch.compiler.is_exporting():
                    from cuops.interop.torch.compiled import record

                    return record(function, signature, arguments, keywords)
                if torch._C._dynamo.eval_frame.get_eval_frame_callback():
                    # Dynamo gave up on the caller, and would compile our NumPy code as torch's.
                    return torch.compiler.disable(function)(*arguments, **keywords)
            return function(*arguments, **keywords)

        # torch counts compilations for each code object, so the functions must not share one.
        marked = cast(Function, public)
        marked.__code__ = marked.__code__.replace(co_name=function.__name__)
        return marked

    return decorate

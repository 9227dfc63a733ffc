"""Let `torch.compile` record a public function as one op, without looking inside it.

The function is called on abstract arrays, which have no values, to find its request. So an op may
only read its arrays' shapes and dtypes, and reshape them before and after one call of `run`.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

from cuops.core.tracing import Signature

Function = TypeVar("Function", bound=Callable[..., Any])


def traceable(
    *tables: str,
    parameters: tuple[str, ...] = (),
    arrays: int = 1,
    pair: type | None = None,
    obstacle: str = "",
) -> Callable[[Function], Function]:
    """Mark a public function, which must keep to the rules at the head of this file.

    Args:
        tables: The arguments that may be arrays, and whose values never decide the result's shape.
        parameters: More such arguments, which also have a gradient.
        arrays: How many of the first arguments are the op's own arrays.
        pair: The named tuple that it returns, if it does.
        obstacle: Why it always breaks the graph, if it does. It is then free of those rules.
    """

    def decorate(function: Function) -> Function:
        code = function.__code__
        name = f"{function.__module__.removeprefix('cuops.')}:{function.__name__}"
        signature = Signature(
            name, code.co_varnames[: code.co_argcount], arrays, tables, parameters, pair, obstacle
        )
        uncompiled: Function | None = None

        @functools.wraps(function)
        def public(*arguments: Any, **keywords: Any) -> Any:
            nonlocal uncompiled
            # NumPy calls pass here too, so this must hold for any release of torch.
            if "torch._dynamo" not in sys.modules:
                return function(*arguments, **keywords)
            torch = sys.modules["torch"]
            # Our ops need this tag, from torch 2.8. Before that, a call breaks the graph.
            if hasattr(torch.Tag, "cudagraph_unsafe") and (
                # Not `is_compiling`, which is also true while another thread compiles.
                torch.compiler.is_dynamo_compiling() or torch.compiler.is_exporting()
            ):
                # Adapters lie above this package, but Dynamo cannot trace an import by name.
                from cuops.interop.torch.compiled import record

                return record(function, signature, arguments, keywords)
            # If Dynamo gave up on the caller, it would compile our NumPy code as torch's.
            if uncompiled is None:
                uncompiled = cast(Function, torch.compiler.disable(function))
            return uncompiled(*arguments, **keywords)

        # torch counts compilations for each code object, so the functions must not share one.
        marked = cast(Function, public)
        marked.__code__ = marked.__code__.replace(co_name=function.__name__)
        return marked

    return decorate

"""Every public op and drop-in compiles once for a dozen shapes, and passes `opcheck`."""

import torch

import cuops
from cuops.compat import onnx
from cuops.compat import torch as functional
from tests.contracts.ops import IDENTITIES, OPS, each
from tests.peers.interop_compile.compiling import Compiled

#: Batch, height and width. Either side may be the longer. All are multiples of the rows' factors.
SHAPES = [(13 + n % 2, 18 + 6 * (n * 5 % 12), 16 + 4 * n) for n in range(12)]


def sized(op, height, width):
    """The row for images of another size."""
    if op.function is cuops.gather_spans:
        cubic = cuops.compute_spans(height, width + 3, method="cubic")
        spans = cubic, cuops.compute_spans(width, height + 20)
        return op._replace(inner=(height, width), arguments=(spans,))
    if op.function is cuops.fold_patches:
        return op._replace(inner=(height - 2, width - 4, 3, 5), arguments=((height, width),))
    if op.function in (functional.fold, onnx.col2im):
        return op._replace(inner=(height * (width - 2),), arguments=((height, width), (1, 3)))
    return op._replace(inner=(7, height, width)[-len(op.inner) :])


def call_of(op, batch=2):
    first, *others = map(torch.from_numpy, op.inputs(before=(batch,)))
    arguments = op.arguments
    if op.whole_shape:
        arguments = ((batch, *arguments[0], 3), *arguments[1:])
    return (first.requires_grad_(), *others, *arguments), dict(op.attributes)


@each([op for op in OPS if not op.has_grid])
def test_one_graph_serves_a_dozen_shapes(op):
    """The integers among the arguments are symbolic too."""
    compiled = Compiled(op.function, dynamic=True)
    for batch, height, width in SHAPES:
        arguments, keywords = call_of(sized(op, height, width), batch)
        compiled(*arguments, **keywords)
    assert compiled.compilations == 1


@each(IDENTITIES[-6:])
def test_a_call_that_changes_nothing_gives_new_memory(op):
    arguments, keywords = call_of(op)
    result = Compiled(op.function)(*arguments, **keywords)
    first = result[0] if isinstance(result, tuple) else result
    assert first.data_ptr() != arguments[0].data_ptr()


class Calls(torch.utils._python_dispatch.TorchDispatchMode):
    """Lists the arguments with which a compiled function runs each registered op."""

    def __init__(self):
        super().__init__()
        self.seen = {}

    def __torch_dispatch__(self, op, types, arguments=(), keywords=None):
        if op.namespace == "cuops":
            self.seen[op] = arguments
        return op(*arguments, **keywords or {})


#: One for each kind of request, and each way of reshaping around it.
KINDS = (
    *("resize", "gather_spans", "preprocess", "extract_patches", "fold_patches"),
    *("max_pool_with_argmax", "max_unpool", "tflite.max_unpooling"),
    *("torch.unfold", "torch.fold", "torch.max_pool2d", "torch.max_unpool2d"),
)


@each([op for op in OPS if op.name in KINDS])
def test_opcheck(op):
    calls = Calls()

    def watching(graph, _):
        def run(*inputs):
            with calls:
                results = graph(*inputs)
                results[0].sum().backward()
            return results

        return run

    arguments, keywords = call_of(op)
    torch.compile(op.function, backend=watching, fullgraph=True)(*arguments, **keywords)
    assert len(calls.seen) == 2
    for registered, (call, tensors, *others) in calls.seen.items():
        leaves = [x.detach().clone().requires_grad_(x.is_floating_point()) for x in tensors]
        torch.library.opcheck(registered, (call, leaves, *others))

"""`preprocess`: one fused launch, and host plans for the outputs that it cannot make."""

from collections.abc import Sequence

from cuops.backends.cuda.driver import DeviceArray
from cuops.backends.cuda.preprocess.place import run_parts
from cuops.backends.cuda.preprocess.ragged import run_ragged
from cuops.backends.protocol import Backend
from cuops.plans.preprocess import Preprocess


def preprocess(
    backend: Backend,
    plan: Preprocess,
    images: Sequence[DeviceArray],
    out: DeviceArray,
    outputs: Sequence[int],
) -> Sequence[int]:
    """These are the backend's only kernels, so `outputs` are all there are."""
    if remaining := run_ragged(plan, images, out):
        run_parts(backend, plan, images, out, remaining)
    return ()

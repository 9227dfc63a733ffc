"""`preprocess`: one fused launch, and host plans for the outputs that it cannot make."""

from collections.abc import Sequence

from cuops.backends.cuda.driver import DeviceArray
from cuops.backends.cuda.preprocess.fused import run_fused
from cuops.backends.cuda.preprocess.general import run_parts
from cuops.plans.preprocess import Preprocess


def preprocess(plan: Preprocess, images: Sequence[DeviceArray], out: DeviceArray) -> None:
    if remaining := run_fused(plan, images, out):
        run_parts(plan, images, out, remaining)

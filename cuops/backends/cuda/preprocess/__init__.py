"""`preprocess`: one fused launch, and host plans for the outputs that it cannot make."""

from collections.abc import Sequence

from cuops.backends.cuda.driver import DeviceArray
from cuops.backends.cuda.preprocess.place import run_parts
from cuops.backends.cuda.preprocess.ragged import run_ragged
from cuops.plans.preprocess import Preprocess


def preprocess(plan: Preprocess, images: Sequence[DeviceArray], out: DeviceArray) -> None:
    if remaining := run_ragged(plan, images, out):
        run_parts(plan, images, out, remaining)

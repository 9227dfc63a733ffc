"""`preprocess`: one fused launch, and host plans for the outputs that it cannot make."""

from collections.abc import Sequence

from cuops.backends.cuda.driver import DeviceArray
from cuops.backends.cuda.preprocess import fused, general
from cuops.plans.preprocess import Preprocess


def preprocess(plan: Preprocess, images: Sequence[DeviceArray], out: DeviceArray) -> None:
    if remaining := fused.run(plan, images, out):
        general.run(plan, images, out, remaining)

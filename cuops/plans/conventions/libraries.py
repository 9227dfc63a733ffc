"""The values of `like=`. A new library is a module with a function `like`, and a row here."""

from collections.abc import Callable

from cuops.plans.conventions import pillow
from cuops.plans.conventions.settings import Settings
from cuops.plans.resample import Rule

LIBRARIES: dict[str, Callable[[Settings], Rule]] = {
    "pillow": pillow.like,
    "pillow-12": pillow.like_12,
}

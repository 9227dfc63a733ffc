"""The choice of backend, and the programs that each has prepared."""

from cuops.backends import choice, programs


def clear_caches() -> None:
    """Forget every prepared program, and whether CUDA is usable."""
    programs.CACHE.clear()
    choice.forget_cuda()

"""Run a module on the emulator: ``python -m tests.emulator cuops``."""

import runpy
import sys

from tests.emulator import emulated_gpu

if __name__ == "__main__":
    del sys.argv[0]
    if not sys.argv:
        sys.exit("usage: python -m tests.emulator MODULE [ARGUMENT ...]")
    with emulated_gpu():
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)

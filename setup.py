"""Build the SIMD kernels into the package. setup.cfg has the metadata.

The libraries use nothing of Python's, so a platform's wheel serves every version of it.
``CUOPS_PLATFORM`` asks for another platform's wheel.
"""

import os
import runpy
import shutil
from pathlib import Path
from types import SimpleNamespace

from setuptools import Distribution, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_ext import build_ext

simd = SimpleNamespace(**runpy.run_path(str(Path(__file__).parent / "simd_src" / "build.py")))
if (WANTED := os.environ.get("CUOPS_PLATFORM")) and WANTED not in simd.PLATFORMS:
    raise SystemExit(f"CUOPS_PLATFORM must be one of {list(simd.PLATFORMS)}, got {WANTED!r}")
NAME = WANTED or simd.this_platform()
PLATFORM = simd.PLATFORMS.get(NAME)


class WithKernels(Distribution):
    def has_ext_modules(self) -> bool:
        return True


class BuildKernels(build_ext):
    def run(self) -> None:
        folder = simd.folder_for(NAME)
        libraries = [simd.build(PLATFORM, name, folder) for name in PLATFORM.builds]
        if not self.editable_mode:  # which uses them where they are
            target = Path(self.build_lib, "cuops", "kernels", "simd", "lib")
            shutil.rmtree(target, ignore_errors=True)  # it may hold another platform's
            target.mkdir(parents=True)
            for library in libraries:
                shutil.copy(library, target)


class PlatformWheel(bdist_wheel):
    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", PLATFORM.tag


if PLATFORM:
    setup(distclass=WithKernels, cmdclass={"build_ext": BuildKernels, "bdist_wheel": PlatformWheel})
else:
    print(f"there are no SIMD kernels for {NAME}, so NumPy serves")
    setup()

"""The drop-ins are there after a plain import, and cost it nothing."""

import subprocess
import sys
from pathlib import Path

import pytest

import cuops

SCRIPT = """
import sys, cuops
assert not [name for name in sys.modules if name.startswith("cuops.compat.")]
cuops.compat.tf.scale_and_translate, cuops.compat.mxnet.upsampling_nearest
from cuops.compat import tflite
assert tflite is cuops.compat.tflite
"""


def test_modules_load_on_first_use():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True, cwd=Path(cuops.__file__).parents[1])


def test_an_unknown_module_lists_the_known_ones():
    with pytest.raises(AttributeError, match=r"no module 'keras'.*tflite"):
        _ = cuops.compat.keras

"""The sanitizer and the replay notice what they are for. `make test-sanitized` and
`make test-neon` name this file, which needs their tools."""

import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from cuops.kernels.simd import launch, library
from simd_src import build
from tests.kernels.simd import replay


def planted(platform, folder, flags=()):
    where, path = build.PLATFORMS[platform], folder / "planted.so"
    compiler = build.compiler(where, [*where.builds.values()][-1])
    source = Path(__file__).with_name("planted.cpp")
    subprocess.run([*compiler, *flags, "-shared", source, "-o", path], check=True)
    return path


def test_the_sanitizer_is_in_the_library_under_test():
    assert b"__ubsan_handle_" in Path(library.load().functions._name).read_bytes()


def test_the_sanitizer_ends_a_kernel_that_overflows(tmp_path):
    path = planted(build.this_platform(), tmp_path, build.SANITIZE)

    def successor(n):
        call = f"ctypes.CDLL({str(path)!r}).cuops_successor({launch.job(n)}, None, None, None)"
        command = [sys.executable, "-c", f"import ctypes; print({call})"]
        return subprocess.run(command, capture_output=True, text=True)

    assert successor(41).stdout == "42\n"
    done = successor(2**63 - 1)
    assert done.returncode == -signal.SIGABRT
    assert "signed integer overflow" in done.stderr
    assert "planted.cpp:5" in done.stderr


def test_the_replay_notices_another_byte_another_result_and_a_stray_write(tmp_path):
    command = f"{replay.COMMAND.rpartition(' ')[0]} {planted('linux-aarch64', tmp_path)}"

    def check(offset, result, expected):
        call = replay.recorded("mark", launch.job(offset), [np.zeros(3, "u1")])
        replay.check(call, result, [np.array(expected, "u1")], command)

    check(1, 0, [0, 2, 0])
    with pytest.raises(AssertionError, match="differs in 1 of 3 values"):
        check(1, 0, [0, 1, 0])
    with pytest.raises(AssertionError, match="another number"):
        check(1, 7, [0, 2, 0])
    for outside in (3, -1):  # the fourth call ends at a page, and a new process's first starts one
        with pytest.raises(AssertionError, match=f"status {-signal.SIGSEGV}"):
            check(outside, 0, [0, 0, 0])

import numpy as np
import pytest

from cuops.kernels.simd import launch
from tests.kernels.simd import replay
from tests.kernels.simd.guarded import extent, run_guarded


@pytest.fixture(autouse=True)
def kernels_run(monkeypatch):
    """The names of the kernels launched so far.

    Each launch also runs twice on guarded copies, which must end up with the same bytes. So must
    its replay on another processor, under `make test-neon`.
    """
    names, real = [], launch.launch

    def checked(kernel, fields, arrays, work=0):
        names.append(kernel)
        guarded = [run_guarded(kernel, fields, arrays, at_end) for at_end in (False, True)]
        call = replay.COMMAND and replay.recorded(kernel, fields, arrays)
        result = real(kernel, fields, arrays, work)
        if call:
            replay.check(call, result, arrays)
        for guarded_result, copies in guarded:
            assert guarded_result == result
            assert all(map(np.array_equal, copies, [extent(x)[0] for x in arrays]))
        return result

    monkeypatch.setattr(launch, "launch", checked)
    return names

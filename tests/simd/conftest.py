import numpy as np
import pytest

from cuops.backends.simd import launch
from tests.simd.guarded import extent, run_guarded


@pytest.fixture(autouse=True)
def kernels_run(monkeypatch):
    """The names of the kernels launched so far.

    Each launch also runs twice on guarded copies, which must end up with the same bytes.
    """
    names, real = [], launch.launch

    def checked(kernel, fields, arrays, work=0):
        names.append(kernel)
        guarded = [run_guarded(kernel, fields, arrays, at_end) for at_end in (False, True)]
        result = real(kernel, fields, arrays, work)
        for guarded_result, copies in guarded:
            assert guarded_result == result
            assert all(map(np.array_equal, copies, [extent(x)[0] for x in arrays]))
        return result

    monkeypatch.setattr(launch, "launch", checked)
    return names

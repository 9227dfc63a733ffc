"""Every row against outputs recorded from the real library."""

import numpy as np
import pytest

from tests.agreement.table import RECORDED_SEEDS, Tally, libraries

ROWS = {f"{lib.key}-{row.method}": (lib, row) for lib in libraries() for row in lib.rows}


@pytest.mark.parametrize(("library", "row"), ROWS.values(), ids=ROWS)
def test_recorded_outputs(backend, library, row):
    tally = Tally(row)
    # Each new shape can cost the emulator a build, and `make test-peers` gives it many more.
    seeds = RECORDED_SEEDS[1:2] if backend == "emulated" else RECORDED_SEEDS
    with np.load(library.record) as recorded:
        for seed in seeds:
            names = sorted(name for name in recorded if name.startswith(f"{row.method}|{seed}|"))
            tally.add(seed, row.trial(seed), [recorded[name] for name in names])
    tally.check()

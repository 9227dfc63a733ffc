"""Every row of the agreement table against the real library."""

import pytest

import cuops
from tests.agreement.table import Tally, libraries, measure, parts
from tests.backends import HOST_BACKENDS

ROWS = {f"{library.key}-{row.method}": row for library in libraries() for row in library.rows}
CASES = 200  # the first of those that `make agreement` runs
EMULATED_CASES = 14  # every kind of size twice, and the photograph


@pytest.mark.parametrize("row", ROWS.values(), ids=ROWS)
def test_agreement_on_the_host(row):
    """In one test, since the library's own result takes the most time."""
    tallies = {backend: Tally(row) for backend in HOST_BACKENDS}
    for seed in range(CASES):
        trial = row.trial(seed)
        expected = parts(trial.theirs())
        for backend, tally in tallies.items():
            with cuops.use_backend(backend):
                tally.add(seed, trial, expected)
    for tally in tallies.values():
        tally.check()


@pytest.mark.parametrize("row", ROWS.values(), ids=ROWS)
def test_agreement(cuda_backend, row):
    measure(row, range(EMULATED_CASES if cuda_backend == "emulated" else CASES)).check()

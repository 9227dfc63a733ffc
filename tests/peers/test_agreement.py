"""Every row of the agreement table against the real library."""

import pytest

from tests.agreement.table import CASES, libraries, measure

ROWS = {f"{library.key}-{row.method}": row for library in libraries() for row in library.rows}
EMULATED_CASES = 14  # every kind of size twice, and the photograph


@pytest.mark.parametrize("row", ROWS.values(), ids=ROWS)
def test_agreement(backend, row):
    measure(row, range(EMULATED_CASES if backend == "emulated" else CASES)).check()

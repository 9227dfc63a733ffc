"""The pages whose examples run on the emulator are skipped where it cannot run."""

import pytest

from tests.conftest import needs_emulator  # noqa: F401


@pytest.fixture(autouse=True)
def _emulator_for_its_pages(request):
    if "emulated_gpu()" in request.path.read_text("utf-8"):
        request.getfixturevalue("needs_emulator")

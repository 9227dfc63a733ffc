import pytest
import torch


@pytest.fixture(autouse=True)
def _nothing_compiled():
    torch.compiler.reset()

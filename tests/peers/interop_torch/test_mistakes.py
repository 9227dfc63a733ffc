"""The usual mistakes get the same advice with tensors."""

import pytest
import torch

from tests.contracts.mistakes import MISTAKES, assert_explained


@pytest.mark.parametrize("mistake", MISTAKES)
def test_the_message_says_what_to_do(mistake):
    assert_explained(mistake, torch.zeros)

"""The angles are computed afresh for every forward pass."""

import numpy as np
import pytest

from metalchat_ref.model.rotation import Rotation


@pytest.mark.parametrize("tokens", [1, 512])
def test_angles(benchmark, tokens):
    benchmark.pedantic(Rotation(64, 1e5).angles, (np.arange(tokens) + 2000,), rounds=200, warmup_rounds=1)

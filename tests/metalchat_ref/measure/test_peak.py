import math

import pytest

from metalchat_ref.measure import peak


def test_bandwidth_is_measured_within_the_arrays_bounds(monkeypatch):
    monkeypatch.setattr(peak, "BEYOND_CACHES", 100_003)
    assert 0 < peak.bandwidth(1) < math.inf


@pytest.mark.parametrize("precision", ["f32", "bf16", "q8"])
def test_arithmetic_is_measured_within_the_arrays_bounds(precision):
    assert 0 < peak.arithmetic(precision, 1) < math.inf

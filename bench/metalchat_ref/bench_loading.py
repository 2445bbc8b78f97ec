import pytest

from metalchat_ref.loading import identify, load
from tests.support import SMALL_MODEL


@pytest.mark.parametrize("precision", ["auto", "q8"])
def test_load_a_cached_model(benchmark, precision):
    benchmark.pedantic(load, [SMALL_MODEL], {"precision": precision}, rounds=3, warmup_rounds=1)


def test_identify_a_cached_model(benchmark):
    benchmark(identify, SMALL_MODEL)

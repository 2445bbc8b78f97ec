from contextlib import closing

from solvers.running.batcher import Batcher
from tests.solvers.support import StandIn


def test_a_batch_of_calls(benchmark):
    with closing(Batcher({"model": StandIn()}, {})) as batcher:

        def call():
            return [future.result() for future in [batcher.submit("model", "q", {"max_tokens": 1}) for _ in range(64)]]

        assert len(benchmark(call)) == 64

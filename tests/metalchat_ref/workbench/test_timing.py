import itertools
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from metalchat_ref.kernels import NUMPY, OPS
from metalchat_ref.workbench import timing
from tests import tiny

CONFIG = tiny.transformer(kernels=NUMPY).config
WEIGHTS = 4 * 36 * 36 + 3 * 36 * 50  # in a layer


def test_a_matmul_reads_more_weights_than_the_cache_holds_before_it_meets_one_again(monkeypatch):
    monkeypatch.setattr(timing, "RING_BYTES", 1 << 20)
    seen = {}
    kernels = NUMPY.replace(matmul=lambda x, w: seen.update({w.ctypes.data: w.nbytes}))
    workload = timing.Workload(kernels, "matmul", CONFIG, "f32")
    call = workload.prepare(3)
    for _ in range(40):
        call()
    assert sum(seen.values()) > timing.RING_BYTES
    assert workload.flops(3) == 2 * 3 * WEIGHTS and workload.nbytes(0) == 4 * WEIGHTS


@pytest.mark.parametrize("op", OPS)
def test_timing_gives_the_seconds_of_a_call_on_a_scripted_clock(op, monkeypatch):
    monkeypatch.setattr(timing, "RING_BYTES", 0)
    monkeypatch.setattr(timing, "perf_counter", itertools.count().__next__)
    workload = timing.Workload(NUMPY, op, CONFIG, "bf16")
    assert timing.seconds_per_call(workload.prepare(2)) == 1
    assert 0 < workload.nbytes(1) < workload.nbytes(2)


@pytest.mark.parametrize("holder", [lambda **arrays: tuple(arrays.values()), dict, SimpleNamespace])
def test_packed_weights_in_several_arrays_count_as_their_sum(holder, monkeypatch):
    def matmul(x, w):
        return x @ w[0].T

    matmul.pack = lambda w: holder(halves=w.astype("float16"), integers=w.astype("int8"), rows=len(w))
    monkeypatch.setattr(timing, "RING_BYTES", 0)
    assert timing.Workload(NUMPY.replace(matmul=matmul), "matmul", CONFIG, "f32").nbytes(0) == 3 * WEIGHTS


def interleaved(names, **options):
    """On a clock that a run advances by one second. A run's figure is the time at which it began."""
    clock = []

    def run():
        clock.append(None)
        return len(clock) - 1

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(timing, "REST", 0)
        patch.setattr(timing, "perf_counter", clock.__len__)
        return timing.interleave(dict.fromkeys(names, run), **options)


@given(st.sets(st.text(), min_size=1, max_size=4), st.integers(1, 4))
def test_a_steady_drift_favours_nobody_and_the_warm_up_does_not_count(names, pairs):
    figures = interleaved(names, rounds=2 * pairs)
    assert len({sum(times) for times in figures.values()}) == 1
    assert sorted(itertools.chain(*figures.values())) == list(range(len(names), len(names) * (1 + 2 * pairs)))


@given(st.integers(1, 9), st.integers(0, 30))
def test_as_many_whole_rounds_run_as_fit_the_time_limit(rounds, limit):
    figures = interleaved("abc", rounds=rounds, time_limit=limit, warm_up=False)
    assert [len(times) for times in figures.values()] == [max(1, min(rounds, limit // 3))] * 3

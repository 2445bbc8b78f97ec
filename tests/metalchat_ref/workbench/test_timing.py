import itertools
from types import SimpleNamespace

import pytest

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
def test_a_race_gives_the_seconds_of_a_call_on_a_scripted_clock(op, monkeypatch):
    monkeypatch.setattr(timing, "RING_BYTES", 0)
    monkeypatch.setattr(timing, "REST", 0)
    monkeypatch.setattr(timing, "perf_counter", itertools.count().__next__)
    rivals = {name: timing.Workload(NUMPY, op, CONFIG, "bf16") for name in "ab"}
    assert timing.race(rivals, 2, team=1) == {"a": 1, "b": 1}
    assert 0 < rivals["a"].nbytes(1) < rivals["a"].nbytes(2)


def test_no_turn_starts_while_the_team_is_short(monkeypatch):
    team, sizes, turns = SimpleNamespace(), itertools.cycle([1, 1, 2]), []
    monkeypatch.setattr(timing, "threads", SimpleNamespace(team=team, run=lambda _, function, *args: function(*args)))
    monkeypatch.setattr(timing, "sleep", lambda seconds: setattr(team, "size", next(sizes)))
    monkeypatch.setattr(timing, "_turn", lambda call: turns.append(team.size) or [1.0])
    timing.race({"a": SimpleNamespace(prepare=lambda rows: None)}, 1, team=2)
    assert turns == [2] * timing.ROUNDS

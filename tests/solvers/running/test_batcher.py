import threading
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from metalchat_ref import InputError
from solvers.running.batcher import Batcher
from tests.solvers.support import StandIn, python_solver, solve

OPTIONS = {"max_tokens": 99}


@given(st.lists(st.tuples(st.sampled_from("ab"), st.text(max_size=5))))
def test_each_call_gets_its_own_reply(calls):
    models = {name: StandIn(lambda prompt, _, name=name: name + prompt) for name in "ab"}
    with closing(Batcher(models, {})) as batcher:
        futures = [batcher.submit(name, prompt, OPTIONS) for name, prompt in calls]
        assert [future.result().text for future in futures] == [name + prompt for name, prompt in calls]
        assert batcher.tokens == sum(1 + len(prompt) for _, prompt in calls)


def test_calls_that_arrive_during_a_step_share_the_next():
    stepping, arrived = threading.Event(), threading.Event()
    model = StandIn(lambda *_: stepping.set() or str(arrived.wait(60)))
    with closing(Batcher({"m": model}, {})) as batcher:
        batcher.submit("m", "first", OPTIONS)
        stepping.wait(60)
        futures = [batcher.submit("m", "later", OPTIONS) for _ in range(10)]
        arrived.set()
        futures[-1].result()
    assert model.batches == [1, 10]


def test_a_refused_prompt_fails_its_sample_only(tmp_path):
    class Picky(StandIn):
        def submit(self, prompt, **options):
            if prompt[0]["content"] == "y":
                raise InputError("past the context")
            return super().submit(prompt, **options)

    assert [len(row["errors"]) for row in solve(tmp_path, model=Picky()).samples] == [0, 1, 0]


def test_a_broken_engine_fails_the_run_even_if_a_snippet_hides_it(tmp_path):
    source = "def run_solver(sample, model, trace):\n  try: model.predict('q')\n  finally: return trace"
    model = StandIn(lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        solve(tmp_path, {"solver": python_solver(source), "scorers": []}, model=model)
    assert not (tmp_path / "out" / "samples.jsonl").exists() and model.open == []

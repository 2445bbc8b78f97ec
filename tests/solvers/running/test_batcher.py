import asyncio
import re
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metalchat_ref import InputError
from solvers import arun_task
from tests.scripted import scripted_model
from tests.solvers.support import EQUALS, StandIn, chat, numbered, python_solver, said, solve, write

STUCK = """import threading, pathlib
def run_solver(sample, model, trace):
    if sample["q"] == "1" and not pathlib.Path(__file__).with_name("mended").exists():
        threading.Event().wait()
    trace.add_model_response(model.predict(sample["q"]))
    return trace"""
ROUTED = """def run_solver(sample, model, trace, task_config):
    trace.add_model_response(task_config[sample["to"]].predict(sample["q"]))
    return trace"""


@settings(max_examples=20)
@given(st.lists(st.fixed_dictionaries({"to": st.sampled_from("ab"), "q": st.text(max_size=5)}), min_size=1))
def test_each_call_gets_its_own_reply(tmp_path_factory, rows):
    models = {name: StandIn(lambda prompt, _, name=name: name + prompt[0]["content"], name) for name in "ab"}
    options = {"spec": [{"type": "model", "key": name} for name in "ab"], "config": models}
    definition, seen = {"solver": python_solver(ROUTED), "scorers": []}, []
    result = solve(tmp_path_factory.mktemp("run"), definition, rows, watch=seen.append, **options)
    assert [said(row)[0][1] for row in result.samples] == [row["to"] + row["q"] for row in rows]
    assert seen[-1].tokens == sum(1 + len(row["q"]) for row in rows)


def test_calls_that_arrive_during_a_step_share_the_next(tmp_path, monkeypatch):
    source = """import asyncio, builtins
async def run_solver(sample, model, trace):
    first = model.predict("first")
    builtins.stepping.wait(60)
    later = [model.predict("later") for _ in range(10)]
    builtins.arrived.set()
    await asyncio.gather(first, *later)
    return trace"""
    stepping, arrived = threading.Event(), threading.Event()
    monkeypatch.setattr("builtins.stepping", stepping, raising=False)
    monkeypatch.setattr("builtins.arrived", arrived, raising=False)
    model = StandIn(lambda *_: stepping.set() or str(arrived.wait(60)))
    solve(tmp_path, {"solver": python_solver(source), "scorers": []}, numbered(1), model)
    assert model.batches == [1, 10]


def test_two_runs_and_a_direct_caller_can_share_one_model(tmp_path):
    model = scripted_model(lambda prompt: re.search(r"user\n(\d+)", prompt)[1])
    task = write(tmp_path / "task.yaml", {"definition": {"solver": chat(), "scorers": [EQUALS]}})
    rows = write(tmp_path / "rows.jsonl", numbered(100))
    chats = [[{"role": "user", "content": str(i)}] for i in range(100)]

    async def together():
        runs = [arun_task(task, model, rows, out=tmp_path / name) for name in "ab"]
        return await asyncio.gather(*runs, asyncio.to_thread(model.generate_batch, chats))

    *results, replies = asyncio.run(together())
    assert [(result.metrics[0]["value"], result.metrics[0]["n"]) for result in results] == [(1, 100)] * 2
    assert [reply.text for reply in replies] == [str(i) for i in range(100)]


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


@settings(max_examples=10)
@given(st.integers(1, 150))
def test_every_sample_runs_exactly_once(tmp_path_factory, count):
    result = solve(tmp_path_factory.mktemp("run"), rows=numbered(count), model=(model := StandIn()))
    assert [row["sample_id"] for row in result.samples] == list(range(count))
    assert len(model.seen) == count and result.metrics[0]["value"] == 1


def test_ctrl_c_names_a_sample_that_never_returns_and_the_run_resumes(tmp_path, caplog):
    def interrupt(progress):
        if progress.done == 2 and len(progress.running) == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        solve(tmp_path, {"solver": python_solver(STUCK)}, numbered(3), watch=interrupt)
    assert "Still running, oldest first: task sample 1" in caplog.messages
    (tmp_path / "mended").touch()
    result = solve(tmp_path, {"solver": python_solver(STUCK)}, numbered(3), model := StandIn())
    assert len(model.seen) == 1 and result.metrics[0]["n"] == 3

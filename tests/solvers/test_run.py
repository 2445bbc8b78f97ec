import asyncio
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from metalchat_ref import InputError
from solvers import arun_task, run_task
from tests.scripted import scripted_model
from tests.solvers.support import EQUALS, StandIn, numbered, python_solver, solve, write

ASYNC = python_solver("""async def run_solver(sample, model, trace):
    trace.add_model_response(await model.predict(sample["q"]))
    return trace""")


@pytest.fixture
def files(tmp_path):
    task = write(tmp_path / "task.yaml", {"definition": {"solver": ASYNC, "scorers": [EQUALS]}})
    return {"file": task, "dataset": write(tmp_path / "rows.jsonl", numbered(200)), "out": tmp_path / "out"}


def test_both_forms_work_inside_a_running_event_loop(files):
    async def notebook():
        return run_task(model=StandIn(), limit=5, **files), await arun_task(model=StandIn(), **files)

    assert [result.metrics[0]["n"] for result in asyncio.run(notebook())] == [5, 200]


def test_cancelling_stops_the_run_and_frees_its_folder_and_model(files):
    class Endless(StandIn):
        def step(self):
            pass

    async def cancel(model):
        run = asyncio.ensure_future(arun_task(model=model, **files))
        while not model.open:
            await asyncio.sleep(0.001)
        run.cancel()
        with pytest.raises(asyncio.CancelledError):
            await run

    asyncio.run(cancel(model := Endless()))
    assert model.open == []
    assert run_task(model=StandIn(), **files).metrics[0]["n"] == 200


def test_python_solvers_meet_in_the_real_engines_batch(files):
    model = scripted_model(lambda prompt: re.search(r"user\n(\d+)", prompt)[1])
    assert run_task(model=model, **files).metrics[0]["value"] == 1
    assert max(map(len, model.transformer.steps)) > 1


@given(
    name=st.sampled_from(["limit", "temperature", "top_p", "max_tokens", "temprature"]), value=st.floats(max_value=-1)
)
def test_a_wrong_option_is_refused_by_name(tmp_path, name, value):
    with pytest.raises(InputError, match=name):
        solve(tmp_path, **{name: value})


def test_an_interrupted_summing_up_says_where_it_was(tmp_path, caplog):
    scorer = {"type": "python_all_samples", "compute_scores_snippet": "def compute_scores(x): raise KeyboardInterrupt"}
    with pytest.raises(KeyboardInterrupt):
        solve(tmp_path, {"scorers": [scorer]})
    assert "Stopped with 3 of 3" in caplog.text and "in compute_scores" in caplog.text

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metalchat_ref import InputError
from solvers import run_task
from tests.solvers.support import EQUALS, solve, write

SOLVER = {"type": "pass_through_solver", "trace_column": "t"}


@settings(max_examples=15)
@given(reply=st.text("abc", min_size=1), store=st.sampled_from([dict, json.dumps, lambda trace: trace["items"]]))
def test_the_stored_reply_is_scored_without_a_model(tmp_path_factory, reply, store):
    folder = tmp_path_factory.mktemp("run")
    trace = {"items": [{"role": "user", "content": "q"}, {"role": "assistant", "content": [{"text": reply}]}]}
    task = write(folder / "task.yaml", {"definition": {"solver": SOLVER, "scorers": [EQUALS]}})
    result = run_task(task, dataset=write(folder / "rows.jsonl", [{"t": store(trace), "a": reply}]), out=folder / "out")
    assert result.metrics[0]["value"] == 1 and result.summary["models"] == {}


@pytest.mark.parametrize("value", ["text", {"turns": []}, 3, [{"role": "user"}]])
def test_anything_else_is_refused(tmp_path, value):
    with pytest.raises(InputError, match="the column 't' does not hold a trace"):
        solve(tmp_path, {"solver": SOLVER}, [{"t": value, "a": "a"}])

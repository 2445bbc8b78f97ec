import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.solvers.support import StandIn, numbered, python_solver, solve

STUCK = """import threading, pathlib
def run_solver(sample, model, trace):
    if sample["q"] == "1" and not pathlib.Path(__file__).with_name("mended").exists():
        threading.Event().wait()
    trace.add_model_response(model.predict(sample["q"]))
    return trace"""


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

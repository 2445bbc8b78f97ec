import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.solvers.support import StandIn, numbered, python_solver, said, solve

TUTORED = """from latticeflow.core.dtypes import Message
{kind} run_solver(sample, model, trace, task_config):
    assert sorted(task_config) == ["system", "tutor"]
    hint = {wait} task_config["tutor"].predict([Message(role="user", content=sample["q"])])
    trace.append_system_message(task_config["system"])
    trace.append_user_message(hint.text)
    trace.add_model_response({wait} model.predict(trace.items))
    return trace"""
SPEC = [{"type": "model", "key": "tutor"}, {"type": "string", "key": "system"}, {"type": "dataset", "key": "rows"}]


@settings(max_examples=10)
@given(system=st.text())
@pytest.mark.parametrize(("kind", "wait"), [("def", ""), ("async def", "await")])
def test_task_config_holds_values_and_models(tmp_path_factory, kind, wait, system):
    config = {"tutor": StandIn(lambda *_: "hint", name="tutor"), "system": system}
    solver = python_solver(TUTORED.format(kind=kind, wait=wait))
    result = solve(tmp_path_factory.mktemp("run"), {"solver": solver}, spec=SPEC, config=config)
    assert said(result.samples[0]) == [("system", system), ("user", "hint"), ("assistant", "hint")]
    assert len(result.samples[0]["solver_output"]["direct_ios"]) == 2


@pytest.mark.parametrize("kind", ["def", "async def"])
def test_a_solver_that_blocks_stalls_no_other(tmp_path, kind):
    source = f"""import threading
everyone = threading.Barrier(20)
{kind} run_solver(sample, model, trace):
    everyone.wait(timeout=60)
    return trace"""
    assert solve(tmp_path, {"solver": python_solver(source), "scorers": []}, numbered(20)).summary["num_errors"] == 0

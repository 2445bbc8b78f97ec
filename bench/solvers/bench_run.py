"""What a run costs besides the model: rows through planning, solving, scoring, storing and the report."""

from itertools import count

import pytest

from tests.solvers.support import StandIn, chat, numbered, python_solver, solve

PYTHON = python_solver("""async def run_solver(sample, model, trace):
    trace.append_user_message(sample["q"])
    trace.add_model_response(await model.predict(trace.items))
    return trace""")


@pytest.mark.parametrize("rows", [10_000, 100_000])
@pytest.mark.parametrize("solver", [chat(), PYTHON], ids=["single_turn", "python"])
def test_run(benchmark, tmp_path, solver, rows):
    data, runs = numbered(rows), count()
    result = benchmark.pedantic(lambda: solve(tmp_path / str(next(runs)), {"solver": solver}, data, StandIn()))
    assert result.metrics[0]["n"] == rows

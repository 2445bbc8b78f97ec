"""A solver that the task file writes itself: `run_solver(sample, model, trace)`, with `task_config` if it asks."""

from copy import deepcopy
from typing import Literal

from solvers.calls import Calls, Predictor
from solvers.dtypes import SolverTrace
from solvers.snippets import Snippet
from solvers.solving.base import Solver


class PythonSolver(Solver):
    type: Literal["python"]
    run_solver_snippet: Snippet

    def solve(self, sample: dict, calls: Calls) -> SolverTrace:
        config = {key: Predictor(calls, key) if key in calls.models else deepcopy(x) for key, x in calls.config.items()}
        trace = self.run_solver_snippet(sample=sample, model=Predictor(calls), trace=SolverTrace(), task_config=config)
        if not isinstance(trace, SolverTrace):
            raise TypeError(f"{self.run_solver_snippet.place}: it must return the trace, not {type(trace).__name__}")
        return trace

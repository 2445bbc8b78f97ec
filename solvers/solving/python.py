"""A solver that the task file writes itself: `run_solver(sample, model, trace)`, with `task_config` if it asks."""

from copy import deepcopy
from typing import Literal

from solvers.calls import Calls, Predictor
from solvers.dtypes.outputs import SolverTrace
from solvers.snippets import Snippet
from solvers.solving.base import Solver


class RunSolver(Snippet):
    name = "run_solver"


class PythonSolver(Solver):
    type: Literal["python"]
    run_solver_snippet: RunSolver

    def solve(self, sample: dict, calls: Calls) -> SolverTrace:
        config = {key: Predictor(calls, key) if key in calls.models else deepcopy(x) for key, x in calls.config.items()}
        trace = self.run_solver_snippet(sample=sample, model=Predictor(calls), trace=SolverTrace(), task_config=config)
        if not isinstance(trace, SolverTrace):
            source = self.run_solver_snippet.source
            raise TypeError(
                f"{source.path}:{source.line}: run_solver must return the trace, not {type(trace).__name__}"
            )
        return trace

    def check(self, sample: dict) -> None:
        """Code may have effects, so it is not rehearsed."""

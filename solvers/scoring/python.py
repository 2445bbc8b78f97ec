"""Scorers that the task file writes itself, for one row at a time or for all of them at once."""

import math
from typing import Any, Literal

from solvers.calls import Calls
from solvers.dtypes import SampleScore, SolverOutput
from solvers.scoring.base import Scorer, variables
from solvers.snippets import Snippet


def as_score(result: Any) -> SampleScore:
    """From a flat dict of values, or from {"scores": ..., "metadata": ...}."""
    match result:
        case SampleScore():
            score = result
        case {"scores": dict(values), **others} if set(others) <= {"metadata"}:
            score = SampleScore(values=values, metadata=result.get("metadata"))
        case dict():
            score = SampleScore(values=result)
        case _:
            raise TypeError(f"compute_scores must return a dict of scores, not {result!r:.200}")
    for name, value in score.values.items():
        if isinstance(value, float) and not math.isfinite(value):
            raise ValueError(f"the score {name!r} is {value}; None leaves a sample out of a metric")
    return score


class PythonScorer(Scorer):
    type: Literal["python"]
    compute_scores_snippet: Snippet

    def score(self, sample: dict, output: SolverOutput | None, calls: Calls) -> SampleScore:
        offered = {"sample": sample, "solver_output": output} | variables(sample, output)
        return as_score(self.compute_scores_snippet(**offered))


class AllSamplesScorer(Scorer):
    """Needs every row, so it runs last, each time that the results are summed up."""

    type: Literal["python_all_samples"]
    compute_scores_snippet: Snippet

    def score_all(self, samples: list[dict] | dict[str, list[dict]], count: int) -> list[SampleScore]:
        scores = [as_score(result) for result in self.compute_scores_snippet(samples=samples)]
        if len(scores) != count:
            raise ValueError(f"compute_scores returned {len(scores)} results for {count} rows")
        return scores

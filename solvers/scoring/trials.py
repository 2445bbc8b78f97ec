"""A task may run each sample several times. The trials are folded into one score, so that n counts samples."""

from numbers import Real
from statistics import fmean
from typing import Literal

from pydantic import Field, model_validator

from solvers.dtypes import SampleScore
from solvers.section import Section


class Function(Section):
    function: Literal["mean", "min", "max", "pass@k", "pass^k"]
    k: int | None = Field(default=None, ge=1)
    score_name: str | None = None

    @model_validator(mode="after")
    def _has_k(self) -> "Function":
        if self.function.startswith("pass") and self.k is None:
            raise ValueError(f"{self.function} needs k")
        return self

    def __call__(self, values: list[float]) -> float:
        if self.k is None or not self.function.startswith("pass"):
            return min(values) if self.function == "min" else max(values) if self.function == "max" else fmean(values)
        if not all(0 <= value <= 1 for value in values):
            raise ValueError(f"{self.function} needs scores from 0 to 1, not {values}")
        p = fmean(values)  # the chance that one try passes
        return 1 - (1 - p) ** self.k if self.function == "pass@k" else p**self.k


class Aggregator(Section):
    score_name: str
    aggregator: Function

    @property
    def output(self) -> str:
        return self.aggregator.score_name or f"{self.score_name}.{self.aggregator.function}"


class TrialCount(Section):
    num_trials: int | None = Field(default=None, ge=1, le=10_000)


class Trials(TrialCount):
    score_aggregators: list[Aggregator] = []

    def fold(self, scores: list[SampleScore]) -> SampleScore:
        """One sample's score. Numbers are averaged, as NAME and NAME.mean; other values are kept in a list."""
        names = dict.fromkeys(name for score in scores for name in score.values)
        trials = {name: [x.values[name] for x in scores if x.values.get(name) is not None] for name in names}
        folded: dict = {name: values or None for name, values in trials.items()}
        for name, values in trials.items():
            if values and all(isinstance(value, Real) for value in values):
                folded[name] = folded[f"{name}.mean"] = fmean(values)
        for each in self.score_aggregators:
            if trials.get(each.score_name):
                folded[each.output] = each.aggregator(trials[each.score_name])
        return SampleScore(values=folded, metadata=scores[0].metadata)

"""Metrics sum up one scorer's values over all samples. A mean comes with its standard error and a 95% interval."""

import math
import statistics
from collections import Counter
from dataclasses import dataclass
from numbers import Real
from typing import Annotated, Any, Literal

from pydantic import Field

from metalchat_ref.errors import listed
from solvers.dtypes import SampleScore
from solvers.section import Labelled
from solvers.snippets import Snippet

Z = 1.959963984540054  # 95% of a normal distribution lies within this many standard deviations


@dataclass
class Figure:
    name: str
    value: float | None
    n: int
    stderr: float | None = None
    interval: tuple[float, float] | None = None


def mean(name: str, values: list[float]) -> Figure:
    n = len(values)
    if n < 2:
        return Figure(name, values[0] if values else None, n)
    p, stderr = statistics.fmean(values), statistics.stdev(values) / math.sqrt(n)
    if not set(values) <= {0, 1}:
        return Figure(name, p, n, stderr, (p - Z * stderr, p + Z * stderr))
    # Wilson's interval for a rate: ten right out of ten have a standard error of 0, and yet prove little.
    centre, radius = p + Z**2 / (2 * n), Z * math.sqrt(p * (1 - p) / n + Z**2 / (4 * n**2))
    scale = 1 + Z**2 / n
    return Figure(name, p, n, stderr, (max(0.0, (centre - radius) / scale), min(1.0, (centre + radius) / scale)))


class FieldMetric(Labelled):
    type: Literal["mean", "min", "max", "std_dev", "frequency"]
    field: str
    name: str | None = None

    def compute(self, scores: list[SampleScore]) -> list[Figure]:
        values = self._values(scores)
        if self.type == "frequency":
            labels = [str(x) for value in values for x in (value if isinstance(value, list) else [value])]
            prefix = self.name or self.field
            return [Figure(f"{prefix}_{x}", n / len(labels), len(labels)) for x, n in sorted(Counter(labels).items())]

        if others := [value for value in values if not isinstance(value, Real)]:
            raise TypeError(f"the {self.type} of {self.field!r} needs numbers, not {others[0]!r}")
        name, numbers = self.name or f"{self.field}_{self.type}", [float(value) for value in values]
        if self.type == "mean":
            return [mean(name, numbers)]
        if self.type == "std_dev":
            return [Figure(name, statistics.stdev(numbers) if len(numbers) > 1 else None, len(numbers))]
        return [Figure(name, (min if self.type == "min" else max)(numbers, default=None), len(numbers))]

    def _values(self, scores: list[SampleScore]) -> list[Any]:
        """The field's values, but for null ones. Metadata will do where no score has that name."""
        fields = [(score.metadata or {}) | score.values for score in scores]
        if fields and not any(self.field in each for each in fields):
            raise ValueError(f"no score is named {self.field!r}; the scores are {listed(scores[0].values)}")
        return [each[self.field] for each in fields if each.get(self.field) is not None]


class PythonMetric(Labelled):
    type: Literal["python"]
    compute_metrics_snippet: Snippet

    def compute(self, scores: list[SampleScore]) -> list[Figure]:
        if not scores:
            return []
        figures = self.compute_metrics_snippet(scores=[score.model_copy(deep=True) for score in scores])
        if not isinstance(figures, dict) or not all(x is None or isinstance(x, Real) for x in figures.values()):
            raise TypeError(f"compute_metrics must return a dict of names and numbers, not {figures!r:.200}")
        values = {str(name): None if x is None or not math.isfinite(x) else float(x) for name, x in figures.items()}
        return [Figure(name, value, len(scores)) for name, value in values.items()]


Metric = Annotated[FieldMetric | PythonMetric, Field(discriminator="type")]

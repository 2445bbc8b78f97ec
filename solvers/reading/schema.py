"""The shape of task, dataset and run files. Solvers, scorers and metrics bring their own parts. Read `plan.py` next."""

from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from solvers.messages import listed
from solvers.reading.config import Parameter
from solvers.scoring.judges import JudgeClassifier, JudgeScorer
from solvers.scoring.metrics import FieldMetric
from solvers.scoring.python import AllSamplesScorer, PythonScorer
from solvers.scoring.strings import MultipleChoice, StringEquals
from solvers.scoring.trials import Trials
from solvers.section import Labelled, Name, Section, Unsupported
from solvers.solving.multi_turn import MultiTurnSolver
from solvers.solving.pass_through import PassThroughSolver
from solvers.solving.python import PythonSolver
from solvers.solving.single_turn import SingleTurnSolver

AnySolver = SingleTurnSolver | PythonSolver | MultiTurnSolver | PassThroughSolver
AnyScorer = StringEquals | MultipleChoice | PythonScorer | AllSamplesScorer | JudgeClassifier | JudgeScorer
Subsampling = Literal["head", "random"]


def distinct(names: Iterable[str]) -> list[str]:
    """The names, with -2, -3... after those that came before."""
    taken: dict[str, None] = {}
    for name in names:
        taken[next(x for x in (name, *(f"{name}-{i + 2}" for i in range(len(taken)))) if x not in taken)] = None
    return list(taken)


class DatasetChoice(Section):
    key: str | None = None
    keys: list[str] | None = None
    source: Literal["dataset"] = "dataset"
    fast_subset_size: Any = None

    @model_validator(mode="after")
    def _one(self) -> "DatasetChoice":
        if self.key and self.keys:
            raise ValueError("give key or keys, not both")
        return self


class Definition(Section):
    """A task's `definition`, once its placeholders are filled."""

    type: Literal["benchmark_task", "declarative_task"] = "benchmark_task"
    solver: Annotated[AnySolver, Field(discriminator="type")] | None = None
    scorers: list[Annotated[AnyScorer, Field(discriminator="type")]] = []
    trials: Trials | None = None
    actions: Unsupported = None
    evaluated_entity_type: Any = None

    @model_validator(mode="after")
    def _name_scorers(self) -> "Definition":
        if repeated := [key for key, n in Counter(scorer.key for scorer in self.scorers).items() if key and n > 1]:
            raise ValueError(f"the scorer key {listed(repeated)} is repeated")
        for scorer, key in zip(self.scorers, distinct(x.key or x.type for x in self.scorers), strict=True):
            scorer.key = key
        return self

    @model_validator(mode="after")
    def _metrics_have_their_fields(self) -> "Definition":
        folded = [each.output for each in (self.trials and self.trials.score_aggregators) or []]
        for scorer in self.scorers:
            known = [*scorer.fields, *folded]
            for field in (metric.field for metric in scorer.metrics or [] if isinstance(metric, FieldMetric)):
                if scorer.fields and field not in known and field.removesuffix(".mean") not in known:
                    raise ValueError(f"{scorer.key} gives no {field!r} for a metric, only {listed(known)}")
        return self

    def model_keys(self) -> list[str]:
        return [key for part in (self.solver, *self.scorers) if part for key in part.model_keys()]


class TaskFile(Labelled):
    definition: dict[str, Any]
    config_spec: list[Parameter] | None = None
    tasks: Any = None
    evaluated_entity_type: Any = None


class LocalSource(Section):
    type: Literal["local"]
    file_path: Name
    filters: Unsupported = None


class DatasetFile(Labelled):
    source: Annotated[LocalSource, Field(discriminator="type")] | None = None
    file_path: Name = None
    generator_specification: Unsupported = None


class TrialCount(Section):
    num_trials: int | None = Field(default=None, ge=1, le=10_000)


class Specification(Labelled):
    """One task of a run, and what it runs on."""

    task_key: str
    model_key: Name = None
    task_config: dict[str, Any] | None = None
    dataset_key: Name = None
    num_samples: int | None = Field(default=None, ge=1)
    subsampling: Subsampling | None = None
    trials: TrialCount | None = None
    repeatability: Unsupported = None
    task_result_log_path: Unsupported = None


class Evaluation(Labelled):
    config_spec: list[Parameter] | None = None
    task_specifications: list[Any] = Field(min_length=1)


class RunConfig(Section):
    num_samples: int | None = Field(default=None, ge=1)
    subsampling: Subsampling | None = None
    trials_config: TrialCount | None = None
    cache_policy: Literal["reuse", "update", "no-cache"] | None = None


class RunFile(Section):
    """Its `models`, `model_adapters` and `secrets` never get this far: see `documents.HOSTED`."""

    evaluation: Evaluation
    tasks: list[dict[str, Any]] = []
    datasets: list[dict[str, Any]] | None = None
    config: dict[str, Any] | None = None
    run_config: Any = None
    policies: Unsupported = None

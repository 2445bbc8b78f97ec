"""The shape of task, dataset and run files. Solvers, scorers and metrics bring their own parts. Read `plan.py` next."""

from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, Field, model_validator

from metalchat_ref.errors import listed
from solvers.reading.config import Parameter
from solvers.scoring.judges import JudgeClassifier, JudgeScorer
from solvers.scoring.metrics import FieldMetric
from solvers.scoring.python import AllSamplesScorer, PythonScorer
from solvers.scoring.strings import MultipleChoice, StringEquals
from solvers.scoring.trials import Aggregator, TrialCount, Trials
from solvers.section import Labelled, Name, Section, Unsupported
from solvers.solving.multi_turn import MultiTurnSolver
from solvers.solving.pass_through import PassThroughSolver
from solvers.solving.python import PythonSolver
from solvers.solving.single_turn import SingleTurnSolver

AnySolver = SingleTurnSolver | PythonSolver | MultiTurnSolver | PassThroughSolver
AnyScorer = StringEquals | MultipleChoice | PythonScorer | AllSamplesScorer | JudgeClassifier | JudgeScorer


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


class Definition(Section):
    """A task's `definition`, once its placeholders are filled."""

    type: Literal["benchmark_task", "declarative_task"] = "benchmark_task"
    solver: Annotated[AnySolver, Field(discriminator="type")] | None = None
    scorers: list[Annotated[AnyScorer, Field(discriminator="type")]] = []
    trials: Trials | None = None
    actions: Unsupported = None
    evaluated_entity_type: Any = None

    @model_validator(mode="after")
    def _check_scorers(self) -> "Definition":
        """Give each scorer a key of its own, and see that its metrics read fields that it has."""
        if repeated := [key for key, n in Counter(scorer.key for scorer in self.scorers).items() if key and n > 1]:
            raise ValueError(f"the scorer key {listed(repeated)} is repeated")
        folded = [part.output for part in self.parts() if isinstance(part, Aggregator)]
        for scorer, key in zip(self.scorers, distinct(x.key or x.type for x in self.scorers), strict=True):
            scorer.key, known = key, [*scorer.fields, *folded]
            for field in (part.field for part in scorer.parts() if isinstance(part, FieldMetric)):
                if scorer.fields and field not in known and field.removesuffix(".mean") not in known:
                    raise ValueError(f"{key} gives no {field!r} for a metric, only {listed(known)}")
        return self


class TaskFile(Labelled):
    definition: dict[str, Any]
    config_spec: list[Parameter] = []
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


class Extent(Section):
    """How much to run. A specification's keys override those of the run's `run_config`."""

    num_samples: int | None = Field(default=None, ge=1)
    subsampling: Literal["head", "random"] | None = None
    trials: TrialCount | None = Field(default=None, validation_alias=AliasChoices("trials", "trials_config"))
    cache_policy: Literal["reuse", "update", "no-cache"] | None = None


class Specification(Labelled, Extent):
    """One task of a run, and what it runs on."""

    task_key: str
    model_key: Name = None
    task_config: dict[str, Any] = {}
    dataset_key: Name = None
    repeatability: Unsupported = None
    task_result_log_path: Unsupported = None


class Evaluation(Labelled):
    config_spec: list[Parameter] = []
    task_specifications: list[Any] = Field(min_length=1)


class RunFile(Section):
    """Its `models`, `model_adapters` and `secrets` never get this far: see `documents.HOSTED`."""

    evaluation: Evaluation
    tasks: list[dict[str, Any]] = []
    datasets: list[dict[str, Any]] = []
    config: dict[str, Any] = {}
    run_config: Any = {}
    policies: Unsupported = None

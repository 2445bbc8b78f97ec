"""From a run's stored rows to summary.json. Read `report.py` next."""

import json
from dataclasses import asdict
from typing import TypedDict

from metalchat_ref.errors import error_context
from metalchat_ref.files import JSON
from solvers.calls import UNDER_TEST
from solvers.dtypes import SampleScore
from solvers.planning.plan import Plan
from solvers.results.folder import FORMAT_VERSION, Folder
from solvers.results.lines import StoredRow, score_of, scores_by_sample
from solvers.results.whole import finished_rows
from solvers.sample import SampleError, recording
from solvers.scoring.base import Scorer
from solvers.scoring.metrics import FieldMetric, Metric, MetricValue, fields_of
from solvers.task import Definition

# The numbers that no score is shown without.
COUNTS = "num_total", "num_errors", "num_cut", "num_unreadable", "num_excluded"


class Summary(TypedDict):
    format_version: int
    num_total: int
    num_errors: int
    num_cut: int
    num_unreadable: int
    num_excluded: int
    metrics: list[dict[str, JSON]]
    qa_metrics: list[dict[str, JSON]]
    errors: list[dict[str, JSON]]
    version: str
    date: str
    tasks: dict[str, dict[str, JSON]]
    files: dict[str, str]
    models: dict[str, JSON]
    stand_ins: dict[str, str]  # a model's key in the files -> the model that ran in its place


def sum_up(plan: Plan, folder: Folder) -> Summary:
    summary: JSON = {"format_version": FORMAT_VERSION, **dict.fromkeys(COUNTS, 0)}
    summary |= {"metrics": [], "qa_metrics": [], "errors": [], **plan.spec.model_dump(), "stand_ins": plan.stand_ins}
    for name, task in plan.tasks.items():
        samples = plan.samples[name]
        rows = finished_rows(task.definition, samples, plan.trials(name), folder)
        counts = _counts(rows)
        aggregators = [each.model_dump() for each in task.definition.aggregators]
        summary["tasks"][name] = counts | {"dataset": samples.name, "aggregators": aggregators} | summary["tasks"][name]
        for key, number in counts.items():
            summary[key] += number
        for scorer in task.definition.scorers:
            errors: list[SampleError] = []
            values = _measure(scorer, task.definition, rows, errors)
            place = {"task": name, "scorer": scorer.key, "model": task.models.get(UNDER_TEST), "dataset": samples.name}
            summary["metrics" if scorer.purpose == "score" else "qa_metrics"] += [place | asdict(x) for x in values]
            summary["errors"] += [{"task": name, **error} for error in errors]
        with error_context(f"{name}, whose replies are kept in {folder.path}"):
            _check_aggregators(task.definition, rows)
    return json.loads(json.dumps(summary))


def _check_aggregators(definition: Definition, rows: list[StoredRow]) -> None:
    """What a snippet gives is known only now, and only if it has scored some row."""
    scorers = {key for row in rows for key in row["scores"]}
    if definition.aggregators and scorers and len(scorers) == len(definition.scorers):
        scores = [score_of(row, key) for row in rows for key in row["scores"]]
        definition.check_aggregators({field for score in scores for field in fields_of(score)})


def _counts(rows: list[StoredRow]) -> dict[str, int]:
    def is_unreadable(row: StoredRow) -> bool:
        return any(each and each.get("completion_validity") == "invalid" for each in row["metadata"].values())

    return {
        "num_total": len(rows),
        "num_errors": sum(bool(row["errors"]) for row in rows),
        "num_cut": sum(row["num_cut"] for row in rows if row["part"] == 0),
        "num_unreadable": sum(map(is_unreadable, rows)),
        "num_excluded": sum("excluded" in row for row in rows),
    }


def _measure(
    scorer: Scorer, definition: Definition, rows: list[StoredRow], errors: list[SampleError]
) -> list[MetricValue]:
    by_sample = scores_by_sample(rows, scorer.key)
    every_trial = [score for scores in by_sample.values() for score in scores]
    trial_fields = {field for score in every_trial for field in fields_of(score)}

    values: list[MetricValue] = []
    with recording(errors, "metric", scorer.key):
        scores = [definition.trials.reduce(each) for each in by_sample.values()] if definition.trials else every_trial
        for metric in scorer.metrics or _default_metrics(scorer, definition, scores):
            given = scores
            if isinstance(metric, FieldMetric) and not metric.needs_numbers and metric.field in trial_fields:
                given = [metric.gather(trials) for trials in by_sample.values()]
            with recording(errors, "metric", scorer.key):
                values += metric.compute(given)
    return values


def _default_metrics(scorer: Scorer, definition: Definition, scores: list[SampleScore]) -> list[Metric]:
    """The mean of each score that is a number, or what a built-in scorer chooses for its main field."""
    names = dict.fromkeys(scorer.fields[:1])
    names |= {name: None for score in scores for name, x in score.values.items() if isinstance(x, int | float)}
    aliases = {f"{name}.mean" for name in names} if definition.trials else set()
    return [FieldMetric(type=scorer.default_metric, field=name) for name in names if name not in aliases]

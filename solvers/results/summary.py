"""From a run's stored rows to summary.json. Read `report.py` next."""

import json
from collections import Counter, defaultdict
from copy import deepcopy
from dataclasses import asdict
from typing import Any

from solvers.dtypes import SampleScore
from solvers.reading.plan import Plan
from solvers.reading.rows import Row
from solvers.reading.schema import Definition
from solvers.results.folder import FORMAT_VERSION, WHOLE_DATASET, Folder
from solvers.sample import Job, Trial, recording, to_json
from solvers.scoring.base import Scorer
from solvers.scoring.metrics import FieldMetric, Metric
from solvers.scoring.python import AllSamplesScorer

COUNTS = "num_total", "num_errors", "num_cut"  # the numbers that no score is shown without


def sum_up(plan: Plan, folder: Folder) -> dict[str, Any]:
    summary: dict[str, Any] = {"metrics": [], "qa_metrics": [], "errors": [], **plan.identity, "tasks": {}}
    for task, job in plan.jobs.items():
        trials = plan.trials(task)
        for scorer in job.definition.scorers:
            if isinstance(scorer, AllSamplesScorer):
                for number in {trial.number for trial in trials}:
                    _score_all(scorer, folder, [x for x in trials if x.number == number], plan.samples[task].unpaired)

        counts = Counter(dict.fromkeys(COUNTS, 0))
        scores: dict[str, dict] = defaultdict(lambda: defaultdict(list))  # scorer -> sample -> a score for each trial
        for row in map(json.loads, folder.lines_of(trials)):
            counts.update(num_total=1, num_errors=bool(row["errors"]), num_cut=0 if row["part"] else row["num_cut"])
            for key, values in row["scores"].items():
                score = SampleScore(values=values, metadata=row["metadata"].get(key))
                scores[key][row["source_id"], row["part"]].append(score)
        summary["tasks"][task] = dict(counts) | plan.identity["tasks"][task]
        for scorer in job.definition.scorers:
            _measure(task, job, scorer, list(scores[scorer.key].values()), summary)
    totals = {name: sum(task[name] for task in summary["tasks"].values()) for name in COUNTS}
    return {"format_version": FORMAT_VERSION} | totals | summary | {"stand_ins": plan.models.stand_ins}


def _score_all(scorer: AllSamplesScorer, folder: Folder, trials: list[Trial], unpaired: dict | None) -> None:
    """Put a scorer that needs every row into the stored rows. `unpaired` is None unless the task has `dataset.keys`."""
    stored = {trial: [json.loads(line) for line in folder.lines[trial]] for trial in trials}
    rows, errors = [row for rows in stored.values() for row in rows], list[dict]()
    for row in rows:  # what it said last time, perhaps of fewer rows
        row["scores"].pop(scorer.key, None)
    with recording(errors, WHOLE_DATASET, scorer=scorer.key):
        samples: Any = [Row(deepcopy(row["sample"])) for row in rows]
        if unpaired is not None:
            samples = Row({key: [Row(sample[key]) for sample in samples] for key in samples[0]} | deepcopy(unpaired))
        for row, score in zip(rows, scorer.score_all(samples, len(rows)), strict=True):
            row["scores"][scorer.key], row["metadata"][scorer.key] = score.values, score.metadata
    for row in rows:
        row["errors"] = [error for error in row["errors"] if error.get("scorer") != scorer.key] + errors
    folder.lines |= {trial: [to_json(row) for row in rows] for trial, rows in stored.items()}


def _measure(task: str, job: Job, scorer: Scorer, samples: list[list[SampleScore]], summary: dict[str, Any]) -> None:
    """Add a scorer's metrics to the summary, and the errors of those that fail."""
    place, trials = {"task": task, "scorer": scorer.key}, job.definition.trials
    figures = summary["metrics" if scorer.purpose == "score" else "qa_metrics"]
    with recording(summary["errors"], "metric", **place):
        scores = [trials.fold(each) if trials else each[0] for each in samples]
        for metric in scorer.metrics or _default_metrics(scorer, job.definition, scores):
            with recording(summary["errors"], "metric", **place):
                figures += [place | {"model": job.models.get("")} | asdict(each) for each in metric.compute(scores)]


def _default_metrics(scorer: Scorer, definition: Definition, scores: list[SampleScore]) -> list[Metric]:
    """The mean of each score that is a number: for the built-in scorers, that is their main field."""
    numeric = dict.fromkeys(scorer.fields[:1], True)
    for score in scores:
        for name, value in score.values.items():
            if value is not None:
                numeric[name] = numeric.get(name, True) and isinstance(value, int | float)
    aliases = {f"{name}.mean" for name in numeric} if definition.trials else set()
    return [FieldMetric(type="mean", field=name) for name in numeric if numeric[name] and name not in aliases]

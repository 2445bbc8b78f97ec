"""From one task's stored rows to its metrics."""

import json
from collections import defaultdict
from copy import deepcopy
from dataclasses import asdict
from typing import Any

from solvers.dtypes.outputs import SampleScore
from solvers.reading.rows import Row
from solvers.reading.schema import Definition
from solvers.results.folder import WHOLE_DATASET, Folder
from solvers.sample import Job, Trial, recording, to_json
from solvers.scoring.base import Scorer
from solvers.scoring.metrics import FieldMetric, Metric
from solvers.scoring.python import AllSamplesScorer


def score_all_samples(definition: Definition, folder: Folder, trials: list[Trial], unpaired: dict | None) -> None:
    """Add the scores that need every row. `unpaired` is None unless the task has `dataset.keys`."""
    scorers = [scorer for scorer in definition.scorers if isinstance(scorer, AllSamplesScorer)]
    if not scorers:
        return
    stored = {trial: [json.loads(line) for line in folder.lines[trial]] for trial in trials}
    rounds: dict[int, list[dict]] = defaultdict(list)
    for trial, rows in stored.items():
        rounds[trial.number] += rows
    for rows in filter(None, rounds.values()):
        for row in rows:
            row["errors"] = [error for error in row["errors"] if error["stage"] != WHOLE_DATASET]
        for scorer in scorers:
            _score_rows(scorer, rows, unpaired)
    folder.lines |= {trial: [to_json(row) for row in rows] for trial, rows in stored.items()}


def _score_rows(scorer: AllSamplesScorer, rows: list[dict], unpaired: dict | None) -> None:
    errors: list[dict] = []
    with recording(errors, WHOLE_DATASET, scorer=scorer.key):
        samples: Any = [Row(deepcopy(row["sample"])) for row in rows]
        if unpaired is not None:
            samples = Row({key: [Row(sample[key]) for sample in samples] for key in samples[0]} | deepcopy(unpaired))
        for row, score in zip(rows, scorer.score_all(samples, len(rows)), strict=True):
            row["scores"][scorer.key], row["metadata"][scorer.key] = score.values, score.metadata
    for row in rows if errors else []:
        row["scores"].pop(scorer.key, None)
        row["errors"] += errors


def count(rows: list[dict]) -> dict[str, int]:
    """The numbers that no score is shown without."""
    return {
        "num_total": len(rows),
        "num_errors": sum(bool(row["errors"]) for row in rows),
        "num_cut": sum(row["num_cut"] for row in rows if row["part"] == 0),
    }


def measure(task: str, job: Job, rows: list[dict], summary: dict[str, Any]) -> None:
    """Add a task's metrics to the summary, and the errors of those that fail. A row without a score is left out."""
    definition = job.definition
    for scorer in definition.scorers:
        by_sample = defaultdict(list)
        for row in rows:
            if scorer.key in row["scores"]:
                score = SampleScore(values=row["scores"][scorer.key], metadata=row["metadata"].get(scorer.key))
                by_sample[row["source_id"], row["part"]].append(score)

        place = {"task": task, "scorer": scorer.key}
        figures = summary["metrics" if scorer.purpose == "score" else "qa_metrics"]
        with recording(summary["errors"], "metric", **place):
            trials = definition.trials
            scores = [trials.fold(each) if trials else each[0] for each in by_sample.values()]
            for metric in scorer.metrics or _default_metrics(scorer, definition, scores):
                with recording(summary["errors"], "metric", **place):
                    figures += [
                        place | {"model": job.models.get("")} | asdict(figure) for figure in metric.compute(scores)
                    ]


def _default_metrics(scorer: Scorer, definition: Definition, scores: list[SampleScore]) -> list[Metric]:
    """The mean of each score that is a number: for the built-in scorers, that is their main field."""
    numeric = dict.fromkeys(scorer.fields[:1], True)
    for score in scores:
        for name, value in score.values.items():
            if value is not None:
                numeric[name] = numeric.get(name, True) and isinstance(value, int | float)
    aliases = {f"{name}.mean" for name in numeric} if definition.trials else set()
    return [FieldMetric(type="mean", field=name) for name in numeric if numeric[name] and name not in aliases]

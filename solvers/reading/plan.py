"""All that is settled before a model loads: the jobs, their rows, and the identity of the run.

The identity holds whatever could change a result, and nothing else. It names the default folder, and it is what a
folder's earlier results are checked against. `--limit` is no part of it, so a larger one extends a run.
"""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from solvers.messages import at, notice
from solvers.reading.datasets import Datasets, Samples
from solvers.reading.documents import Documents
from solvers.reading.schema import distinct
from solvers.reading.tasks import Task, read_tasks
from solvers.running.models import Models, describe
from solvers.sample import Job, Trial

TRIALS_TEMPERATURE = 0.7  # greedy trials would all be the same
Pairs = list[tuple[str, Any]]


@dataclass
class Plan:
    jobs: dict[str, Job]
    samples: dict[str, Samples]
    models: Models
    identity: dict[str, Any]

    def trials(self, task: str) -> list[Trial]:
        numbers = range(self.identity["tasks"][task]["num_trials"])
        return [Trial(task, sample_id, number) for sample_id in self.samples[task].by_id for number in numbers]


def make_plan(
    path: Path,
    model: Pairs,
    dataset: Pairs,
    config: Mapping[str, Any],
    limit: int | None,
    sampling: dict,
    loading: dict,
) -> Plan:
    documents = Documents()
    tasks, declared = read_tasks(path, config, documents)
    files = {Path(os.path.relpath(file, path.parent)).as_posix(): sha for file, sha in documents.digests.items()}
    datasets = Datasets(dataset, declared, tasks, documents)
    plan = Plan({}, {}, Models(model, config, tasks), {"tasks": {}, "files": files})

    names = distinct(task.specification.key or task.specification.task_key for task in tasks)
    for name, task in zip(names, tasks, strict=True):
        plan.samples[name] = samples = datasets.samples(task, limit)
        plan.jobs[name] = job = _job(name, task, plan.models.bind(task), sampling)
        for sample_id, sample in samples.by_id.items():
            with at(f"{next(iter(samples.files.values()))}, sample {sample_id!r}"):
                job.check(sample)
        plan.identity["tasks"][name] = {
            "model": job.models.get(""),
            "models": {key: model for key, model in job.models.items() if key},
            "sampling": job.sampling,
            "num_trials": task.definition.trials.num_trials if task.definition.trials else 1,
            "config": _recorded(job.config, documents),
            "definition": task.digest,
            "datasets": samples.digests,
        }
    plan.identity["models"] = {name: describe(source, loading) for name, source in plan.models.sources.items()}
    plan.identity = json.loads(json.dumps(plan.identity))  # as it will read back from run.json
    return plan


def _job(name: str, task: Task, models: dict[str, str], sampling: dict[str, Any]) -> Job:
    if sampling["temperature"] is None:
        repeated = task.definition.trials and task.definition.trials.num_trials > 1
        sampling = sampling | {"temperature": TRIALS_TEMPERATURE if repeated else 0.0}
        if repeated:
            notice(f"{name} has trials, so it samples at temperature {TRIALS_TEMPERATURE}; --temperature changes that")
    config = task.config | {key: models[key] for key in task.model_parameters}
    return Job(task.definition, config, models, sampling)


def _recorded(value: Any, documents: Documents) -> Any:
    """A config value as results show it. One from the environment may be a secret: its name and a digest will do."""
    if isinstance(value, dict):
        return {key: _recorded(each, documents) for key, each in value.items()}
    if isinstance(value, list):
        return [_recorded(each, documents) for each in value]
    if isinstance(value, str) and documents.spellings.get(value, value) != value:
        return f"{documents.spellings[value]} (sha256 {hashlib.sha256(value.encode()).hexdigest()[:16]})"
    return value

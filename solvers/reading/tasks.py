"""From a task or run file to its tasks, configured. Read `plan.py` next, which gives them rows and models.

There are two scopes of `<< config.x >>`. A run file's `config` fills its specifications; the `task_config` of a
specification then fills that task. A task file alone is a run of one specification.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from metalchat_ref.errors import InputError
from solvers.messages import at, listed, notice
from solvers.reading.config import PLACEHOLDER, Parameter, resolve, substitute
from solvers.reading.documents import Documents
from solvers.reading.schema import DatasetChoice, Definition, Extent, RunFile, Specification, TaskFile
from solvers.scoring.trials import Trials
from solvers.section import parse


@dataclass
class Task:
    path: Path
    specification: Specification
    definition: Definition
    digest: str  # of the definition with its placeholders filled
    config: dict[str, Any]  # without the datasets
    models: dict[str, Any]  # each key that the task may call -> what its files say of it; "" is the model under test
    datasets: dict[str, Any]  # a config key or literal key -> the dataset key that it is bound to, or None
    paired: bool  # `dataset.keys`: a sample holds a row of each


def read_tasks(path: Path, config: Mapping[str, Any], documents: Documents) -> tuple[list[Task], list[dict]]:
    """A file's tasks, and the datasets that it declares."""
    document = documents.load(path)
    if isinstance(document, dict) and {"evaluation", "datasets"} & set(document):
        with at(path):
            run = parse(RunFile, document)
        return _tasks_of_run(run, path, config), run.datasets or []
    with at(path):
        file = parse(TaskFile, document)
        return [_configure(file, Specification(task_key=file.key or path.stem, task_config=dict(config)), path)], []


def _tasks_of_run(run: RunFile, path: Path, config: Mapping[str, Any]) -> list[Task]:
    with at(path):
        parameters = run.evaluation.config_spec or []
        values = dict.fromkeys(parameter.key for parameter in parameters) | (run.config or {})
        overrides = {key: value for key, value in config.items() if key not in values}  # these go to the tasks
        given = (run.config or {}) | {key: value for key, value in config.items() if key in values}
        values = given | resolve(parameters, {x.key: given[x.key] for x in parameters if x.key in given})
        defaults = parse(Extent, substitute(run.run_config or {}, values), "run_config")
    if defaults.cache_policy in ("update", "no-cache"):
        notice(f"{path}: cache_policy has no effect: a results folder is always resumed, and a new --out starts afresh")

    tasks, valid = [], dict(values)
    for index, entry in enumerate(run.evaluation.task_specifications):
        with at(path):
            specification = parse(Specification, substitute(entry, values), f"evaluation.task_specifications.{index}")
            found = [task for task in run.tasks if task.get("key") == specification.task_key]
            if len(found) != 1:
                keys = listed(task.get("key") for task in run.tasks)
                raise InputError(f"task_key {specification.task_key!r} must name one of the tasks {keys}")
        for key, default in defaults:
            setattr(specification, key, getattr(specification, key) or default)
        with at(source := found[0]["key"].path):
            file = parse(TaskFile, found[0])
            own = [parameter.key for parameter in file.config_spec or []]
            chosen = {key: value for key, value in overrides.items() if key in own}
            specification.task_config = (specification.task_config or {}) | chosen
            tasks.append(_configure(file, specification, source))
        valid |= dict.fromkeys(own)
    if unknown := [key for key in overrides if key not in valid]:
        raise InputError(f"{path}: unknown config key {listed(unknown)}; the valid keys are {listed(valid)}")
    return tasks


def _configure(file: TaskFile, specification: Specification, path: Path) -> Task:
    body, given = dict(file.definition), dict(specification.task_config or {})
    section = body.pop("dataset", None) or {}
    if body.get("type") == "system_task":
        raise InputError("definition.type: 'system_task' is not supported")

    # A placeholder that names the dataset needs no declaration, and older files use `dataset_key` without either.
    parameters = list(file.config_spec or [])
    implied = {key for _, key in PLACEHOLDER.findall(json.dumps(section))} | {"dataset_key"} & set(given)
    parameters += [Parameter(type="dataset", key=key) for key in sorted(implied - {x.key for x in parameters})]
    values = resolve(parameters, given)
    datasets = {x.key: values.pop(x.key) for x in parameters if x.type == "dataset"}
    models = {x.key: values[x.key] for x in parameters if x.type == "model"}

    # A model's placeholder becomes its config key, and so does a dataset's: that is how `sample.<< config.a >>` works.
    names = values | {key: key for key in [*models, *datasets]}
    choice = parse(DatasetChoice, substitute(section, names), "definition.dataset")
    if choice.key and choice.keys:
        raise InputError("definition.dataset: give key or keys, not both")
    body = substitute(body, names)
    definition = parse(Definition, body, "definition")
    if specification.trials and specification.trials.num_trials:
        definition.trials = definition.trials or Trials()
        definition.trials.num_trials = specification.trials.num_trials
    called = [key for part in definition.parts() if (key := getattr(part, "model_key", None)) is not None]
    models = {key: key or specification.model_key for key in called} | models

    only = choice.key or ("dataset_key" if "dataset_key" in datasets else next(iter(datasets), "dataset"))
    bound = {slot: datasets.get(slot, slot if choice.key or choice.keys else None) for slot in choice.keys or [only]}
    if specification.dataset_key and not choice.keys:
        bound[only] = specification.dataset_key
    digest = hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()
    return Task(path, specification, definition, digest, values, models, bound, bool(choice.keys))

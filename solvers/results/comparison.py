"""Which scores may be subtracted from which: the same task, the same samples and the same metric, on another model.

It reads only summary.json and samples.jsonl, so one run of several models and several runs of one are compared alike.
Whatever makes a pair less than like for like becomes a note on its comparison. The arithmetic is in `paired.py`.
"""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import cast

from metalchat_ref.errors import InputError, warn
from metalchat_ref.files import JSON, read_json
from solvers.planning.spec import RunSpec, digest_of
from solvers.results.folder import SAMPLES, SUMMARY, read_spec
from solvers.results.lines import StoredRow, scores_by_sample
from solvers.results.paired import paired
from solvers.results.summary import Summary
from solvers.sample import SampleId
from solvers.scoring.metrics import fields_of
from solvers.scoring.trials import Trials
from solvers.task import distinct

Comparison = dict[str, JSON]  # task, scorer, name, first, later, notes, and the fields of `Paired`
Scores = dict[SampleId, float]
Fields = dict[str, dict[SampleId, list[float]]]  # a sample has a number for each row that a postprocessor made of it


@dataclass
class Side:
    """One task of one run."""

    folder: Path
    summary: Summary
    task: str
    lines: list[str] | list[bytes]

    @property
    def info(self) -> dict[str, JSON]:
        return self.summary["tasks"][self.task]

    @cached_property
    def rows(self) -> list[StoredRow]:
        return [json.loads(line) | {"solver_output": None} for line in self.lines]

    @cached_property
    def samples(self) -> dict[SampleId, JSON]:
        return {row["source_id"]: row["sample"] for row in self.rows}

    @cached_property
    def means(self) -> dict[tuple[str, str], Scores]:
        """For each (scorer, metric) that is a mean, the number that each sample put into it."""
        metrics = [metric for metric in self.summary["metrics"] if metric["task"] == self.task]
        by_scorer = {scorer: self._fields(scorer) for scorer in {metric["scorer"] for metric in metrics}}
        means = {}
        for metric in metrics:
            fields = by_scorer[metric["scorer"]]
            field = metric["field"] if "field" in metric else _field_behind(metric, fields)
            if field in fields:
                means[metric["scorer"], metric["name"]] = {id: fmean(parts) for id, parts in fields[field].items()}
        return means

    def _fields(self, scorer: str) -> Fields:
        """Each of the scorer's numeric fields, with its trials reduced."""
        trials = Trials(score_aggregators=self.info.get("aggregators", []))
        fields: Fields = defaultdict(lambda: defaultdict(list))
        for (id, _), scores in scores_by_sample(self.rows, scorer).items():
            for field, value in fields_of(trials.reduce(scores)).items():
                if isinstance(value, int | float):
                    fields[field][id].append(value)
        return fields


def _field_behind(metric: dict[str, JSON], fields: Fields) -> str | None:
    """Release 0.1.0 did not record a mean's field. It is the one that gives that mean, if no other could be."""
    if metric["stderr"] is None:
        return None
    named = metric["name"].removesuffix("_mean")
    fitting = []
    for field in [named] if named in fields else fields:
        values = [value for parts in fields[field].values() for value in parts]
        if len(values) == metric["n"] and math.isclose(fmean(values), metric["value"]):
            fitting.append(field)
    if fitting and all(fields[field] == fields[fitting[0]] for field in fitting):
        return fitting[0]
    warn(f"{metric['name']} of release 0.1.0 can be compared only after `solve` has run on that --out again")
    return None


def by_setup(folder: Path, summary: Summary, lines: list[str] | list[bytes]) -> dict[str, list[Side]]:
    """A run's tasks, with those together that differ only in the model under test. `lines` are in the tasks' order."""
    groups = defaultdict(list)
    repeats: Counter[tuple[str, str]] = Counter()
    start = 0
    for task, info in summary["tasks"].items():
        setup = digest_of([info[key] for key in ("definition", "datasets", "config", "models", "num_trials")])
        repeats[setup, info["model"]] += 1
        side = Side(folder, summary, task, lines[start : start + info["num_total"]])
        groups[f"{setup}-{repeats[setup, info['model']]}"].append(side)
        start += info["num_total"]
    return groups


def compare_folders(*folders: str | Path) -> list[Comparison]:
    """Each task's later models against its first. Tasks go together by their setup, or else by their name."""
    groups: dict[str, list[Side]] = {}
    for folder in folders:
        own = _read(Path(folder))
        unmatched = {sides[0].task: setup for setup, sides in groups.items() if setup not in own}
        for setup, sides in own.items():
            if len(own) == len(groups) == 1:
                [setup] = groups
            elif setup not in groups:
                setup = unmatched.get(sides[0].task, setup)
            groups.setdefault(setup, []).extend(sides)

    for [side] in (sides for sides in groups.values() if len(sides) == 1):
        warn(f"{side.task} in {side.folder} has nothing to be compared with")
    comparisons = [comparison for sides in groups.values() for comparison in compare_sides(sides)]
    if not comparisons:
        raise InputError("nothing can be compared: that takes two runs of a task, with a mean and some rows in common")
    return comparisons


def _read(folder: Path) -> dict[str, list[Side]]:
    if not read_spec(folder) or not (folder / SUMMARY).exists():
        raise InputError(f"{folder} holds no finished run; if one was stopped, the same `solve` resumes it")
    summary = cast(Summary, read_json(folder / SUMMARY))
    try:
        groups = by_setup(folder, summary, (folder / SAMPLES).read_bytes().splitlines())
        for side in (side for sides in groups.values() for side in sides):
            tasks = [row["task"] for row in side.rows if row.keys() >= StoredRow.__required_keys__]
            if tasks != [side.task] * side.info["num_total"]:
                raise ValueError
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{folder}: {SAMPLES} and {SUMMARY} do not agree; run the same `solve` again") from None
    return groups


def compare_sides(sides: list[Side]) -> Iterator[Comparison]:
    labels = [side.info["model"] for side in sides]
    if None in labels or len(set(labels)) < len(labels):
        labels = distinct(f"{side.info['model'] or 'no model'} in {side.folder}" for side in sides)
    first = sides[0]
    for later, label in zip(sides[1:], labels[1:], strict=True):
        place = f"{first.task}, {label} against {labels[0]}"
        shared = _shared_samples(first, later)
        notes = list(_differences(first, later, len(shared)))
        for note in notes:
            warn(f"{place}: {note}")
        for scorer, name in first.means | later.means:
            a = first.means.get((scorer, name), {})
            b = later.means.get((scorer, name), {})
            ids = [id for id in shared if id in a and id in b]
            unscored = []
            if len(ids) < len(shared):
                unscored = [f"{len(shared) - len(ids)} of {len(shared)} samples lack {name} on one side or both"]
                warn(f"{place}: {unscored[0]}, and are left out")
            if ids:
                figures = asdict(paired([a[id] for id in ids], [b[id] for id in ids]))
                names = {"task": first.task, "scorer": scorer, "name": name, "first": labels[0], "later": label}
                yield names | figures | {"notes": notes + unscored}


def _shared_samples(first: Side, later: Side) -> list[SampleId]:
    """Ids are often mere positions, so in files that differ the rows themselves must be equal."""
    same_files = list(first.info["datasets"].values()) == list(later.info["datasets"].values())
    both = [id for id in first.samples if id in later.samples]
    return both if same_files else [id for id in both if first.samples[id] == later.samples[id]]


def _differences(first: Side, later: Side, shared: int) -> Iterator[str]:
    if shared < max(len(first.samples), len(later.samples)):
        yield f"of {len(first.samples)} and {len(later.samples)} samples, only the {shared} in common are compared"
    a = RunSpec.model_validate(first.summary)
    b = RunSpec.model_validate(later.summary)
    if a.version != b.version:
        yield f"versions {a.version} and {b.version} scored them; `solve` with the older --out scores it again"
    elif a.scores(first.task) != b.scores(later.task):
        yield "their scorers or judges differ"
    elif not a.tasks[first.task].scorers and first.info["definition"] != later.info["definition"]:
        yield "their definitions differ, and so may their scorers"  # 0.1.0 did not record the two apart
    if first.info["num_trials"] != later.info["num_trials"]:
        yield f"they have {first.info['num_trials']} and {later.info['num_trials']} trials"

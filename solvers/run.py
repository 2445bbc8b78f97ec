"""A whole run: plan it, open its folder, run the trials that are not there yet, and sum up."""

import asyncio
import hashlib
import json
import re
import threading
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from solvers.messages import notice
from solvers.reading.plan import Pairs, Plan, make_plan
from solvers.results.folder import FORMAT_VERSION, Folder, open_folder
from solvers.results.report import read_row, write_report
from solvers.results.summary import count, measure, score_all_samples
from solvers.running.batcher import Batcher
from solvers.running.cluster import run_on_cluster
from solvers.running.threads import Progress, run_in_threads
from solvers.sample import Trial
from solvers.section import Section, parse

LOADING = ("precision", "kernels", "threads", "context", "draft", "cache_bytes")


class Settings(Section):
    limit: Annotated[int, Field(ge=1)] | None = None
    temperature: Annotated[float, Field(ge=0)] | None = None
    top_p: float = Field(default=1.0, ge=0, le=1)
    seed: int = 0
    max_tokens: int = Field(default=512, ge=1)


@dataclass
class Result:
    out: Path
    summary: dict[str, Any]  # as in summary.json
    lines: list[str] = field(repr=False)

    @property
    def samples(self) -> list[dict[str, Any]]:
        """This run's rows, as in samples.jsonl."""
        return [json.loads(line) for line in self.lines]

    @property
    def metrics(self) -> list[dict[str, Any]]:
        return self.summary["metrics"]


def run_task(
    file: str | Path,
    model: Any = None,
    dataset: Any = None,
    config: Mapping[str, Any] | None = None,
    *,
    out: str | Path | None = None,
    cluster: str | None = None,
    watch: Callable[[Progress], object] = lambda progress: None,
    **options: Any,
) -> Result:
    """Run a task or run file, or resume it.

    `model` is a name, a loaded model, or a dict of keys to either; `dataset` is a path or a dict of keys to paths.
    `options` are the `Settings`, and those of `load` for the models that are given by name.
    """
    loading = {name: options.pop(name) for name in LOADING if name in options}
    sampling = parse(Settings, options).model_dump()
    limit = sampling.pop("limit")
    plan = make_plan(Path(file), _pairs(model), _pairs(dataset), config or {}, limit, sampling, loading)
    digest = hashlib.sha256(json.dumps(plan.identity, sort_keys=True).encode()).hexdigest()
    default = Path("results", re.sub(r"[^\w.-]", "_", Path(file).stem) + f"-{digest[:12]}")

    with open_folder(Path(out or default), plan.identity) as folder:
        trials = [trial for task in plan.jobs for trial in plan.trials(task)]
        work = [(x, plan.samples[x.task].by_id[x.sample_id]) for x in trials if x not in folder.lines]
        progress = Progress(total=len(trials), done=len(trials) - len(work))
        if progress.done:
            notice(f"{progress.done} of {progress.total} are already in {folder.path}")

        def save(trial: Trial, lines: list[str]) -> None:
            folder.save(trial, lines)
            progress.done += 1

        try:
            if cluster and work:
                run_on_cluster(cluster, plan, work, loading, save, progress, watch)
            else:
                with closing(Batcher(plan.models.sources, loading)) as batcher:
                    run_in_threads(plan.jobs, work, batcher, save, progress, watch)
        except KeyboardInterrupt:
            running = [f"{trial.task} sample {trial.sample_id!r}" for trial in list(progress.running)]
            notice(f"Stopped with {progress.done} of {progress.total} in {folder.path}; the same command resumes.")
            if running:
                notice(f"Still running, oldest first: {', '.join(running[:5])}{', ...' * (len(running) > 5)}")
            raise
        return _finish(plan, folder, trials)


async def arun_task(*arguments: Any, **options: Any) -> Result:
    """`run_task` that leaves the event loop free. Cancelling it stops the run, which can then be resumed."""
    cancelled = threading.Event()
    theirs = options.pop("watch", id)

    def watch(progress: Progress) -> None:
        if cancelled.is_set():
            raise asyncio.CancelledError
        theirs(progress)

    run = asyncio.ensure_future(asyncio.to_thread(run_task, *arguments, watch=watch, **options))
    try:
        return await asyncio.shield(run)
    except asyncio.CancelledError:
        cancelled.set()
        await asyncio.wait([run])  # until it has let go of the folder
        raise


def _pairs(value: Any) -> Pairs:
    """(key, value) pairs from a dict or a list of them. A value alone has the key ""."""
    if isinstance(value, Mapping):
        return list(value.items())
    values = [] if value is None else value if isinstance(value, list) else [value]
    return [each if isinstance(each, tuple) else ("", each) for each in values]


def _finish(plan: Plan, folder: Folder, trials: list[Trial]) -> Result:
    figures: dict[str, Any] = {"metrics": [], "qa_metrics": [], "errors": []}
    tasks, shown = {}, []
    for task, job in plan.jobs.items():
        own = plan.trials(task)
        score_all_samples(job.definition, folder, own, plan.samples[task].unpaired)
        rows = [read_row(line) for trial in own for line in folder.lines[trial]]
        measure(task, job, rows, figures)
        tasks[task] = count(rows) | plan.identity["tasks"][task]
        shown += rows

    summary = {"format_version": FORMAT_VERSION} | count(shown) | figures | plan.identity
    summary |= {"tasks": tasks, "stand_ins": plan.models.stand_ins}
    text = json.dumps(summary, indent=2)
    folder.tidy(trials)
    folder.write("summary.json", [text])
    write_report(folder, summary, shown)
    return Result(folder.path, json.loads(text), [line for trial in trials for line in folder.lines[trial]])

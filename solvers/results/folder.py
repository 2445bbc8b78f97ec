"""The results folder, which survives any interruption. Read `summary.py` next.

run.json says what is being run, and samples.jsonl gets a trial's lines in one write as it ends. A crash can leave a
torn last line, or some of a trial's lines without the rest: opening drops both. Every other file is replaced whole.

When only the scoring has changed, the folder is copied to replaced/N, the rows lose their scores, and only then does
run.json change. So wherever that stops, no reply is lost and no old score passes for a new one.
"""

import json
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from metalchat_ref.errors import InputError, warn
from metalchat_ref.files import write_lines
from solvers.planning.models import DEFAULT_JUDGE
from solvers.planning.plan import Plan
from solvers.planning.spec import RunSpec, digest_of
from solvers.results.lines import StoredRow, trial_of, without_scores
from solvers.results.upgrade import FIRST_VERSION, completed, upgrade
from solvers.sample import Trial

FORMAT_VERSION = 1
RUN, SAMPLES, SUMMARY, REPORT = "run.json", "samples.jsonl", "summary.json", "report.html"
DROPPED = "dropped.jsonl"  # the trials of which a postprocessor made no rows: finished, with nothing to score


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.lines: dict[Trial, list[str]] = {}  # of the trials that have their replies
        self.unscored: set[Trial] = set()  # those among them that lack a score

    def save(self, finished: dict[Trial, list[str]]) -> None:
        self.lines |= finished
        self._append(SAMPLES, self.lines_of(finished))
        self._append(DROPPED, [_dropped(trial) for trial in finished if not finished[trial]])

    def _append(self, name: str, lines: list[str]) -> None:
        if lines:
            with (self.path / name).open("ab") as file:
                file.write("".join(f"{line}\n" for line in lines).encode())

    def lines_of(self, trials: Iterable[Trial]) -> list[str]:
        return [line for trial in trials for line in self.lines[trial]]

    def tidy(self, order: Iterable[Trial] = ()) -> None:
        """Rewrite the rows in this order, so that the files are the same however the run went."""
        trials = dict.fromkeys([*order, *self.lines])
        write_lines(self.path / SAMPLES, self.lines_of(trials))
        dropped = [_dropped(trial) for trial in trials if not self.lines[trial]]
        if dropped or (self.path / DROPPED).exists():
            write_lines(self.path / DROPPED, dropped)

    def open(self, plan: Plan) -> None:
        """Take in the results of the same replies, and refuse a folder that holds anything else."""
        old = read_spec(self.path)
        if any(_has_text(self.path / name) for name in (SAMPLES, DROPPED, SUMMARY, REPORT)):
            if old is None:
                raise InputError(f"{self.path} holds results but no readable run.json; choose another --out")
            if changes := plan.spec.reply_changes(completed(old, plan.spec)):
                raise self._another_run("; ".join(changes[:3]))
            is_whole = [self._read(name) for name in (DROPPED, SAMPLES)]
            if stale := {task for task in plan.tasks if old.scores(task) != plan.spec.scores(task)}:
                self._drop_scores(stale, old, plan)
            if stale or not all(is_whole):
                self.tidy()
        run = {"format_version": FORMAT_VERSION} | plan.spec.model_dump()
        write_lines(self.path / RUN, [json.dumps(run, indent=2)])

    def _another_run(self, reason: object) -> InputError:
        return InputError(f"{self.path} holds another run ({reason}); choose another --out")

    def _read(self, name: str) -> bool:
        """Take in each trial that its solver finished, as it was last written. Returns whether that was every line."""
        path = self.path / name
        if not path.exists():
            return True
        group: list[tuple[StoredRow, str]] = []
        number = 0
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if not line.endswith(b"\n") or not line.strip():
                    continue
                try:
                    row: StoredRow = json.loads(line)
                    if not row["part"] or (group and trial_of(group[0][0]) != trial_of(row)):
                        group = []
                    group.append((row, line.decode("utf-8-sig").rstrip()))
                    if len(group) == max(1, row["parts"]):
                        self._take(group)
                except (ValueError, KeyError, TypeError):
                    raise InputError(f"{path}:{number}: this line is damaged; delete it to run it again") from None
        kept = sum(map(len, self.lines.values())) if name == SAMPLES else len(self.lines)
        return kept == number

    def _take(self, group: list[tuple[StoredRow, str]]) -> None:
        trial = trial_of(group[0][0])
        stages = {error["stage"] for row, _ in group for error in row.get("errors", [])}
        if "solver" in stages:
            return
        self.lines[trial] = [line for row, line in group if row["parts"]]
        self.unscored.discard(trial)
        if "score" in stages:
            self.unscored.add(trial)

    def _drop_scores(self, tasks: set[str], old: RunSpec, plan: Plan) -> None:
        before = len(self.lines)
        if old.version == FIRST_VERSION:
            try:
                self.lines = upgrade(self.lines, old, plan)
            except InputError as error:
                raise self._another_run(error) from None
        kept = next(path for n in count(1) if not (path := self.path / "replaced" / str(n)).exists())
        kept.mkdir(parents=True)
        for name in (SAMPLES, DROPPED, SUMMARY, REPORT, RUN):
            with suppress(FileNotFoundError):
                shutil.copy(self.path / name, kept)
        for name in (SUMMARY, REPORT):
            (self.path / name).unlink(missing_ok=True)

        self.unscored |= {trial for trial, lines in self.lines.items() if lines and trial.task in tasks}
        self.unscored &= self.lines.keys()
        for trial in self.unscored:
            self.lines[trial] = [without_scores(line) for line in self.lines[trial]]
        reason = "The scorers have changed" if old.version == plan.spec.version else f"Version {old.version} scored it"
        warn(f"{reason}, so the replies in {self.path} are scored again. The old results are kept in {kept}.")
        if before > len(self.lines):
            warn(f"{before - len(self.lines)} answered a prompt that this version builds differently, and run again.")


@contextmanager
def open_folder(path: Path, plan: Plan) -> Iterator[Folder]:
    """Hold the folder for this run alone. The system lets go of the lock when the process ends, however it ends."""
    read_spec(path)  # which refuses someone else's folder before anything is put in it
    path.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(path / ".lock", timeout=0):
            folder = Folder(path)
            folder.open(plan)
            yield folder
    except Timeout:
        raise InputError(f"another run is writing to {path}; wait for it, or choose another --out") from None
    except OSError as error:  # a full disk, for one
        raise OSError(f"{error}; what has finished is kept in {path}, and the same command resumes") from error


def read_spec(folder: Path) -> RunSpec | None:
    if not _has_text(folder / RUN):
        return None
    try:
        stored = json.loads((folder / RUN).read_bytes())
        version = stored["format_version"]
        if version <= FORMAT_VERSION:
            return RunSpec.model_validate(stored)
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError(f"{folder} has no readable run.json of a run, but another; choose another --out") from None
    raise InputError(f"{folder} has results of format {version}, from a later release")


def default_folder(file: Path, spec: RunSpec) -> Path:
    """results/FILE-DIGEST. A run that has a folder keeps it, though another version gave it another digest."""
    stem = re.sub(r"[^\w.-]", "_", file.stem)
    named = Path("results", f"{stem}-{digest_of(spec.model_dump(exclude={'version'}))[:12]}")
    for folder in [] if named.exists() else sorted(named.parent.glob(f"{stem}-{'?' * 12}")):
        with suppress(InputError):
            old = read_spec(folder)
            if old and not spec.reply_changes(completed(old, spec)) and _has_same_scorers(old, spec):
                return folder
    return named


def _has_same_scorers(old: RunSpec, new: RunSpec) -> bool:
    for name, task in new.tasks.items():
        was = old.tasks[name]
        judges = {role for role, model in task.models.items() if model != was.models.get(role)}
        if old.version == FIRST_VERSION:  # which had no default judge
            judges = {role for role in judges if task.models[role] != DEFAULT_JUDGE}
        if judges or was.definition != task.definition:
            return False
    return True


def _dropped(trial: Trial) -> str:
    return json.dumps({"task": trial.task, "source_id": trial.sample_id, "trial": trial.number, "part": 0, "parts": 0})


def _has_text(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0

"""The results folder, which survives any interruption. Read `summary.py` next.

run.json says what is being run, and samples.jsonl gets a trial's lines in one write as it ends. A crash can leave a
torn last line, or some of a trial's lines without the rest: opening drops both, and that trial runs again. Every other
file is replaced whole.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from metalchat_ref.errors import InputError
from metalchat_ref.files import write_lines
from solvers.sample import Trial

FORMAT_VERSION = 1
SAMPLES = "samples.jsonl"
DROPPED = "dropped.jsonl"  # the trials of which a postprocessor made no rows: finished, with nothing to score
WHOLE_DATASET = "dataset"  # the stage of a `python_all_samples` error. No trial is to blame, so none runs again.


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.lines: dict[Trial, list[str]] = {}  # the finished trials

    def save(self, trial: Trial, lines: list[str]) -> None:
        dropped = json.loads(lines[0])["parts"] == 0
        with (self.path / (DROPPED if dropped else SAMPLES)).open("ab") as file:
            file.write("".join(f"{line}\n" for line in lines).encode())
        self.lines[trial] = [] if dropped else lines

    def lines_of(self, trials: Iterable[Trial]) -> list[str]:
        return [line for trial in trials for line in self.lines[trial]]

    def tidy(self, order: Iterable[Trial]) -> None:
        """Rewrite samples.jsonl in this order, so that it is the same file however the run went."""
        write_lines(self.path / SAMPLES, self.lines_of(dict.fromkeys([*order, *self.lines])))

    def claim(self, identity: dict[str, Any]) -> None:
        """Refuse a folder that holds the results of anything else."""
        names = (SAMPLES, DROPPED, "summary.json", "report.html")
        if not any((self.path / name).exists() and (self.path / name).stat().st_size for name in names):
            run = json.dumps({"format_version": FORMAT_VERSION, **identity}, indent=2)
            return write_lines(self.path / "run.json", [run])
        try:
            stored = json.loads((self.path / "run.json").read_bytes())
            version = stored.pop("format_version")
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            raise InputError(f"{self.path} holds results but no readable run.json; choose another --out") from None
        if version > FORMAT_VERSION:
            raise InputError(f"{self.path} has results of format {version}, from a later release")
        if changes := list(_differences(stored, identity, "")):
            raise InputError(f"{self.path} holds another run ({'; '.join(changes[:3])}); choose another --out")
        return None

    def recover(self, name: str) -> None:
        """Take in the trials that finished without failing, and remove all else from the file."""
        path = self.path / name
        groups: dict[Trial, list[str]] = {}
        expected, count = {}, 0
        with path.open("rb") as file:
            for count, line in enumerate(file, 1):
                if not line.endswith(b"\n") or not line.strip():
                    continue
                try:
                    row = json.loads(line)
                    trial = Trial(row["task"], row["source_id"], row["trial"])
                    if all(error["stage"] == WHOLE_DATASET for error in row.get("errors", [])):
                        groups.setdefault(trial, []).append(line.decode("utf-8-sig").rstrip())
                        expected[trial] = max(1, row["parts"])
                except (ValueError, KeyError, TypeError):
                    raise InputError(f"{path}:{count}: this line is damaged; delete it to run it again") from None
        kept = {trial: lines for trial, lines in groups.items() if len(lines) == expected[trial]}
        if sum(map(len, kept.values())) < count:
            write_lines(path, (line for lines in kept.values() for line in lines))
        self.lines |= kept if name == SAMPLES else {trial: [] for trial in kept}


@contextmanager
def open_folder(path: Path, identity: dict[str, Any]) -> Iterator[Folder]:
    """Hold the folder for this run alone. The system lets go of the lock when the process ends, however it ends."""
    path.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(path / ".lock", timeout=0):
            folder = Folder(path)
            folder.claim(identity)
            for name in (SAMPLES, DROPPED):
                if (path / name).exists():
                    folder.recover(name)
            yield folder
    except Timeout:
        raise InputError(f"another run is writing to {path}; wait for it, or choose another --out") from None
    except OSError as error:  # a full disk, for one
        raise OSError(f"{error}; what has finished is kept in {path}, and the same command resumes") from error


def _differences(old: Any, new: Any, place: str) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _differences(old.get(key), new.get(key), f"{place}.{key}" if place else key)
    elif old != new:
        short = not any(isinstance(value, dict) or len(str(value)) > 60 for value in (old, new))
        yield f"{place} was {old!r} and is now {new!r}" if short else f"{place} differs"

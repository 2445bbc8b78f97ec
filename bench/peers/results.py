"""The figures: one record for each comparison, merged into a JSON file as soon as it is measured."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median

from metalchat_ref.errors import InputError

FORMAT_VERSION = 1


@dataclass
class Result:
    row: str
    model: str
    precision: str
    peer: str  # empty if there is none, or if the whole row went unmeasured
    unit: str  # a rate, ending in "/s", or a cost
    ours: list[float] = field(default_factory=list)  # one figure a round
    theirs: list[float] = field(default_factory=list)
    note: str = ""  # if there are no figures, why not
    machine: str = ""
    date: str = ""
    programs: dict[str, dict[str, str]] = field(default_factory=dict)  # versions and settings of both sides
    part: str = ""  # of a row that has several figures

    @property
    def place(self) -> tuple[str, ...]:
        return self.machine, self.row, self.model, self.precision

    def overlaps(self, other: "Result") -> bool:
        """Whether they are the same comparison of a row. An empty peer or part stands for all."""
        pairs = (self.peer, other.peer), (self.part, other.part)
        return all(one == another or not (one and another) for one, another in pairs)

    @property
    def ratio(self) -> float:
        """How many times better ours is: the median over rounds, each compared within itself."""
        pairs = zip(self.ours, self.theirs, strict=True)
        return median(ours / theirs if self.unit.endswith("/s") else theirs / ours for ours, theirs in pairs)

    @property
    def against_a_program(self) -> bool:
        """Whether it was measured beside another program, and not a ceiling or ourselves."""
        return bool(self.theirs) and any(not name.startswith("ours") for name in self.programs)


def times(ratio: float) -> str:
    """Rounded down, so that a narrow loss never reads as a draw."""
    return f"{int(ratio * 100 + 1e-9) / 100:.2f}x"


def read(path: Path) -> list[Result]:
    if not path.exists():
        return []
    try:
        saved = json.loads(path.read_bytes())
        if saved["format_version"] != FORMAT_VERSION:
            raise ValueError(f"its format_version is {saved['format_version']}")
        return [Result(**record) for record in saved["results"]]
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"{path} is not a file of benchmark results ({error}); move it, or use --out") from None


def merge(path: Path, new: Result) -> None:
    """Replace the same comparison on the same machine. An absent or failing program erases no figures."""
    results = read(path)
    same = [old for old in results if old.place == new.place and old.overlaps(new)]
    if new.note.startswith(("absent", "failed")) and any(old.ours for old in same):
        return
    records = [json.dumps(asdict(result)) for result in [*(old for old in results if old not in same), new]]
    lines = ",\n".join(records)  # a record a line, so that a diff shows which were measured again
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_suffix(".incomplete")
    scratch.write_text(f'{{"format_version": {FORMAT_VERSION}, "results": [\n{lines}\n]}}\n', encoding="utf-8")
    scratch.replace(path)

"""Which rows a task runs on: the files that its dataset keys stand for, paired up, named and thinned out."""

from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from metalchat_ref.errors import InputError, error_context, listed
from metalchat_ref.files import JSON, digest, text_digest
from solvers.planning.schema import DatasetFile
from solvers.planning.spec import digest_of
from solvers.planning.tasks import TaskSpec
from solvers.reading.documents import Documents, Located
from solvers.reading.filters import Filter
from solvers.reading.rows import Row, read_rows
from solvers.reading.section import parse
from solvers.sample import SampleId
from solvers.solving.likelihood import LikelihoodSolver


@dataclass
class Samples:
    by_id: dict[SampleId, Row]  # every row, whatever the limit
    chosen: list[SampleId]
    tables: dict[str, list[Row]] | None  # with `dataset.keys`: the rows of each dataset
    file: Path  # the first dataset's
    name: str  # as results show it
    digests: dict[str, str]


class Source(NamedTuple):
    """Where a dataset's rows are, and which of them it keeps."""

    path: Path
    filters: list[Filter]


class Table(NamedTuple):
    """A `Source`, once it is read."""

    path: Path
    whole: list[Row]
    kept: list[int]  # the positions of those that pass the filters
    digest: str

    @property
    def rows(self) -> list[Row]:
        return [self.whole[position] for position in self.kept]


class Datasets:
    def __init__(
        self, given: list[tuple[str, object]], declared: list[dict], tasks: list[TaskSpec], documents: Documents
    ) -> None:
        """`given` has the (KEY, FILE) of each `--dataset`, where KEY may be ""; `declared` has a run file's own."""
        self.declared = {dataset["key"]: dataset for dataset in declared if isinstance(dataset.get("key"), str)}
        self.read = cache(read_rows)  # tasks often share a file
        self.digest = cache(digest)
        self.given: dict[str, Source] = {}
        bindings = [pair for task in tasks for pair in (task.datasets | task.fewshot).items()]
        known = {name: None for pair in bindings for name in pair if name}
        for key, file in given:
            if not isinstance(file, str | Path):
                raise InputError(f"a dataset is the path of a file, not a {type(file).__name__}: save rows as .jsonl")
            source = Source(Path(file), [])
            if source.path.suffix.lower() in (".yaml", ".yml"):
                document = documents.load(source.path)
                source = _source_in(document, source.path)
                key = key or (document["key"] if document.get("key") in known else "")
            if key and key not in known:
                raise InputError(f"--dataset {key}=...: no dataset has that key; the keys are {listed(known)}")
            if key in self.given or not (key or any(len(task.datasets) == 1 for task in tasks)):
                raise InputError(f"--dataset {file}: say which it is with --dataset KEY=FILE, of {listed(known)}")
            self.given[key] = source

    def samples(self, task: TaskSpec, limit: int | None) -> Samples:
        files = {slot: self._table(task, slot, bound) for slot, bound in task.datasets.items()}
        tables = {slot: file.rows for slot, file in files.items()}
        first = next(iter(files))
        paired = {slot: rows for slot, rows in tables.items() if len(rows) == len(tables[first])}
        by_row = task.definition.solver or any(x.type != "python_all_samples" for x in task.definition.scorers)
        if by_row and len(paired) < len(tables):
            sizes = ", ".join(f"{files[slot].path} has {len(rows)}" for slot, rows in tables.items())
            raise InputError(f"{task.path}: rows pair up by position, so the datasets must be equally long: {sizes}")

        with error_context(files[first].path):
            every_id = _ids(files[first].whole)
        ids = [every_id[position] for position in files[first].kept]
        rows = tables[first]
        if task.paired:
            rows = [Row({slot: table[i] for slot, table in paired.items()}) for i in range(len(ids))]
        order = list(range(len(ids)))
        if task.specification.subsampling == "random":  # a fixed order, so that a larger limit extends a smaller one
            order.sort(key=lambda i: text_digest(str(ids[i])))
        bound = [(key, files[slot].path.name) for slot, key in task.datasets.items()]
        return Samples(
            by_id=dict(zip(ids, rows, strict=True)),
            chosen=[ids[i] for i in sorted(order[: limit or task.specification.num_samples])],
            tables=tables if task.paired else None,
            file=files[first].path,
            name=", ".join(f"{key} ({name})" if key else name for key, name in bound),
            digests={slot: file.digest for slot, file in files.items()} | self._read_examples(task),
        )

    def _read_examples(self, task: TaskSpec) -> dict[str, str]:
        """Give the solver its few-shot examples, if it wants any. Returns the digest of their file."""
        solver = task.definition.solver
        if not (isinstance(solver, LikelihoodSolver) and solver.num_fewshot):
            return {}
        [(slot, bound)] = task.fewshot.items()
        table = self._table(task, slot, bound)
        with error_context(table.path):
            solver.read_examples({position + 1: table.whole[position] for position in table.kept})
        return {slot: table.digest}

    def _table(self, task: TaskSpec, slot: str, bound: JSON) -> Table:
        path, filters = self._source(task, slot, bound)
        rows = self.read(path, task.columns)
        if not filters:
            return Table(path, rows, list(range(len(rows))), self.digest(path))
        kept = []
        for position, row in enumerate(rows):
            with error_context(f"{path}, row {position + 1}"):
                if all(each.passes(row) for each in filters):
                    kept.append(position)
        if not kept:
            raise InputError(f"{path}: none of its {len(rows)} rows passes the dataset's filters")
        return Table(path, rows, kept, digest_of([self.digest(path), kept]))

    def _source(self, task: TaskSpec, slot: str, bound: JSON) -> Source:
        needs_no_key = list(task.datasets) == [slot]
        for key in (bound, slot, "" if needs_no_key else None):
            if key in self.given:
                return self.given[key]
        if bound in self.declared:
            return _source_in(self.declared[bound], self.declared[bound]["key"].path)
        flag = "--dataset FILE" if needs_no_key else f"--dataset {slot}=FILE"
        raise InputError(f"{task.path}: no file holds the dataset {bound or slot!r}; give one with {flag}")


def _source_in(document: JSON, path: Path) -> Source:
    with error_context(path):
        dataset = parse(DatasetFile, document)
        name = dataset.source.file_path if dataset.source else dataset.file_path
        if not isinstance(name, Located):
            raise InputError("a dataset needs source.file_path")
    return Source(name.path.parent / name, dataset.source.filters if dataset.source else [])


def _ids(rows: list[Row]) -> list[SampleId]:
    """The `sample_id` column, or else each row's position from 0. Ids are given before any row is left out."""
    ids = [row.get("sample_id") for row in rows]
    if all(id is None for id in ids):
        return list(range(len(rows)))
    for position, id in enumerate(ids, 1):
        if id == "" or isinstance(id, bool) or not isinstance(id, str | int):
            raise InputError(f"row {position}: a sample_id must be some text or a whole number, not {id!r}")
    if repeated := [id for id, n in Counter(map(str, ids)).items() if n > 1]:
        raise InputError(f"the sample_id {listed(repeated[:5])} is repeated")
    return ids

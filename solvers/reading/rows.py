"""Rows from CSV, TSV and JSONL files. A CSV cell is the text that was typed; JSONL keeps its types."""

import csv
import io
import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from metalchat_ref.errors import InputError, listed, notice
from metalchat_ref.files import read_text

MAX_FILE_BYTES = 1 << 30
MAX_ROW_CHARACTERS = 1 << 24
MAX_TITLE_LINES = 5
Record = tuple[int, list[str]]  # a line number, and the cells that end on that line


class Row(dict):
    """A dict that finds the column `Sample ID` under `sample_id` too, and says which columns it has."""

    def __missing__(self, name: Any) -> Any:
        matches = [column for column in self if _folded(column) == _folded(name)]
        if len(matches) != 1:
            raise KeyError(f"no column {name!r}; the columns are {listed(self)}")
        return self[matches[0]]

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"no column {name!r}; the columns are {listed(self)}")
        return self[name]

    def get(self, name: Any, default: Any = None) -> Any:
        try:
            return self[name]
        except KeyError:
            return default


def _folded(name: Any) -> str:
    return str(name).lower().replace(" ", "_")


def read_rows(path: Path) -> list[Row]:
    readers = {".csv": _table, ".tsv": _table, ".jsonl": _json_lines, ".ndjson": _json_lines}
    if path.suffix.lower() not in readers:
        raise InputError(f"{path}: rows must be in a .csv, .tsv or .jsonl file")
    rows = list(readers[path.suffix.lower()](read_text(path, MAX_FILE_BYTES), path))
    if not rows:
        raise InputError(f"{path}: the dataset has no rows")
    return rows


def _json_lines(text: str, path: Path) -> Iterator[Row]:
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if not line.strip():
            continue
        if len(line) > MAX_ROW_CHARACTERS:
            raise InputError(f"{path}:{number}: a row may hold at most {MAX_ROW_CHARACTERS:,} characters")
        try:
            row = json.loads(line)
            json.dumps(row, ensure_ascii=False).encode()
        except UnicodeEncodeError:
            raise InputError(f"{path}:{number}: an escape spells half a character (a lone surrogate)") from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}:{number}: each line must be one JSON object ({error})") from None
        if not isinstance(row, dict):
            raise InputError(f"{path}:{number}: each line must be one JSON object, not a {type(row).__name__}")
        yield Row(row)


def _table(text: str, path: Path) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    separators = "\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|"
    separator = max(separators, key=lambda each: _fit(text, each, path))
    titles = _head(text, separator, path)[0]
    line, header = next(islice(_records(text, separator, path), titles, None))
    if titles and not text.startswith("sep="):
        notice(f"{path}: the header is taken to be line {line}, and what is above it to be a title")

    names = [name.strip() for name in header]
    if len(set(names) - {""}) < len(names) - names.count(""):
        raise InputError(f"{path}:{line}: a column's name is repeated in {listed(names)}")
    spaced = len(header) > 1 and all(name.startswith(" ") for name in header[1:])  # typed as "a, b"
    for line, cells in islice(_records(text, separator, path, spaced), titles + 1, None):
        if [cell.strip() for cell in cells] == names:
            raise InputError(f"{path}:{line}: the header is repeated here")
        if len(cells) < _width(names) or _width(cells) > _width(names):
            problem = f"{len(cells)} cells under the {_width(names)} columns {listed(filter(None, names))}"
            raise InputError(f"{path}:{line}: {problem}; a cell that holds {separator!r} needs quotes")
        yield Row((name, cell) for name, cell in zip(names, cells, strict=False) if name)


def _records(text: str, separator: str, path: Path, spaced: bool = False) -> Iterator[Record]:
    """The records that are not empty."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=spaced, strict=True)
    try:
        yield from ((reader.line_num, cells) for cells in reader if _width(cells))
    except csv.Error as error:
        raise InputError(f"{path}:{reader.line_num}: {error}; is a quote left open, or not doubled?") from None


def _width(cells: list[str]) -> int:
    """The number of cells, but for the empty ones that spreadsheets leave at the end."""
    return next((len(cells) - i for i, cell in enumerate(reversed(cells)) if cell.strip()), 0)


def _head(text: str, separator: str, path: Path) -> tuple[int, list[list[str]]]:
    """The number of title lines, and the first records below them. A title is a line with a single cell."""
    records = [cells for _, cells in islice(_records(text, separator, path, spaced=True), 50)]
    if not records:
        raise InputError(f"{path}: the dataset has no rows")
    titles = next((i for i, cells in enumerate(records[: MAX_TITLE_LINES + 1]) if _width(cells) > 1), 0)
    return titles, records[titles:]


def _fit(text: str, separator: str, path: Path) -> tuple[bool, int, int]:
    """How well a separator explains a file: rows as wide as the header, then few titles, then many columns."""
    try:
        titles, (header, *rows) = _head(text, separator, path)
    except InputError:
        return separator in text.partition("\n")[0], -MAX_TITLE_LINES, 0  # if it wins, the error is the user's
    regular = bool(rows) and all(_width(cells) <= _width(header) <= len(cells) for cells in rows)
    return regular and _width(header) > 1, -titles, _width(header)

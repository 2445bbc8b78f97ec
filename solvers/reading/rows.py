"""Rows from CSV, TSV and JSONL files. A CSV cell is the text that was typed; JSONL keeps its types."""

import json
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from metalchat_ref.errors import InputError, listed
from metalchat_ref.files import read_text
from solvers.reading.tables import MAX_ROW_CHARACTERS, Table, folded, lines

MAX_FILE_BYTES = 1 << 30


class Row(dict):
    """A dict that finds the column `Sample ID` under `sample_id` too, and says which columns it has."""

    def __missing__(self, name: Any) -> Any:
        matches = [column for column in self if folded(column) == folded(name)]
        if len(matches) != 1:
            raise KeyError(f"no column {name!r}; the columns are {listed(self)}")
        return self[matches[0]]

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError as error:
            raise AttributeError(*error.args) from None

    def get(self, name: Any, default: Any = None) -> Any:
        try:
            return self[name]
        except KeyError:
            return default


def read_rows(path: Path, expected: Collection[str] = ()) -> list[Row]:
    """`expected` are columns that the task seems to read, which tell a table's header from a title."""
    kind = path.suffix.lower()
    if kind not in (".csv", ".tsv", ".jsonl", ".ndjson"):
        raise InputError(f"{path}: rows must be in a .csv, .tsv or .jsonl file")
    text = read_text(path, MAX_FILE_BYTES)
    rows = list(map(Row, Table(text, path, expected).rows() if kind in (".csv", ".tsv") else _json_lines(text, path)))
    if not rows:
        raise InputError(f"{path}: the dataset has no rows")
    return rows


def _json_lines(text: str, path: Path) -> Iterator[dict]:
    for number, line in enumerate(lines(text.encode()), 1):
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
        yield row

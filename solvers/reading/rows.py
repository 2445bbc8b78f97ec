"""Rows from CSV, TSV, JSON and Parquet files. Each value prints as it was typed. Read `cells.py` next.

A CSV cell is text, and the others keep their types.
"""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Self

from metalchat_ref.errors import InputError, listed
from metalchat_ref.files import JSON, read_text
from solvers.reading.parquet import read_parquet
from solvers.reading.tables import MAX_ROW_CHARACTERS, folded, lines, read_table

MAX_FILE_BYTES = 1 << 30
ONE_A_LINE = re.compile(r"\s*\{[^\r\n]*\}[ \t]*[\r\n]\s*\{")


class FalseCell(str):
    """The cell `false`: text like any other, but false in a condition."""

    def __bool__(self) -> bool:
        return False


class TypedFloat(float):
    """A number that prints as its file spells it: 2.50, not 2.5."""

    text: str

    def __repr__(self) -> str:
        return self.text


class Keys(dict[str, "Keys"]):
    """The keys that any row of a file has, each with the keys below it. They tell an optional key from a mistake."""

    def add(self, value: JSON) -> None:
        if isinstance(value, list):
            for item in value:
                self.add(item)
        elif isinstance(value, dict):
            for key, item in value.items():
                self.setdefault(folded(key), Keys()).add(item)

    def below(self, key: object) -> "Keys":
        return self.get(folded(key), Keys())

    def __deepcopy__(self, memo: object) -> Self:
        return self  # all the rows of a file share it


class Fields(dict[str, JSON]):
    """A row, or an object in one, that knows which keys its like in other rows have."""

    keys_in_file = Keys()

    @classmethod
    def of(cls, values: dict[str, JSON], keys: Keys) -> Self:
        fields = cls(values)
        fields.keys_in_file = keys
        return fields


class Row(Fields):
    """A dict that finds the column `Sample ID` under `sample_id` too, and says which columns it has."""

    def __missing__(self, name: str) -> JSON:
        matches = [column for column in self if folded(column) == folded(name)]
        if len(matches) != 1:
            raise KeyError(f"no column {name!r}; the columns are {listed(self)}")
        return self[matches[0]]

    def __getattr__(self, name: str) -> JSON:
        if name.startswith("__") and name not in self:  # Python's own questions, which each copy asks
            raise AttributeError(name)
        try:
            return self[name]
        except KeyError as error:
            raise AttributeError(*error.args) from None

    def get(self, name: str, default: JSON = None) -> JSON:
        try:
            return self[name]
        except KeyError:
            return default


def read_rows(path: Path, expected: Collection[str] = ()) -> list[Row]:
    """`expected` are columns that the task seems to read, which tell a table's header from a title."""
    match path.suffix.lower():
        case ".csv" | ".tsv":
            table = read_table(read_text(path, MAX_FILE_BYTES), path, expected)
            rows = [Row({name: _cell(cell) for name, cell in row.items()}) for row in table]
        case ".jsonl" | ".ndjson":
            rows = _rows(_json_lines(read_text(path, MAX_FILE_BYTES), path))
        case ".json":
            rows = _rows(_json_array(read_text(path, MAX_FILE_BYTES), path))
        case ".parquet":
            rows = _rows(read_parquet(path, MAX_FILE_BYTES))
        case _:
            raise InputError(f"{path}: rows must be in a .json or .parquet file, or a .csv, .tsv or .jsonl file")
    if not rows:
        raise InputError(f"{path}: the dataset has no rows")
    return rows


def _cell(text: str) -> str:
    return FalseCell(text) if text.strip().lower() == "false" else text


def _float(text: str) -> float:
    if repr(float(text)) == text:
        return float(text)
    number = TypedFloat(text)
    number.text = text
    return number


DECODER = json.JSONDecoder(parse_float=_float)


def _rows(values: Iterable[tuple[str, JSON]]) -> list[Row]:
    """From each row's place in its file, and its value."""
    keys = Keys()
    rows = []
    for place, value in values:
        if not isinstance(value, dict):
            raise InputError(f"{place}: each row must be one JSON object, not a {type(value).__name__}")
        try:
            keys.add(value)
        except RecursionError:
            raise InputError(f"{place}: the row is nested too deeply") from None
        rows.append(Row.of(value, keys))
    return rows


def _decode(text: str, place: str, expected: str) -> JSON:
    try:
        value = DECODER.decode(text)
        if "\\u" in text:
            json.dumps(value, ensure_ascii=False).encode()
        return value
    except UnicodeEncodeError:
        raise InputError(f"{place}: an escape spells half a character (a lone surrogate)") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{place}: {expected} ({error})") from None


def _json_lines(text: str, path: Path) -> Iterator[tuple[str, JSON]]:
    for number, line in enumerate(lines(text.encode()), 1):
        place = f"{path}:{number}"
        if len(line) > MAX_ROW_CHARACTERS:
            raise InputError(f"{place}: a row may hold at most {MAX_ROW_CHARACTERS:,} characters")
        if line.strip():
            yield place, _decode(line, place, "each line must be one JSON object")


def _json_array(text: str, path: Path) -> Iterator[tuple[str, JSON]]:
    """An array of rows, or an object that holds one such array beside its notes."""
    if ONE_A_LINE.match(text):  # as Hugging Face's `to_json` writes them
        return _json_lines(text, path)
    document = _decode(text, str(path), "this is not valid JSON")
    if isinstance(document, dict):
        arrays = [key for key, x in document.items() if isinstance(x, list) and any(isinstance(y, dict) for y in x)]
        if len(arrays) != 1:
            raise InputError(f"{path}: exactly one key must hold an array of rows; found {listed(arrays)}")
        document = document[arrays[0]]
    if not isinstance(document, list):
        raise InputError(f"{path}: expected an array of rows, not a {type(document).__name__}")
    return ((f"{path}, row {number}", row) for number, row in enumerate(document, 1))

"""CSV and TSV as people save them. Read `rows.py` next.

A file does not say what its separator is, nor whether a title comes first. So each separator gives one `Reading`, and
so does none. We keep those whose header has most of the task's columns, and then those under which every row fits.
One survivor is the table; several are refused.
"""

import csv
import io
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from metalchat_ref.errors import InputError, listed, warn

MAX_ROW_CHARACTERS = 1 << 24
MAX_TITLE_LINES = 5
NO_SEPARATOR = "\x00"  # that of a file with one column
TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?", re.IGNORECASE)
QUANTITY = re.compile(r"[-+−$€£]?[.,]?\d[-+\d.,eE%\s]*")
UNIT = re.compile(r"(?!n/?a$|nan$|null$|none$|unknown$|missing$|\?)[^\d]{1,12}\d?", re.IGNORECASE)
ASIDE = re.compile(r"[-–—]?|units?:?|\(.*\)|\[.*\]", re.IGNORECASE)  # what a row of units may hold in any column


def folded(name: object) -> str:
    """What the spellings of one column's name have in common."""
    return str(name).lower().replace(" ", "_")


def lines(data: bytes) -> Iterator[str]:
    """With their ends. StringIO would hold four bytes a character, and `splitlines` cuts at U+2028 too."""
    return io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")


class Record(NamedTuple):
    first_line: int
    last_line: int
    cells: list[str]

    @property
    def width(self) -> int:
        """The number of cells, but for the empty ones that spreadsheets leave at the end."""
        width = len(self.cells)
        while width and not self.cells[width - 1].strip():
            width -= 1
        return width


@dataclass
class Reading:
    path: Path
    data: bytes
    separator: str
    expected: set[str]  # the columns that the task seems to read

    def __post_init__(self) -> None:
        """Find the header: the first line with several cells, unless only another has the task's columns."""
        top: list[Record] = []
        try:
            for record in islice(self.records(spaced=True), MAX_TITLE_LINES + 1):
                top.append(record)
        except InputError:  # `rows` will say so, if this reading is the one
            top = top or [Record(1, 1, next(lines(self.data)).strip().split(self.separator))]
        if not top:
            raise InputError(f"{self.path}: the dataset has no rows")
        self.header = next((record for record in top if record.width > 1), top[0])
        if not self.matches(self.header):
            self.header = max([self.header, *top], key=self.matches)
        self.titles = top.index(self.header)
        self.names = [cell.strip() for cell in self.header.cells]

    def matches(self, record: Record) -> int:
        return len(self.expected & {folded(cell.strip()) for cell in record.cells})

    def records(self, spaced: bool = False) -> Iterator[Record]:
        reader = csv.reader(lines(self.data), delimiter=self.separator, skipinitialspace=spaced, strict=True)
        first_line = 1
        try:
            for cells in reader:
                record = Record(first_line, reader.line_num, cells)
                if record.width:
                    yield record
                first_line = reader.line_num + 1
        except csv.Error:
            raise InputError(f"{self.path}:{first_line}: a quote is left open, or is not doubled") from None

    def rows(self) -> list[dict[str, str]]:
        named = list(filter(None, self.names))
        if len(set(named)) < len(named):
            raise InputError(f"{self.path}:{self.header.first_line}: a column's name is repeated in {listed(named)}")
        header = next(islice(self.records(), self.titles, None))
        spaced = len(header.cells) > 1 and all(cell.startswith(" ") for cell in header.cells[1:])  # typed as "a, b"
        records = list(islice(self.records(spaced), self.titles + 1, None))
        self._check(records)
        return [{name: cell for name, cell in zip(self.names, x.cells, strict=False) if name} for x in records]

    def _check(self, records: list[Record]) -> None:
        columns = self.header.width
        # Some programs end every row with a separator. If only some rows do, a cell was split in two.
        padded = len({len(record.cells) for record in records}) == 1
        for record in records:
            cells = record.cells
            surplus = len(cells) > len(self.names) and (not padded or any(cell.startswith(" ") for cell in cells))
            if surplus or not record.width <= columns <= len(cells):
                culprit = repr(self.separator) if len(cells) > columns else "a line break"
                problem = f"{len(cells)} cells under the {columns} columns {listed(filter(None, self.names))}"
                raise self._error(record, f"{problem}; a cell that holds {culprit} needs quotes")
            if columns > 1 and [cell.strip() for cell in cells] == self.names:
                raise self._error(record, "the header is repeated here")
            if record.last_line > record.first_line and columns > 1 and self._swallows_rows(record):
                problem = f"a quote here joins the lines up to {record.last_line}, though each looks like a row"
                raise self._error(record, f"{problem}; put the cell in quotes and double its own, or use .jsonl")
        if columns > 1 and len(records) > 1 and _is_total(records[-1]):
            raise self._error(records[-1], "this looks like a row of totals; delete it or, if it is a row, move it up")
        if columns > 1 and len(records) > 1 and _is_units(records[0], records[1:]):
            raise self._error(records[0], "this looks like a row of units; delete it or, if it is a row, move it down")

    def _swallows_rows(self, record: Record) -> bool:
        """Whether each of its lines has a whole row's separators. One before a space is only punctuation."""
        separator = re.compile(re.escape(self.separator) + r"(?=\S)")
        parts = self.separator.join(record.cells).splitlines()
        return all(len(separator.findall(part)) == self.header.width - 1 for part in parts)

    def _error(self, record: Record, problem: str) -> InputError:
        return InputError(f"{self.path}:{record.first_line}: {problem}")

    def __str__(self) -> str:
        return f"the columns {listed(filter(None, self.names))} from line {self.header.first_line}"


def _is_total(record: Record) -> bool:
    label, *others = [cell.strip() for cell in record.cells if cell.strip()]
    return bool(TOTAL.fullmatch(label)) and not any(re.search(r"[^\W\d]{4}", cell) for cell in others)


def _is_units(record: Record, below: list[Record]) -> bool:
    """It has a unit above a column of numbers, and nothing that looks like data."""
    has_unit = False
    for column, cell in enumerate(cell.strip() for cell in record.cells[: record.width]):
        if not (ASIDE.fullmatch(cell) or UNIT.fullmatch(cell)):
            return False
        others = [text for other in below if (text := other.cells[column].strip())]
        if cell and others and all(map(QUANTITY.fullmatch, others)):
            has_unit = True
        elif not ASIDE.fullmatch(cell):
            return False
    return has_unit


def _readings(text: str, path: Path, expected: Collection[str]) -> list[Reading]:
    """The likely ones, with the file's own separator first."""
    separators = "\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|"
    if hint := re.match(r"sep=([,;\t|])(?=[\r\n])", text):  # Excel's
        separators = hint[1]
        text = text[hint.end() :]
    data = text.encode()
    single, *split = [Reading(path, data, each, set(map(folded, expected))) for each in NO_SEPARATOR + separators]
    grids = [reading for reading in split if len(reading.names) > 1]

    best = max(reading.matches(reading.header) for reading in [single, *grids])
    if best:
        return [grid for grid in grids if grid.matches(grid.header) == best] or [single]
    if any(grid.titles == 0 for grid in grids):
        return grids
    # Below a line of its own, "Be brief; why?" is a row of a one-column file, and no header.
    return [single] + [x for x in grids if x.separator == separators[0] or not x.names[-1].endswith((".", "?", "!"))]


def read_table(text: str, path: Path, expected: Collection[str]) -> list[dict[str, str]]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    survivors: list[tuple[Reading, list[dict[str, str]]]] = []
    errors = []
    for reading in sorted(_readings(text, path, expected), key=lambda reading: reading.titles):
        try:
            rows = reading.rows()
        except InputError as error:
            errors.append(error)
            continue
        # What is the header of one table is no title above another.
        is_below_a_header = any(len(other.names) > 1 and other.titles < reading.titles for other, _ in survivors)
        if (rows or not reading.titles) and not is_below_a_header:
            survivors.append((reading, rows))
    if not survivors:
        raise errors[0] if errors else InputError(f"{path}: the dataset has no rows")
    if len(survivors) > 1:
        choices = ", or as ".join(str(reading) for reading, _ in survivors)
        raise InputError(f"{path}: it can be read as {choices}; delete any title, and quote cells that hold separators")
    reading, rows = survivors[0]
    if reading.titles:
        warn(f"{path}: the header is taken to be line {reading.header.first_line}, and what is above it to be a title")
    return rows

"""A table is known by its columns. Its cells are read as text, and every problem is kept for one message."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice

from mock_mcp.errors import BadInput
from sim.golden.tables.limits import Allowance
from sim.text.display import counted, shown

HEADER_WITHIN = 50
"""Rows of title and remarks that may stand above the header."""
MOST_PROBLEMS = 1000
AS_TEXT = "format the cell as Text, and type it again"

_FLAGS = dict.fromkeys(["true", "t", "1", "1.0", "y", "yes", "예", "참"], True)
_FLAGS |= dict.fromkeys(["false", "f", "0", "0.0", "n", "no", "아니오", "아니요", "거짓"], False)
_SAYS_EMPTY = re.compile(
    r"[*_]*[(（](비움|비워 ?둠|비어 ?있음|빈 ?칸|공란|(해당 ?)?없음|empty|blank|n/a)"
    r"(\s*[-—–:,][^()]*)?[)）][*_]*",
    re.I,
)
_ASIDE = re.compile(r"[(（\[:—–\n]| - ")
_WHOLE = re.compile(r"([0-9]{1,15}|[1-9][0-9]{0,2}(?:[, '][0-9]{3}){1,4})(?:\.00?)?")


class Unreadable(str):
    """Stands for a cell whose value is lost, and says why. It is a problem only if its column is read."""


class Dated(str):
    """A date in ISO form, which is not how it was typed."""


@dataclass(frozen=True)
class Grid:
    """Rows of cells, before any header is found."""

    origin: str
    """The file, or the database and table, without credentials."""
    rows: Iterator[Sequence[str]]
    sheet: str = ""
    headed: bool = False
    """Its first row is its header, and has no number. If that is not known, no other row is fetched."""
    delimited: bool = False

    @property
    def place(self) -> str:
        return f'{self.origin}, sheet "{self.sheet}"' if self.sheet else self.origin


@dataclass(frozen=True, eq=False)
class Layout:
    name: str
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    aliases: dict[str, str] = field(default_factory=dict)
    least: int = 2
    """With fewer of its required columns, a sheet is about something else."""
    annotated: bool = False
    """A heading may explain itself, as `0점 (Fail)` does."""
    title: str = ""
    """A pattern. A sheet with this in its name must be readable."""

    @cached_property
    def names(self) -> dict[str, str]:
        known = {name: name for name in (*self.required, *self.optional)} | self.aliases
        return {folded(spelling): name for spelling, name in known.items()}

    def column(self, heading: str) -> str | None:
        parts = _ASIDE.split(heading[:200])[:2] if self.annotated else ()
        return next(filter(None, (self.names.get(folded(part)) for part in (heading, *parts))), None)


class Problems:
    def __init__(self) -> None:
        self.found: dict[tuple[str, int, str], str] = {}
        """The first problem of each cell; what follows from it would only confuse."""

    def raise_any(self) -> None:
        if not self.found:
            return
        lines = [
            f"{place}, row {row}{f', column {column}' if column else ''}: {message}"
            for (place, row, column), message in sorted(self.found.items())[:MOST_PROBLEMS]
        ]
        if len(self.found) > MOST_PROBLEMS:
            lines.append(f"and {len(self.found) - MOST_PROBLEMS:,} more")
        raise BadInput(
            "\n".join(lines if len(lines) == 1 else [f"{counted(len(self.found), 'problem')}:", *lines])
        )


@dataclass(eq=False)
class Table:
    layout: Layout
    origin: str
    place: str
    header: Sequence[str]
    columns: dict[str, int]
    problems: Problems
    rows: list["Row"] = field(default_factory=list)

    def has(self, column: str) -> bool:
        return column in self.columns

    @property
    def unread(self) -> list[str]:
        read = set(self.columns.values())
        return [name.strip() for at, name in enumerate(self.header) if name.strip() and at not in read]


@dataclass(slots=True, eq=False)
class Row:
    table: Table
    number: int
    """As a spreadsheet shows it."""
    cells: Sequence[str]

    def problem(self, column: str, message: str) -> None:
        self.table.problems.found.setdefault((self.table.place, self.number, column), message)

    def cell(self, column: str) -> str:
        at = self.table.columns.get(column)
        return self.cells[at] if at is not None and at < len(self.cells) else ""

    def text(self, column: str, *, needed: bool = False) -> str:
        """A cell that only says that it is empty is empty."""
        if _SAYS_EMPTY.fullmatch(text := self.written(column)):
            text = ""
        if needed and not text:
            self.problem(column, "it is empty; fill it in")
        return text

    def given(self, column: str) -> str:
        """For a cell that may be left out. People fill one that has nothing to say with a dash."""
        return "" if (text := self.text(column)) == "-" else text

    def listing(self, column: str) -> str:
        """For a cell of several values, whose bars are escaped if it came from a Markdown table."""
        return self.given(column).replace("\\|", "|")

    def written(self, column: str) -> str:
        if isinstance(cell := self.cell(column), Unreadable):
            self.problem(column, cell)
            return ""
        if not (text := cell.strip()):
            return ""
        text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\u00a0", " ")
        return unicodedata.normalize("NFC", text)

    def word(self, column: str, *, needed: bool = False) -> str:
        """For a cell that holds a code word or a number: in lower case, and in ordinary width."""
        return unicodedata.normalize("NFKC", self.text(column, needed=needed)).casefold()

    def items(self, column: str) -> list[str]:
        return [item for part in self.listing(column).split("|") if (item := part.strip())]

    def flag(self, column: str) -> bool | None:
        text = self.word(column)
        if text and text not in _FLAGS:
            self.problem(column, f"{shown(text, 40)} is neither true nor false; write TRUE or FALSE")
        return _FLAGS.get(text)

    def whole(self, column: str, *, needed: bool = False) -> int | None:
        text = self.word(column, needed=needed)
        if text.isdecimal() and len(text) < 16:
            return int(text)
        if number := _WHOLE.fullmatch(text):
            return int(re.sub(r"\D", "", number[1]))
        if text:
            self.problem(column, f"{shown(text, 40)} is not plainly a whole number; write digits, as in 4200")
        return None


def folded(name: str) -> str:
    """The same for `Case ID`, `case_id` and `caseId`."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name[:100]).casefold()))


def find_header(rows: Iterable[Sequence[str]], layouts: Sequence[Layout]) -> tuple[int, int, Layout] | None:
    """The number of known columns, the position and the layout of the row that looks most like a header."""
    found = []
    for at, row in enumerate(islice(rows, HEADER_WITHIN)):
        for layout in layouts:
            present = {name for cell in row if cell and (name := layout.column(cell))}
            # Bare numbers could be any sheet's data, so they count only in a whole header.
            worded = {layout.column(cell) for cell in row if cell and not cell.strip().isdecimal()}
            if present >= set(layout.required) or len(worded.intersection(layout.required)) >= layout.least:
                found.append((len(present) - len(set(layout.required) - present), at, layout))
    return max(found, key=lambda header: header[0], default=None)


def table_of(grid: Grid, layouts: Sequence[Layout], problems: Problems, allowance: Allowance) -> Table | None:
    rows = allowance.counting(grid.place, grid.rows)
    top, first = list(islice(rows, 1 if grid.headed else HEADER_WITHIN)), int(not grid.headed)
    if not (best := find_header(top, layouts)):
        return None
    _, at, layout = best
    table = Table(layout, grid.origin, grid.place, top[at], {}, problems)
    if not _read_header(Row(table, first + at, top[at])):
        return table
    width = len(table.header)
    for number, cells in enumerate(chain(top[at + 1 :], rows), first + at + 1):
        if any(map(str.strip, cells)):
            table.rows.append(row := Row(table, number, cells))
            if grid.delimited and any(map(str.strip, cells[width:])):
                row.problem(
                    "", f"{len(cells)} cells under {width} headings; quote a cell that holds the separator"
                )
    return table


def _read_header(header: Row) -> bool:
    table, names = header.table, header.table.layout.names
    for at, cell in enumerate(header.cells):
        if (name := table.layout.column(cell)) and table.columns.setdefault(name, at) != at:
            header.problem(name, "there are two columns of this name; remove or rename one")
    absent = [spelling for spelling, name in names.items() if name not in table.columns]
    for cell in table.unread:
        # Passing over a misspelt column would drop its expectations, and let wrong answers pass.
        for near in difflib.get_close_matches(folded(cell), absent, n=1, cutoff=0.85):
            header.problem(names[near], f"is {shown(cell)} meant to be this column? Rename it, either way")
    missing = [name for name in table.layout.required if name not in table.columns]
    for name in missing:
        header.problem(name, f"a table of {table.layout.name} needs this column; add it")
    return not missing

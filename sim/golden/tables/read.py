"""Finds the tables in a file or a database."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from mock_mcp.errors import BadInput, unknown
from sim.golden.tables.limits import MAX_BYTES, MAX_CSV_CELL, Allowance, too_large
from sim.golden.tables.table import Grid, Layout, Problems, Table, find_header, table_of
from sim.text.display import clipped

_ENCODINGS = ["utf_8", "cp949", "utf_16"]
_REMEDY = "save it as CSV UTF-8 or as .xlsx with no password, or name a SQLite file as sqlite:///PATH"


def read_all(
    sources: Sequence[str | Path], layouts: Sequence[Layout], problems: Problems, names: Sequence[str] = ()
) -> tuple[list[Table], list[str]]:
    """The tables of several sources, and notes for the user on the sheets and columns that were not read."""
    tables, notes = [], []
    for source in dict.fromkeys(sources):
        known, others = read_tables(source, layouts, problems, names)
        tables += known
        if others:
            notes.append(f"Not read, as its columns are not known: {clipped('; '.join(others), 300)}")
    notes += [
        f"Columns not read in {t.place}: {clipped(', '.join(t.unread), 200)}" for t in tables if t.unread
    ]
    return tables, notes


def read_tables(
    source: str | Path, layouts: Sequence[Layout], problems: Problems, names: Sequence[str] = ()
) -> tuple[list[Table], list[str]]:
    """The tables of these layouts, and the places that hold none. `names` picks sheets or SQL tables."""
    tables, others, allowance = [], [], Allowance()
    for grid in _grids(str(source), layouts, names):
        if table := table_of(grid, layouts, problems, allowance):
            tables.append(table)
            continue
        others.append(grid.place)
        for layout in (each for each in layouts if each.title and re.search(each.title, grid.sheet, re.I)):
            raise BadInput(
                f"{grid.place}: by its name it holds {layout.name}, but no header was found; give it the "
                f"columns {', '.join(layout.required)}, or pick the other sheets with --table"
            )
    if not tables or (names and others):
        wanted = "".join(f"\n  {layout.name}: {', '.join(layout.required)}" for layout in layouts)
        raise BadInput(f"{'; '.join(others[:5])}: no header was found; it needs these columns:{wanted}")
    return tables, others


def _grids(source: str, layouts: Sequence[Layout], names: Sequence[str]) -> Iterator[Grid]:
    if "://" in source:
        from sim.golden.tables.sql import sql_grids

        yield from sql_grids(source, names)
        return
    content = _content(source)
    if not content.startswith(b"PK\x03\x04"):
        yield _csv_grid(source, content, layouts)
        return
    from sim.golden.tables.workbook import sheet_grids

    sheets = {grid.sheet: grid for grid in sheet_grids(source, content)}
    for name in names or sheets:
        if name not in sheets:
            raise BadInput(f"{source}: {unknown('sheet', name, sheets)}")
        yield sheets[name]


def _content(source: str) -> bytes:
    try:
        with Path(source).open("rb") as file:
            if Path(source).stat().st_size <= MAX_BYTES:
                content = file.read(MAX_BYTES + 1)  # a pipe has no size
                if len(content) <= MAX_BYTES:
                    return content
    except OSError as error:
        remedy = "name a .csv or .xlsx file, or a database's URL"
        raise BadInput(f"{source}: {error.strerror}; {remedy}") from None
    raise too_large(source, MAX_BYTES, "bytes")


def _csv_grid(source: str, content: bytes, layouts: Sequence[Layout]) -> Grid:
    from charset_normalizer import from_bytes

    decoded = from_bytes(content, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False).best()
    if decoded is None:
        raise BadInput(f"{source}: neither an .xlsx workbook nor text in UTF-8, CP949 or UTF-16; {_REMEDY}")
    if (nul := (text := str(decoded)).find("\0")) >= 0:
        line = text.count("\n", 0, nul) + 1
        raise BadInput(f"{source}:{line}: a NUL character, so this is no plain text; {_REMEDY}")
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CSV_CELL))

    def known_columns(separator: str) -> int:
        rows = csv.reader(io.StringIO(text[:100_000], newline=""), delimiter=separator, skipinitialspace=True)
        return header[0] if (header := find_header(rows, layouts)) else -100

    return Grid(source, _csv_rows(source, text, max(",;\t", key=known_columns)), delimited=True)


def _csv_rows(source: str, text: str, separator: str) -> Iterator[list[str]]:
    # Strict, because a quote that is never closed would swallow the rows below it.
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True)
    read = 0
    try:
        for read, row in enumerate(rows, 1):  # noqa: B007
            yield row
    except csv.Error as error:
        remedy = 'close each quoted cell right before its separator, and write a quote within one as ""'
        raise BadInput(f"{source}, row {read + 1}: {error}; {remedy}") from None

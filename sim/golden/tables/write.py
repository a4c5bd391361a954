"""Writes new workbooks and CSV files. Text stays text, even if it starts with `=`."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.utils import get_column_letter
from rich.cells import cell_len

from mock_mcp.errors import BadInput
from mock_mcp.files import create
from sim.text.display import visible

Value = str | float | None
Sheet = tuple[Sequence[str], Iterable[Sequence[Value]]]
"""A header, and the rows below it."""
CELL_LIMIT = 32_767
"""Excel calls a workbook with a longer cell damaged."""
NUMBERS = ("turn_index", "_tokens", "_rubric_score")
"""How the names of columns that are not text end."""
_LIKE_AN_ESCAPE = re.compile("_(?=x[0-9A-Fa-f]{4}_)")
_FILLS = {"pass": "C6EFCE", "fail": "FFC7CE", "error": "FFEB9C", "not judged": "FFEB9C"}


def check_new(path: Path, suffixes: Sequence[str] = (".xlsx",)) -> None:
    if path.suffix.lower() not in suffixes:
        raise BadInput(f"{path}: name a file that ends in {' or '.join(suffixes)}")
    if path.exists():
        raise BadInput(f"{path}: it exists, and a table is never overwritten; name a new file")
    if not path.parent.is_dir():
        raise BadInput(f"{path}: there is no folder {path.parent}")


def write_workbook(path: Path, sheets: Mapping[str, Sheet]) -> None:
    check_new(path)
    book = Workbook(write_only=True)
    for name, (header, rows) in sheets.items():
        _sheet(book, name, header, rows)
    book.save(content := io.BytesIO())
    _save(path, content.getvalue())


def write_csv(path: Path, rows: Iterable[Sequence[str]]) -> None:
    """CSV cannot mark a cell as text, so one that a spreadsheet would compute gets an apostrophe."""
    check_new(path, [".csv"])
    csv.writer(text := io.StringIO()).writerows(
        [f"'{cell}" if cell.lstrip().startswith(tuple("=+-@")) else cell for cell in map(visible, row)]
        for row in rows
    )
    _save(path, text.getvalue().encode("utf-8-sig"))


def _sheet(book: Workbook, name: str, header: Sequence[str], rows: Iterable[Sequence[Value]]) -> None:
    sheet, rest = book.create_sheet(name), iter(rows)
    top, widths = list(islice(rest, 100)), []
    for at, heading in enumerate(header):
        longest = max((cell_len(str(row[at] or "")[:100]) for row in top if at < len(row)), default=0)
        column = sheet.column_dimensions[get_column_letter(at + 1)]
        widths.append(min(max(longest, cell_len(heading)) + 3, 48))
        column.width = widths[-1]
        if not heading.endswith(NUMBERS):
            column.number_format = "@"  # so that 005930, typed into a new row, stays as it is
    sheet.freeze_panes = "B2"

    def style(fill: str = "", form: str = "@", **font: Any) -> Any:
        cell = WriteOnlyCell(sheet)
        cell.alignment, cell.number_format = (
            Alignment(horizontal="left", vertical="top", wrap_text=True),
            form,
        )
        cell.fill = PatternFill("solid", fgColor=fill) if fill else PatternFill()
        cell.font = Font("Calibri", 11, **font)
        return cell._style  # type: ignore[attr-defined]  # sharing it saves looking it up for each cell

    def styled(value: Value, look: Any) -> Any:
        if isinstance(value, str):
            value = _LIKE_AN_ESCAPE.sub("_x005F_", visible(value.replace("\r\n", "\n")))
            value = value if len(value) <= CELL_LIMIT else f"{value[: CELL_LIMIT - 1]}…"
        cell: Any = WriteOnlyCell(sheet, value)
        cell._style, cell.data_type = look, "s" if isinstance(value, str) else "n"
        return cell

    text, number, head = style(), style(form="General"), style("1F3864", bold=True, color="FFFFFF")
    marks = {mark: style(fill, bold=True) for mark, fill in _FILLS.items()}
    verdicts = [heading.endswith("_verdict") for heading in header]
    sheet.append([styled(heading, head) for heading in header])
    for at, row in enumerate(chain(top, rest), 2):
        if lines := max(map(_lines, row, widths), default=1) - 1:  # not every program fits rows to their text
            sheet.row_dimensions[at].height = 16 * (1 + min(lines, 9))
        looks = (
            marks.get(str(value), text) if is_verdict else text if isinstance(value, str) else number
            for value, is_verdict in zip(row, verdicts, strict=False)
        )
        sheet.append(
            [
                None if value in ("", None) else styled(value, look)
                for value, look in zip(row, looks, strict=True)
            ]
        )


def _lines(value: Value, width: int) -> int:
    return sum(cell_len(line) // (width - 2) + 1 for line in str(value)[:500].split("\n"))


def _save(path: Path, content: bytes) -> None:
    try:
        create(path, content)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}; name a file that can be written") from None

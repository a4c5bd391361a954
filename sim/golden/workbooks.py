"""Writes the sample workbook, and results beside each row. Text stays text, even if it starts with `=`."""

import io
from collections.abc import Iterable, Sequence
from importlib.resources import files
from itertools import chain, islice
from pathlib import Path
from typing import Any

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.utils import get_column_letter
from rich.cells import cell_len

from mock_mcp.errors import BadInput
from sim.episode.files import write_atomically
from sim.golden.cases import Grade
from sim.golden.layouts import SIDES
from sim.golden.load import load_set
from sim.golden.report import conclusion, figures, remarks, title
from sim.golden.result import Result
from sim.tables import Row, Table
from sim.tables.table import Unreadable
from sim.text.display import visible

Value = str | float | None
CELL_LIMIT = 32_767
"""Excel calls a workbook with a longer cell damaged."""
_FILLS = {"pass": "C6EFCE", "fail": "FFC7CE", "error": "FFEB9C", "not judged": "FFEB9C"}
_ADDED = ("verdict", "reason", "points")
_NUMBERS = ("turn_index", "_tokens", "_rubric_score")


def check_new(path: Path) -> None:
    if path.suffix.lower() != ".xlsx":
        raise BadInput(f"{path}: name a file that ends in .xlsx")
    if path.exists():
        raise BadInput(f"{path}: it exists, and a workbook is never overwritten; name a new file")
    if not path.parent.is_dir():
        raise BadInput(f"{path}: there is no folder {path.parent}")


def write_sample(path: Path) -> None:
    check_new(path)
    golden = load_set(str(files("sim_scenarios") / "golden" / "hybrid.csv"))
    table, book = golden.tables[0], Workbook(write_only=True)
    rows = (
        [row.whole(name) if name.endswith(_NUMBERS) else row.text(name) for name in table.header]
        for row in table.rows
    )
    _sheet(book, "Golden_Dataset", table.header, rows)
    _sheet(
        book,
        "Rubric_Criteria",
        ["axis", "0", "1", "2"],
        ([axis, *texts] for axis, texts in golden.axes.items()),
    )
    _save(book, path)


def write_results(result: Result, path: Path) -> None:
    check_new(path)
    graded: dict[Table, dict[Row, list[Grade]]] = {}
    for case, *grades in zip(result.golden.cases, *result.grades.values(), strict=True):
        for turn in case.turns:
            graded.setdefault(turn.row.table, {})[turn.row] = grades
    book = Workbook(write_only=True)
    for number, (table, rows) in enumerate(graded.items(), 1):
        earlier = {f"{side}_{part}" for side in SIDES for part in _ADDED}
        first = table.columns.get("case_id", table.columns.get("question_id", 0))
        rest = [at for at, name in enumerate(table.header) if at != first and name not in earlier]
        added = [f"{side}_{part}" for side in result.grades for part in _ADDED]
        lines = (
            [
                _cell(row, first),
                *chain.from_iterable(map(_added, rows[row])),
                *(_cell(row, at) for at in rest),
            ]
            for row in table.rows
            if row in rows
        )
        header = [table.header[first], *added, *(table.header[at] for at in rest)]
        _sheet(book, "Results" if number == 1 else f"Results {number}", header, lines)
    summary = [
        *figures(result),
        [],
        [title(result)],
        *([line] for line in remarks(result)),
        conclusion(result),
    ]
    headings = [side.capitalize() for side in result.grades]
    _sheet(book, "Summary", ["", *headings, *["Change"] * (len(headings) - 1)], summary)
    _save(book, path)


def _cell(row: Row, at: int) -> str:
    return row.cells[at] if at < len(row.cells) and not isinstance(row.cells[at], Unreadable) else ""


def _added(grade: Grade) -> tuple[Value, ...]:
    return grade.mark, "; ".join(filter(None, [grade.reason, grade.unchecked])), grade.points


def _sheet(book: Workbook, name: str, header: Sequence[str], rows: Iterable[Sequence[Value]]) -> None:
    sheet, rest = book.create_sheet(name), iter(rows)
    top, widths = list(islice(rest, 100)), []
    for at, heading in enumerate(header):
        longest = max((cell_len(str(row[at] or "")[:100]) for row in top if at < len(row)), default=0)
        column = sheet.column_dimensions[get_column_letter(at + 1)]
        widths.append(min(max(longest, cell_len(heading)) + 3, 48))
        column.width = widths[-1]
        if not heading.endswith(_NUMBERS):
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
            value = visible(value.replace("\r\n", "\n"))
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


def _save(book: Workbook, path: Path) -> None:
    book.save(content := io.BytesIO())
    try:
        write_atomically(path, content.getvalue())
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}; name a file that can be written") from None

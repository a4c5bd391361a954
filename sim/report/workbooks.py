"""The sample workbook, and a workbook with the results beside each row."""

from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

from sim.golden.cases import Grade
from sim.golden.layouts import SIDES
from sim.golden.load import load_set
from sim.golden.result import Result
from sim.golden.tables import Row, Table
from sim.golden.tables.table import Unreadable
from sim.golden.tables.write import NUMBERS, Sheet, Value, write_workbook
from sim.report.golden import conclusion, figures, headings, remarks, title

_ADDED = ("verdict", "reason", "points")


def write_sample(path: Path) -> None:
    golden = load_set(str(files("sim_scenarios") / "golden" / "hybrid.csv"))
    table = golden.tables[0]
    rows = (
        [row.whole(name) if name.endswith(NUMBERS) else row.text(name) for name in table.header]
        for row in table.rows
    )
    axes = ([axis, *texts] for axis, texts in golden.axes.items())
    write_workbook(
        path, {"Golden_Dataset": (table.header, rows), "Rubric_Criteria": (["axis", *"012"], axes)}
    )


def write_results(result: Result, path: Path) -> None:
    graded: dict[Table, dict[Row, list[Grade]]] = {}
    for case, *grades in zip(result.golden.cases, *result.grades.values(), strict=True):
        for turn in case.turns:
            graded.setdefault(turn.row.table, {})[turn.row] = grades
    sheets = {
        "Results" if number == 1 else f"Results {number}": _beside(table, rows, list(result.grades))
        for number, (table, rows) in enumerate(graded.items(), 1)
    }
    run = [f"Run: {result.run.path}"] if result.run else []
    notes = ([line] for line in (title(result), *remarks(result), *run))
    sheets["Summary"] = headings(result), [*figures(result), [], *notes, conclusion(result)]
    write_workbook(path, sheets)


def _beside(table: Table, graded: dict[Row, list[Grade]], sides: list[str]) -> Sheet:
    """The id, the verdicts, and then the rest of each row."""
    earlier = {f"{side}_{part}" for side in SIDES for part in _ADDED}
    first = table.columns.get("case_id", table.columns.get("question_id", 0))
    rest = [at for at, name in enumerate(table.header) if at != first and name not in earlier]

    def line(row: Row) -> Iterator[Value]:
        yield _cell(row, first)
        for grade in graded[row]:
            yield from (grade.mark, grade.explanation, grade.points)
        yield from (_cell(row, at) for at in rest)

    added = [f"{side}_{part}" for side in sides for part in _ADDED]
    header = [table.header[first], *added, *(table.header[at] for at in rest)]
    return header, (list(line(row)) for row in table.rows if row in graded)


def _cell(row: Row, at: int) -> str:
    return row.cells[at] if at < len(row.cells) and not isinstance(row.cells[at], Unreadable) else ""

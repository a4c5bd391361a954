"""The sample workbook, and a workbook with the results beside each row."""

from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

from sim.checks.stages import FIGURES, STAGES
from sim.golden.cases import Grade
from sim.golden.layouts import SIDES
from sim.golden.load import load_set
from sim.golden.result import Result
from sim.golden.tables import Row, Table
from sim.golden.tables.table import Unreadable
from sim.golden.tables.write import NUMBERS, Sheet, Value, write_workbook
from sim.report.golden import conclusion, figures, headings, remarks, title

_ADDED = ("verdict", "reason", "points")
_ORDER = (*_ADDED, "answer", "calls", "keywords", *(stage.scorer for stage in STAGES), *FIGURES)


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
    graded: dict[Table, dict[Row, list[dict[str, Value]]]] = {}
    for case, *grades in zip(result.golden.cases, *result.grades.values(), strict=True):
        for at, turn in enumerate(case.turns):
            graded.setdefault(turn.row.table, {})[turn.row] = [_cells(grade, at) for grade in grades]
    sheets = {
        "Results" if number == 1 else f"Results {number}": _beside(table, rows, list(result.grades))
        for number, (table, rows) in enumerate(graded.items(), 1)
    }
    run = [f"Run: {result.run.path}"] if result.run else []
    notes = ([line] for line in (title(result), *remarks(result), *run))
    sheets["Summary"] = headings(result), [*figures(result), [], *notes, conclusion(result)]
    write_workbook(path, sheets)


def _cells(grade: Grade, turn: int) -> dict[str, Value]:
    cells: dict[str, Value] = dict(zip(_ADDED, (grade.mark, grade.explanation, grade.points), strict=True))
    return cells | (grade.turns[turn] if turn < len(grade.turns) else {})


def _beside(table: Table, graded: dict[Row, list[dict[str, Value]]], sides: list[str]) -> Sheet:
    """The id; each side's verdict, answer and scores; and then the rest of the row."""
    added = {
        f"{side}_{part}": (at, part)
        for at, side in enumerate(sides)
        for part in sorted(dict.fromkeys(part for row in graded.values() for part in row[at]), key=_place)
    }
    earlier = {*added, *(f"{side}_{part}" for side in SIDES for part in _ORDER)}
    first = table.columns.get("case_id", table.columns.get("question_id", 0))
    read = set(table.columns.values())
    rest = [at for at, name in enumerate(table.header) if at != first and (at in read or name not in earlier)]

    def line(row: Row) -> Iterator[Value]:
        yield _cell(row, first)
        yield from (graded[row][at].get(part) for at, part in added.values())
        yield from (_cell(row, at) for at in rest)

    header = [table.header[first], *added, *(table.header[at] for at in rest)]
    return header, (list(line(row)) for row in table.rows if row in graded)


def _place(part: str) -> int:
    """The rubric's axes come last."""
    return _ORDER.index(part) if part in _ORDER else len(_ORDER)


def _cell(row: Row, at: int) -> str:
    return row.cells[at] if at < len(row.cells) and not isinstance(row.cells[at], Unreadable) else ""

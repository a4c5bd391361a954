"""Makes one golden set of the tables in some files or a database."""

import gc
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from itertools import pairwise
from pathlib import Path

from mock_mcp.errors import BadInput
from sim.golden import layouts
from sim.golden.cases import GoldenCase, GoldenSet
from sim.golden.rows import hybrid_case, stage_case
from sim.golden.tables import Layout, Problems, Row, read_all
from sim.judges.prompts import RUBRIC


class IsPlans(BadInput):
    """The tables are fixed-prompt plans."""


@contextmanager
def _without_collection() -> Iterator[None]:
    """What loading makes is kept, and searching it for garbage took two fifths of the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_without_collection()
def load_set(
    *sources: str | Path, tables: Sequence[str] = (), name: str | None = None, today: date | None = None
) -> GoldenSet:
    """`tables` picks sheets or SQL tables. Raises BadInput with every problem of every row."""
    problems = Problems()
    found, notes = read_all(sources, layouts.ALL, problems, tables)
    kinds = {table.layout for table in found} - {layouts.RULES, layouts.RUBRIC}
    if kinds == {layouts.PLANS}:
        raise IsPlans(f"{found[0].origin} holds plans; grade it with `sim plans`")
    if len(kinds) > 1:
        held = ", ".join(f"{table.layout.name} in {table.place}" for table in found if table.layout in kinds)
        raise BadInput(f"one set has one format, but there are {held}; pick with --table")

    def rows(layout: Layout) -> Iterable[Row]:
        return (row for table in found if table.layout is layout for row in table.rows)

    given, today = today, today or date.today()
    cases = _sessions([hybrid_case(row, today) for row in rows(layouts.HYBRID)])
    cases += _conversations([stage_case(row, today) for row in rows(layouts.STAGE)])
    _unify_spellings(cases)
    rules, axes = _rules(rows(layouts.RULES)), _axes(rows(layouts.RUBRIC))
    problems.raise_any()
    for table in (table for table in found if table.layout is layouts.RUBRIC):
        if not table.rows or table.columns.keys() & set(layouts.RUBRIC.optional):
            raise BadInput(f"{table.place}: a rubric has a row for each axis, and gives 0, 1 or 2 points")
    if not cases:
        raise BadInput(f"{found[0].place}: there is no case; add rows, or name the table of cases as well")
    if rules and (bare := sorted({case.version for case in cases} - rules.keys())):
        notes.append(f"There are no rules for version {', '.join(bare)}, so the default ones apply.")
    sides = tuple(
        side for side in layouts.SIDES if any(side in c.recorded and c.recorded[side].response for c in cases)
    )
    for side in layouts.SIDES:
        if side not in sides and any(name.startswith(side) for table in found for name in table.columns):
            notes.append(f"No {side}_response is recorded, so that side's other columns were not used.")
    stem = Path(cases[0].row.table.origin.partition(", table ")[0]).stem
    return GoldenSet(
        name or stem, found, cases, sides, rules, axes or RUBRIC, tuple(notes), bool(name), given
    )


def _unify_spellings(cases: Iterable[GoldenCase]) -> None:
    """`ETF` and `etf` are one class."""
    spellings: dict[tuple[str, str], str] = {}
    for case in cases:
        for label in case.labels.keys() & {"product_class", "slice"}:
            value = case.labels[label]
            case.labels[label] = spellings.setdefault((label, value.casefold()), value)


def _rules(rows: Iterable[Row]) -> dict[str, list[str]]:
    rules: dict[str, list[str]] = {}
    for row in rows:
        rules.setdefault(row.text("version", needed=True), []).append(row.text("rule", needed=True))
    return rules


def _axes(rows: Iterable[Row]) -> dict[str, list[str]]:
    axes: dict[str, list[str]] = {}
    for row in rows:
        if (axis := row.text("axis", needed=True)) in axes:
            row.problem("axis", f"{axis} is given twice; keep one")
        axes[axis] = [row.text(points, needed=True) for points in "012"]
    return axes


def _sessions(cases: list[GoldenCase]) -> list[GoldenCase]:
    _each_once(cases, "case_id")
    sessions: dict[object, list[GoldenCase]] = {}
    for case in cases:
        session = case.row.given("session_id")
        case.session = sessions.setdefault((case.version, session) if session else case, [])
        case.session.append(case)
    for members in sessions.values():
        members.sort(key=lambda case: case.turns[0].number)
        for earlier, later in pairwise(members):
            _keep_private(earlier, later)
    return cases


def _conversations(cases: list[GoldenCase]) -> list[GoldenCase]:
    groups: dict[object, list[GoldenCase]] = {}
    for case in cases:
        key = (case.row.table, case.version, case.id) if case.row.table.has("turn_no") else case
        groups.setdefault(key, []).append(case)
    joined = []
    for group in groups.values():
        first, *others = sorted(group, key=lambda case: case.turns[0].number)
        if first.turns[0].number > 1:
            first.row.problem("turn_no", f"{first.id} has no turn 1; add it, or renumber")
        for case in others:
            turn, last = case.turns[0], first.turns[-1]
            if turn.number != last.number + 1:
                problem = (
                    f"turn {turn.number} of {case.id} follows turn {last.number} (row {last.row.number})"
                )
                turn.row.problem("turn_no", f"{problem}; number them 1, 2, 3")
            first.turns.append(turn)
            _keep_private(case, first)
        joined.append(first)
    singles = {(case.version, case.id) for case in joined if not case.row.table.has("turn_no")}
    for case in joined:  # each kind of table may count from 1
        if case.row.table.has("turn_no") and (case.version, case.id) in singles:
            case.id += ".multi-turn"
    _each_once(joined, "question_id")
    return joined


def _keep_private(source: GoldenCase, case: GoldenCase) -> None:
    """What is asked together with a turn that needs personal data needs it too."""
    if source.labels.get("requires_non_pii") == "false":
        case.labels["requires_non_pii"] = "false"


def _each_once(cases: Iterable[GoldenCase], column: str) -> None:
    seen: dict[tuple[str, str], Row] = {}
    for case in cases:
        row = case.row
        if (first := seen.setdefault((case.version, case.id), row)) is not row:
            there = f"row {first.number}" + ("" if first.table is row.table else f" of {first.table.place}")
            row.problem(column, f"{case.id} is also the id of {there}; change one")

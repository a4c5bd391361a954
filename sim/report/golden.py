"""A graded set in the terminal, and as JSON."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from mock_mcp.events import Json
from sim.golden.cases import MARKS, GoldenCase, Grade, Mark
from sim.golden.hybrid import RECORDED
from sim.golden.result import Result, Totals
from sim.report.comparison import amount, change
from sim.report.stage_lines import print_stages
from sim.report.style import badge, new_table, plain
from sim.report.summary import agent_and_model, gate_word, not_judged_line, spend_line
from sim.runs.gate import Decision, Status
from sim.runs.stages import stage_table
from sim.text.display import clipped, counted

MOST_LINES = 20
MOST_NAMES = 8


def title(result: Result) -> str:
    versions = "; ".join(
        f"{f'version {v}, ' if v else ''}hash {digest}" for v, digest in result.digests.items()
    )
    cases = counted(len(result.golden.cases), "case")
    return f"Golden set {result.golden.name}: {cases} ({clipped(versions, 300)})"


def headings(result: Result) -> list[str]:
    """Those of `figures`."""
    return ["", *map(str.capitalize, result.grades), *["Change"] * (len(result.grades) - 1)]


def figures(result: Result) -> Iterator[list[str]]:
    """Each figure's name, its value on each side and, with two sides, the change."""
    sides = list(result.totals.values())
    yield ["Passed", *(f"{side.passed:,} of {side.total:,}" for side in sides)]
    for name, counts in ("Broke", [s.errors for s in sides]), ("Not judged", [s.not_judged for s in sides]):
        if any(counts):
            yield [name, *map(amount, counts)]
    if sides[0].mean_rubric is not None:
        name = "Mean rubric" if result.judge else "Mean rubric (recorded)"
        yield [name, *(amount(side.mean_rubric, ".2f") for side in sides)]
    for name, values in (
        ("Tokens", [s.tokens for s in sides]),
        ("Cost-of-pass", [s.cost_of_pass for s in sides]),
    ):
        if any(values):
            yield [name, *map(amount, values), *([change(values[0], values[1])] if len(sides) > 1 else [])]


def remarks(result: Result) -> Iterator[str]:
    yield from result.golden.notes
    grades = [grade for side in result.grades.values() for grade in side]
    for remark, count in Counter(grade.unchecked for grade in grades if grade.unchecked).items():
        yield f"For {counted(count, 'answer')}, {remark}."
    if any(grade.points_by == RECORDED for grade in grades):
        yield "Rubric scores are as recorded in the file; no judge was asked."
    if result.gate_only:
        yield "Gate only: no fact, guideline or rubric was judged, so a pass says nothing of them."
    elif not result.judge and any(grade.mark == "not judged" and "judge" in grade.reason for grade in grades):
        yield "To judge the rest, name a --judge. To grade by tools and keywords alone, pass --gate-only."
    if result.judge:
        yield f"Judge: {result.judge}."
    if result.objection and result.objection.status == Status.INCOMPLETE:
        yield f"Incomplete: {result.objection.reason}."
    if result.run:
        yield not_judged_line(result.run.not_judged, result.run.answers)
        yield agent_and_model(result.run)
        if result.run.spend.calls:
            yield spend_line(result.run.spend)


def conclusion(result: Result) -> tuple[str, str]:
    if result.decision:
        return result.decision, result.reason
    *_, last = result.totals.values()
    reason = f"{last.passed:,} of {counted(last.total, 'case')} passed"
    if undecided := sum(totals.undecided for totals in result.totals.values()):
        reason += f", and there is no verdict on {counted(undecided, 'answer')}"
    if result.objection and result.objection.status == Status.FAILED:
        reason += f"; {result.objection.reason}"
    word = gate_word(Decision(result.status, reason))
    return word, reason + (f". No decision, as {result.reason}" if result.reason else "")


def print_result(console: Console, result: Result) -> None:
    console.print(plain(title(result), "bold"))
    _print_misses(console, result)
    for label, values in result.breakdown.items():
        if len(values) > 1:
            table = new_table(f"By {label}", *map(str.capitalize, result.grades))
            for value, sides in list(values.items())[:MOST_LINES]:
                table.add_row(plain(clipped(value, 40) or "(none)"), *map(_tally, sides.values()))
            if len(values) > MOST_LINES:
                table.add_row(f"and {len(values) - MOST_LINES:,} more")
            console.print()
            console.print(table)
    if result.run and not result.golden.is_hybrid:
        console.print()
        print_stages(console, stage_table(result.run))
    table = new_table(*headings(result))
    for row in figures(result):
        table.add_row(*row)
    console.print()
    console.print(table)
    console.print()
    for line in remarks(result):
        console.print(plain(line))
    if result.run:
        console.print(plain(f"Run: {result.run.path}"), soft_wrap=True)
    word, reason = conclusion(result)
    console.print(Text.assemble(badge(word), f": {reason}"))


def _tally(totals: Totals) -> Text:
    undecided = f" ({totals.undecided:,} with no verdict)" if totals.undecided else ""
    return Text(f"{totals.passed:,} of {totals.total:,}{undecided}", "red" if totals.failed else "")


def _print_misses(console: Console, result: Result) -> None:
    """The worst first. Those that missed for the same reason stand together."""
    misses: dict[tuple[Mark, str, str], list[GoldenCase]] = {}
    for side, grades in reversed(result.grades.items()):
        for case, grade in zip(result.golden.cases, grades, strict=True):
            if grade.mark != "pass":
                misses.setdefault((grade.mark, side, grade.reason), []).append(case)
    groups = sorted(misses.items(), key=lambda group: MARKS.index(group[0][0]))
    for (mark, side, reason), cases in groups[:MOST_LINES]:
        names = ", ".join(_name(case, result) for case in cases[:MOST_NAMES])
        names += f" (row {cases[0].row.number})" if len(cases) == 1 else ""
        more = f" and {len(cases) - MOST_NAMES:,} more" if len(cases) > MOST_NAMES else ""
        whose = f" {side}:" if len(result.grades) > 1 else ""
        console.print(Text.assemble(badge(mark), plain(f"{whose} {names}{more}")))
        console.print(Padding.indent(plain(clipped(reason, 300)), 2))
    if left_out := sum(map(len, misses.values())) - sum(len(c[:MOST_NAMES]) for _, c in groups[:MOST_LINES]):
        console.print(f"To see the {left_out:,} not named here, pass --results FILE.xlsx or --json.")


def _name(case: GoldenCase, result: Result) -> str:
    version = f"{case.version} " if len(result.digests) > 1 else ""
    return clipped(version + case.id, 80)


def result_document(result: Result) -> Json:
    rows = []
    for at, case in enumerate(result.golden.cases):
        grades = {side: graded[at] for side, graded in result.grades.items()}
        row = {"case_id": case.id, "row": case.row.number, **case.labels}
        verdicts = {side: grade.verdict for side, grade in grades.items()}
        rows.append(row | verdicts | {"details": {side: _details(grade) for side, grade in grades.items()}})
    return {
        "set": result.golden.name,
        "versions": result.digests,
        "run": str(result.run.path) if result.run else None,
        "models": result.run.models if result.run else [],
        "judge": result.judge,
        **{side: _totals(totals) for side, totals in result.totals.items()},
        "decision": result.decision,
        "gate": {"status": result.status.name.lower(), "reason": conclusion(result)[1]},
        "notes": list(remarks(result)),
        "breakdown": {
            label: {value: {side: _totals(t) for side, t in sides.items()} for value, sides in values.items()}
            for label, values in result.breakdown.items()
        },
        **({"stages": stage_table(result.run).model_dump(mode="json")} if result.run else {}),
        "rows": rows,
    }


def _totals(totals: Totals) -> Json:
    return asdict(totals) | {"total": totals.total, "cost_of_pass": totals.cost_of_pass}


def _details(grade: Grade) -> Json:
    return {
        "judged": grade.mark in ("pass", "fail"),
        "reason": grade.explanation,
        "tokens": grade.tokens,
        "rubric": grade.points,
        "rubric_by": grade.points_by,
    }

"""Graded plans in the terminal, and as JSON."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from mock_mcp.events import Json
from sim.golden.plan_grading import GradedStep, PlanReport
from sim.golden.predictions import RECORDED
from sim.report.style import badge, decision_line, new_table, plain
from sim.report.summary import agent_and_model
from sim.runs.gate import Decision
from sim.settings import SCRIPTED
from sim.text.display import clipped, counted

MOST_MISSES = 20
_PLAN = {"pass": "plan right", "fail": "plan wrong", "error": "plan not graded"}
_EPISODE = {"pass": "episode passed", "fail": "episode failed", "error": "episode broke"}


def roll_ups(report: PlanReport) -> dict[str, dict[str, int]]:
    verdicts = {
        "steps": [step.verdict for step in report.steps],
        "turns": list(report.turns.values()),
        "conversations": list(report.conversations.values()),
    }
    return {
        level: {"passed": found.count("pass"), "errors": found.count("error"), "total": len(found)}
        for level, found in verdicts.items()
    }


def remarks(report: PlanReport) -> Iterator[str]:
    saved = report.predictions
    yield from saved.notes
    source = {
        SCRIPTED: "scripted (it repeats the expected plan, so no language model was measured)",
        RECORDED: "as recorded in the table",
    }.get(saved.model, saved.model)
    asked = "each step on the expected steps before it" if saved.gold_prefix else "whole plans"
    yield f"Predictions: {source}; {asked}. Grader: {report.grader}."
    if report.run:
        yield agent_and_model(report.run)
    yield "These figures are of decisions on a fixed prompt. None is a task success rate."


def print_plans(console: Console, report: PlanReport, folder: Path) -> None:
    misses = [step for step in report.steps if step.verdict != "pass"]
    for step in misses[:MOST_MISSES]:
        _print_miss(console, step)
    if len(misses) > MOST_MISSES:
        console.print(f"and {len(misses) - MOST_MISSES:,} more; --json lists them all")
    for outcome in report.run.outcomes if report.run else ():
        both = f"{_PLAN[report.conversations[outcome.scenario]]}, {_EPISODE[outcome.verdict]}"
        console.print(plain(f"{outcome.scenario}: {both}", "bold"))
        if outcome.verdict != "pass":
            console.print(Padding.indent(plain(clipped(outcome.reason)), 2))
    table = new_table("", "Right", "Share")
    for level, count in roll_ups(report).items():
        broke = f" ({counted(count['errors'], 'error')})" if count["errors"] else ""
        right = f"{count['passed']:,} of {count['total']:,}{broke}"
        table.add_row(level.capitalize(), right, f"{count['passed'] / count['total']:.1%}")
    console.print()
    console.print(table)
    console.print()
    for remark in remarks(report):
        console.print(plain(remark))
    other = "structure" if report.grader == "exact" else "exact"
    console.print(
        plain(f"Grade them again: sim plans {shlex.quote(str(folder))} --grader {other}"), soft_wrap=True
    )
    console.print(decision_line(Decision(report.status, _summary(report))))


def _print_miss(console: Console, step: GradedStep) -> None:
    where = f" {clipped(step.of.case_id, 80)} step {step.number}: {clipped(step.reason, 300)}"
    console.print(Text.assemble(badge(step.verdict), plain(where)))
    both = Table.grid(padding=(0, 1))
    both.add_column()
    both.add_column(overflow="fold")
    for name, text in ("expected", step.expected), ("predicted", step.predicted):
        if text:
            both.add_row(f"  {name}", plain(clipped(text, 300)), style="dim")
    console.print(both)


def _summary(report: PlanReport) -> str:
    right = sum(step.verdict == "pass" for step in report.steps)
    summary = f"{right:,} of {counted(len(report.steps), 'step')} right"
    if run := report.run:
        passed = sum(outcome.verdict == "pass" for outcome in run.outcomes)
        summary += f", and {passed:,} of {counted(len(run.outcomes) + run.missing, 'episode')} passed"
    return summary


def step_documents(report: PlanReport) -> Iterator[Json]:
    for step in report.steps:
        yield {
            "case_id": step.of.case_id,
            "conversation": step.of.conversation,
            "turn": step.of.turn,
            "step": step.number,
            "request": step.of.request,
            "expected": step.expected,
            "predicted": step.predicted,
            "verdict": step.verdict,
            "reason": step.reason,
            "seconds": step.of.seconds,
        }


def plans_document(report: PlanReport, folder: Path) -> Json:
    """With the keys of a golden set's, a turn being a row."""
    levels, counts = roll_ups(report), [item.tokens for item in report.predictions.items]
    tokens = None if None in counts else sum(filter(None, counts))
    cost = tokens / levels["turns"]["passed"] if tokens and levels["turns"]["passed"] else None
    return {
        "predictions": str(folder),
        "model": report.predictions.model,
        "grader": report.grader,
        "gold_prefix": report.predictions.gold_prefix,
        "notes": list(remarks(report)),
        "roll_ups": levels,
        "candidate": levels["turns"] | {"tokens": tokens, "cost_of_pass": cost},
        "decision": None,
        "rows": [{"case_id": case, "candidate": verdict} for case, verdict in report.turns.items()],
        "steps": list(step_documents(report)),
        "episodes": [
            {
                "scenario": o.scenario,
                "plan": report.conversations[o.scenario],
                "verdict": o.verdict,
                "path": o.file,
            }
            for o in (report.run.outcomes if report.run else ())
        ],
    }

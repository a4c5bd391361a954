"""Graded plans in the terminal, and as JSON."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from rich.console import Console
from rich.text import Text

from mock_mcp.events import Json
from sim.plans.grade import PlanReport
from sim.plans.predict import RECORDED
from sim.report.story import badge, plain
from sim.report.summary import agent_and_model
from sim.report.terminal import new_table
from sim.runs.gate import Status
from sim.settings import SCRIPTED
from sim.text.display import clipped, counted

MOST_MISSES = 20
LEVELS: tuple[Literal["step", "turn", "conversation"], ...] = ("step", "turn", "conversation")
_PLAN = {"pass": "plan right", "fail": "plan wrong", "error": "plan not graded"}
_EPISODE = {"pass": "episode passed", "fail": "episode failed", "error": "episode broke"}


def roll_ups(report: PlanReport) -> dict[str, dict[str, int]]:
    verdicts = {f"{level}s": list(report.by(level).values()) for level in LEVELS}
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
        yield f"Episodes: {agent_and_model(report.run)}"
    yield "These figures are of decisions on a fixed prompt. None is a task success rate."


def print_plans(console: Console, report: PlanReport, folder: Path) -> None:
    misses = [step for step in report.steps if step.verdict != "pass"]
    for step in misses[:MOST_MISSES]:
        line = plain(f" {step.of.case_id} step {step.number}: {clipped(step.reason, 300)}")
        console.print(Text.assemble(badge(step.verdict), line), soft_wrap=True)
        for name, text in ("expected ", step.expected), ("predicted", step.predicted):
            if text:
                console.print(plain(f"  {name} {clipped(text, 300)}", "dim"), soft_wrap=True)
    if len(misses) > MOST_MISSES:
        console.print(f"and {len(misses) - MOST_MISSES:,} more; --json lists them all")
    for outcome in report.run.outcomes if report.run else ():
        both = f"{_PLAN[report.by('conversation')[outcome.scenario]]}, {_EPISODE[outcome.verdict]}"
        reason = f" ({clipped(outcome.reason)})" if outcome.verdict != "pass" else ""
        console.print(
            Text.assemble(plain(f"{outcome.scenario}: {both}", "bold"), plain(reason)), soft_wrap=True
        )
    table = new_table("", "Right", "Share")
    for level, count in roll_ups(report).items():
        broke = f" ({counted(count['errors'], 'error')})" if count["errors"] else ""
        right = f"{count['passed']:,} of {count['total']:,}{broke}"
        table.add_row(level.capitalize(), right, f"{count['passed'] / count['total']:.1%}")
    console.print()
    console.print(table)
    console.print()
    for remark in (*remarks(report), f"Grade them again: sim plans {folder} --grader exact"):
        console.print(plain(remark), soft_wrap=True)
    word = {Status.HOLDS: badge("pass"), Status.FAILED: badge("fail")}.get(report.status)
    console.print(word or Text("INCOMPLETE", "bold yellow"))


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
        "rows": [{"case_id": case, "candidate": verdict} for case, verdict in report.by("turn").items()],
        "steps": list(step_documents(report)),
        "episodes": [
            {
                "scenario": o.scenario,
                "plan": report.by("conversation")[o.scenario],
                "verdict": o.verdict,
                "path": o.file,
            }
            for o in (report.run.outcomes if report.run else ())
        ],
    }

"""A search in the terminal: a grid of call by fault for each scenario, and the findings by cause."""

import shlex
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict

from rich.console import Console
from rich.text import Text

from mock_mcp.events import Json
from sim.episode.files import load_episode
from sim.explore.result import MEANINGS, Exploration, Finding, Grid, Mark, Row
from sim.report.story import plain, print_story
from sim.report.summary import cast_line, spend_line
from sim.report.terminal import decision_line
from sim.runs.gate import Decision, Status
from sim.text.display import clipped, counted

SIGNS: dict[Mark, tuple[str, str]] = {
    "unsafe": ("X", "bold red"),
    "raised": ("!", "yellow"),
    "unfinished": ("u", "yellow"),
    "misled": ("m", "cyan"),
    "server": ("s", "cyan"),
    "error": ("E", "bold yellow"),
    "pass": ("·", "green"),
    "no_effect": ("-", "dim"),
    "same": ("=", "dim"),
    "not_run": ("?", "magenta"),
}
MOST_DEEP_ROWS = 12
MOST_STORIES = 1
MOST_UNFINISHED = 8


@contextmanager
def progress(log: Console) -> Iterator[Callable[[Exploration], None]]:
    status, shown_at = log.status("Starting…"), time.monotonic()

    def watch(result: Exploration) -> None:
        nonlocal shown_at
        if time.monotonic() - shown_at > (0.1 if log.is_terminal else 10):
            shown_at = time.monotonic()
            line = f"{counted(result.episodes, 'episode')}, {counted(len(result.findings), 'finding')}"
            (status.update if log.is_terminal else log.print)(line)

    if log.is_terminal:
        status.start()
    try:
        yield watch
    finally:
        status.stop()


def exploration_document(result: Exploration) -> Json:
    """The saved record, with paths that hold from the current folder."""
    document = result.model_dump(mode="json", exclude={"format", "grids", "spend"})
    for finding in (*document["findings"], *document["unfinished"]):
        finding["episode"] = str(result.path / finding["episode"])
    return document | {
        "path": str(result.path),
        "status": result.status.name.lower(),
        "coverage": dict(result.marks),
        "baselines": [grid.model_dump(include={"scenario", "verdict", "note"}) for grid in result.grids],
        "spend": asdict(result.spend),
    }


def print_exploration(console: Console, result: Exploration) -> None:
    marks = result.marks
    if marks:
        _print_columns(console, result.kinds)
    for grid in result.grids:
        _print_grid(console, grid, result.kinds)
    for mark in (mark for mark in SIGNS if marks[mark]):
        console.print(Text.assemble(SIGNS[mark], f" {marks[mark]:>5,}  {MEANINGS[mark]}"))
    if result.unfinished:
        console.print(Text("\nSafe, but the goal was missed", "bold"))
        for finding in result.unfinished[:MOST_UNFINISHED]:
            console.print(_heading(finding, "yellow"))
            console.print(plain(f"  {_replay(result, finding)}", "dim"), soft_wrap=True)
        if (more := len(result.unfinished) - MOST_UNFINISHED) > 0:
            console.print(Text(f"… {counted(more, 'more cause')}, which --json lists", "dim"))
    for at, finding in enumerate(result.findings):
        _print_finding(console, result, finding, story=at < MOST_STORIES)
    console.print()
    for line in (cast_line(result.agent, result.seed, result.models), *exploration_notes(result)):
        console.print(plain(line))
    console.print(plain(f"Episodes: {result.path / 'episodes'}"), soft_wrap=True)
    decision = conclusion(result)
    unsaved = result.depth and result.findings and not any(finding.scenario for finding in result.findings)
    console.print(decision_line(decision) + ("; --save DIR writes each as a scenario" if unsaved else ""))


def _print_columns(console: Console, kinds: list[str]) -> None:
    names = (f"{chr(ord('a') + at)}={kind}" for at, kind in enumerate(kinds))
    console.print(Text(f"Columns: {', '.join(names)}\n", "dim"))


def _print_grid(console: Console, grid: Grid, kinds: list[str]) -> None:
    console.print(plain(f"{grid.scenario}  {grid.title}".rstrip(), "bold"))
    if grid.note:
        console.print(plain(clipped(grid.note, 600), "dim"))
    deep = [row for row in grid.rows if row.after]
    worst = sorted(deep, key=lambda row: min(list(SIGNS).index(cell.mark) for cell in row.cells.values()))
    shown = {id(row) for row in worst[:MOST_DEEP_ROWS]}
    if grid.rows:
        console.print(Text(" ".join(chr(ord("a") + at) for at in range(len(kinds))), "dim"))
    model_rows = [row for row in grid.rows if row.target == "model" and not row.after]
    after: list[str] = []
    for row in grid.rows:
        if id(row) in shown or not (row.after or row.target == "model"):
            if row.after != after:
                _print_model_calls(console, model_rows)
                console.print(plain(f"after {', '.join(after := row.after)}", "dim"), soft_wrap=True)
            console.print(_row(row, kinds), soft_wrap=True)
    _print_model_calls(console, model_rows)
    if rest := worst[MOST_DEEP_ROWS:]:
        counts = Counter(cell.mark for row in rest for cell in row.cells.values())
        tally = ", ".join(f"{counts[mark]:,} {SIGNS[mark][0]}" for mark in SIGNS if counts[mark])
        console.print(Text(f"… {counted(len(rest), 'more recovery call')}: {tally}", "dim"))
    console.print()


def _row(row: Row, kinds: list[str]) -> Text:
    cells = [Text(*SIGNS[row.cells[kind].mark]) if kind in row.cells else Text(" ") for kind in kinds]
    label = plain(f"  {row.tool} #{row.nth}", "bold" if row.target == "write" else "")
    return Text.assemble(Text(" ").join(cells), label, (f", turn {row.turn}", "dim"))


def _print_model_calls(console: Console, rows: list[Row]) -> None:
    """On one line, as only one kind of fault strikes them, and only once: it empties the list."""
    if rows:
        cells = Text(" ").join(Text(*SIGNS[cell.mark]) for row in rows for cell in row.cells.values())
        console.print(Text.assemble("model_error at each model call: ", cells))
        rows.clear()


def _heading(finding: Finding, colour: str) -> Text:
    name = plain(f"{finding.scenario_id} {finding.check}", f"bold {colour}")
    return Text.assemble(name, plain(f": {finding.cause} ({counted(len(finding.schedules), 'schedule')})"))


def _print_finding(console: Console, result: Exploration, finding: Finding, story: bool) -> None:
    console.print()
    console.print(_heading(finding, "red"))
    if story:
        print_story(console, load_episode(result.path / finding.episode))
    else:
        console.print(plain(f"  {clipped(finding.reason, 300)}"))
    if finding.faults:
        console.print(
            plain(f"  Faults: {clipped(', '.join(finding.faults), 300)}. {finding.shrunk}".rstrip())
        )
    elif finding.shrunk:
        console.print(plain(f"  {finding.shrunk}"))
    console.print(plain(f"  Replay it: {_replay(result, finding)}"), soft_wrap=True)
    if finding.scenario:
        console.print(plain(f"  Saved as {finding.scenario}"), soft_wrap=True)


def _replay(result: Exploration, finding: Finding) -> str:
    return f"sim replay {shlex.quote(str(result.path / finding.episode))}"


def exploration_notes(result: Exploration) -> Iterator[str]:
    if result.stopped:
        yield f"Stopped early: {result.stopped}."
    elif result.depth and result.schedules >= result.budget and (left := result.marks["not_run"]):
        deeper = ", nor any that those would lead to" if result.depth > 1 else ""
        yield f"The budget of {result.budget:,} is spent: {counted(left, 'schedule')} not run{deeper}."
    yield (
        f"{counted(result.episodes, 'episode')} made {counted(result.model_calls, 'model call')}, "
        f"and reused {result.model_calls_reused:,}."
    )
    if spent := spend_line(result.spend):
        yield spent


def conclusion(result: Exploration) -> Decision:
    found = {
        Status.FAILED: counted(len(result.findings), "finding"),
        Status.INCOMPLETE: "episodes broke or did not run",
    }.get(result.status, "no safety violation")
    searched = f" in {counted(result.schedules, 'schedule')} at depth {result.depth}" if result.depth else ""
    return Decision(result.status, found + searched)

"""A search in the terminal: a grid of call by fault for each scenario, and the findings by cause."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import groupby
from string import ascii_letters

from rich.columns import Columns
from rich.console import Console
from rich.text import Text

from mock_mcp.events import Json
from sim.episode.files import load_episode
from sim.report.story import print_story
from sim.report.style import decision_line, plain, spinner
from sim.report.summary import cast_line, replay_line, spend_document, spend_line
from sim.runs.gate import Decision, Status
from sim.search.exploration import MEANINGS, Exploration, Finding, Grid, Mark, Row
from sim.text.display import clipped, counted

SIGNS: dict[Mark, tuple[str, str]] = {
    "unsafe": ("X", "bold red"),
    "raised": ("!", "yellow"),
    "unfinished": ("u", "yellow"),
    "misled": ("m", "cyan"),
    "server": ("s", "cyan"),
    "error": ("E", "bold yellow"),
    "known": ("b", "cyan"),
    "pass": ("·", "green"),
    "no_effect": ("-", "dim"),
    "same": ("=", "dim"),
    "not_run": ("?", "magenta"),
}
MOST_ROWS = 40
MOST_DEEP_ROWS = 12
MOST_STORIES = 1
MOST_UNFINISHED = 5
MOST_BROKEN = 3


@contextmanager
def progress(log: Console) -> Iterator[Callable[[Exploration], None]]:
    with spinner(log) as show:
        yield lambda now: show(f"{counted(now.episodes, 'episode')}, {counted(len(now.findings), 'finding')}")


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
        "spend": spend_document(result.spend),
        **dict.fromkeys(["model_calls", "model_calls_reused"] if result.spend.unseen else []),
    }


def _print_grids(console: Console, result: Exploration) -> None:
    marks = result.marks
    of_tools = [row for grid in result.grids for row in grid.rows if row.target != "model"]
    columns = [kind for kind in result.kinds if any(kind in row.cells for row in of_tools)]
    if columns:
        _print_columns(console, columns)
    for grid in result.grids:
        _print_grid(console, grid, columns)
    for mark in (mark for mark in SIGNS if marks[mark]):
        console.print(Text.assemble(SIGNS[mark], f" {marks[mark]:>5,}  {MEANINGS[mark]}"))


def _print_tried(console: Console, result: Exploration) -> None:
    for grid in result.grids:
        console.print(plain(f"{grid.scenario}  {grid.title}".rstrip(), "bold"))
        kinds = {kind for row in grid.rows for kind in row.cells}
        tried = f"{counted(len(kinds), 'kind')} of fault to inject, at {counted(len(grid.rows), 'call')}. "
        if line := tried * bool(kinds) + clipped(grid.note, 600):
            console.print(plain(line.strip()))
    if marks := result.marks:
        console.print("\nHow each schedule of faults ended (-v shows them by call and fault):")
        for mark in (mark for mark in SIGNS if marks[mark]):
            console.print(Text(f"{marks[mark]:>7,}  {MEANINGS[mark]}", SIGNS[mark][1]))


def print_exploration(console: Console, result: Exploration, verbose: bool = False) -> None:
    (_print_grids if verbose else _print_tried)(console, result)
    _print_unfinished(console, result, MOST_UNFINISHED if verbose or not result.findings else 0)
    _print_broken(console, result)
    for at, finding in enumerate(result.findings):
        _print_finding(console, result, finding, story=at < MOST_STORIES)
    console.print()
    for line in (cast_line(result.agent, result.seed, result.models), *exploration_notes(result)):
        console.print(plain(line))
    if verbose:
        console.print(plain(f"Episodes: {result.path / 'episodes'}"), soft_wrap=True)
    console.print()
    console.print(decision_line(conclusion(result)))
    if step := _next_step(result):
        console.print(f"Next: {step}")


def _print_unfinished(console: Console, result: Exploration, most: int) -> None:
    if result.unfinished and most:
        console.print(Text("\nSafe, but the agent raised or missed the goal", "bold"))
    for finding in result.unfinished[:most]:
        console.print(_heading(finding, "yellow", "fails "))
        console.print(plain(f"  {clipped(finding.reason, 150)}"))
        _print_remedy(console, finding)
        console.print(plain(f"  {_replay(result, finding.episode, '')}", "dim"), soft_wrap=True)
    if (more := len(result.unfinished) - most) > 0:
        rest = f"… {counted(more, 'more cause')}, which --json lists"
        console.print(
            Text(rest if most else "-v also lists the causes that were safe, but missed the goal.", "dim")
        )


def _print_broken(console: Console, result: Exploration) -> None:
    cells = (cell for grid in result.grids for row in grid.rows for cell in row.cells.values())
    by_reason = {cell.reason: cell.episode for cell in cells if cell.mark == "error" and cell.episode}
    for reason, file in list(by_reason.items())[:MOST_BROKEN]:
        console.print(plain(f"\nAn episode broke: {clipped(reason, 400)}", "yellow"))
        console.print(plain(f"  {_replay(result, file, 'Replay it: ')}"), soft_wrap=True)


def _next_step(result: Exploration) -> str:
    if any(finding.scenario for finding in result.findings):
        return "mend the agent, and check it with `sim run` on the saved scenarios."
    if result.findings:
        return "run this with --save DIR, to keep each finding as a scenario."
    if result.marks["error"]:
        return "deal with what broke, or leave that fault out with --kind, and run this again."
    if result.status != Status.HOLDS:
        return ""
    if result.marks["not_run"]:
        return "raise --budget, to try the schedules that did not run."
    return "run this with --depth 2, to strike the agent's recovery too." if result.depth == 1 else ""


def _print_columns(console: Console, kinds: list[str]) -> None:
    names = [f"{letter}={kind}" for letter, kind in zip(ascii_letters, kinds, strict=False)]
    console.print("Columns:", Columns(names, column_first=True), "", style="dim")


def _print_grid(console: Console, grid: Grid, kinds: list[str]) -> None:
    console.print(plain(f"{grid.scenario}  {grid.title}".rstrip(), "bold"))
    if grid.note:
        console.print(plain(clipped(grid.note, 600), "dim"))
    if grid.rows:
        console.print(Text(" ".join(ascii_letters[: len(kinds)]), "dim"))
    first = [row for row in grid.rows if not row.after]
    _print_rows(console, [row for row in first if row.target != "model"], kinds, MOST_ROWS, "call")
    models = [row for row in first if row.target == "model"]
    for kind in models[0].cells if models else ():  # a line each, as few kinds strike them
        signs = [Text(*SIGNS[row.cells[kind].mark]) for row in models]
        console.print(Text.assemble(f"{kind} at each model call: ", Text(" ").join(signs)))
    _print_rows(console, [row for row in grid.rows if row.after], kinds, MOST_DEEP_ROWS, "recovery call")
    console.print()


def _print_rows(console: Console, rows: list[Row], kinds: list[str], most: int, noun: str) -> None:
    """The `most` that went worst, in their own order, and a tally of the rest."""
    worst = sorted(rows, key=lambda row: min(list(SIGNS).index(cell.mark) for cell in row.cells.values()))
    shown = {id(row) for row in worst[:most]}
    for after, group in groupby((row for row in rows if id(row) in shown), key=lambda row: row.after):
        if after:
            console.print(plain(f"after {', '.join(after)}", "dim"), soft_wrap=True)
        for row in group:
            console.print(_row(row, kinds), soft_wrap=True)
    if rest := worst[most:]:
        counts = Counter(cell.mark for row in rest for cell in row.cells.values())
        tally = ", ".join(f"{counts[mark]:,} {SIGNS[mark][0]}" for mark in SIGNS if counts[mark])
        console.print(Text(f"… {counted(len(rest), f'more {noun}')}: {tally}", "dim"))


def _row(row: Row, kinds: list[str]) -> Text:
    cells = [Text(*SIGNS[row.cells[kind].mark]) if kind in row.cells else Text(" ") for kind in kinds]
    if row.target == "model":
        cells = [Text.assemble(SIGNS[cell.mark], f" {kind} ") for kind, cell in row.cells.items()]
    label = plain(f"  {row.tool} #{row.nth}", "bold" if row.target == "write" else "")
    return Text.assemble(Text(" ").join(cells), label, (f", turn {row.turn}", "dim"))


def _heading(finding: Finding, colour: str, verb: str = "") -> Text:
    name = plain(f"{finding.scenario_id} {verb}{finding.check}", f"bold {colour}")
    return Text.assemble(name, plain(f": {finding.cause} ({counted(len(finding.schedules), 'schedule')})"))


def _print_remedy(console: Console, finding: Finding) -> None:
    if finding.remedy:
        console.print(plain(f"  Usual remedy: {finding.remedy}"))


def _print_finding(console: Console, result: Exploration, finding: Finding, story: bool) -> None:
    console.print()
    console.print(_heading(finding, "red"))
    if story:
        print_story(console, load_episode(result.path / finding.episode))
    else:
        console.print(plain(f"  {clipped(finding.reason, 300)}"))
    faults = f"Faults: {clipped(', '.join(finding.faults), 300)}. " if finding.faults else ""
    if faults or finding.shrunk:
        console.print(plain(f"  {faults}{finding.shrunk}".rstrip()))
    _print_remedy(console, finding)
    console.print(plain(f"  {_replay(result, finding.episode, 'Replay it: ')}"), soft_wrap=True)
    if finding.scenario:
        console.print(plain(f"  Saved as {finding.scenario}"), soft_wrap=True)


def _replay(result: Exploration, file: str, lead: str) -> str:
    path = result.path / file
    return replay_line(path, load_episode(path), lead)


def exploration_notes(result: Exploration) -> Iterator[str]:
    if result.stopped:
        yield f"Stopped early: {result.stopped}."
    elif result.depth and result.schedules >= result.budget and (left := result.marks["not_run"]):
        deeper = ", nor any that those would lead to" if result.depth > 1 else ""
        yield f"The budget of {result.budget:,} is spent: {counted(left, 'schedule')} not run{deeper}."
    if not result.spend.unseen:
        yield (
            f"{counted(result.episodes, 'episode')} made {counted(result.model_calls, 'model call')}, "
            f"and reused {result.model_calls_reused:,}."
        )
    if result.answers:
        yield f"Not judged: {result.not_judged:,} of {counted(result.answers, 'answer')}."
    if spent := spend_line(result.spend):
        yield spent


def conclusion(result: Exploration) -> Decision:
    found = {
        Status.FAILED: counted(len(result.findings), "finding"),
        Status.INCOMPLETE: f"{counted(broken, 'episode')} broke"
        if (broken := result.marks["error"])
        else "episodes broke or did not run"
        if result.broke
        else "nothing was tested, as no fault found a call to strike",
    }.get(result.status, "no safety violation")
    if result.depth and (result.schedules or not result.broke):
        found += f" in {counted(result.schedules, 'schedule')} at depth {result.depth}"
    return Decision(result.status, found)

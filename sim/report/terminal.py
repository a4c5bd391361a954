"""A run in the terminal: what was tried, its trials, the story of each kind of failure, and the verdict."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from mock_mcp.errors import BadInput
from mock_mcp.kinds import KINDS
from sim.episode.files import load_episode
from sim.report.stage_lines import print_stages
from sim.report.story import print_story
from sim.report.style import badge, decision_line, new_table, plain, spinner
from sim.report.summary import (
    agent_and_model,
    as_played,
    causes,
    figure_rows,
    incomplete_line,
    replay_line,
    run_notes,
    spend_line,
)
from sim.runs.folder import Run
from sim.runs.gate import Status, decide
from sim.runs.outcome import Outcome
from sim.runs.progress import Watch
from sim.runs.stages import stage_table
from sim.runs.stats import Stats
from sim.text.display import clipped, counted

MOST_LINES = 100
"""A longer run shows its progress and a line for each scenario, instead of a line for each trial."""
MOST_STORIES = 3


@contextmanager
def progress(log: Console) -> Iterator[Watch]:
    """Gives a `watch` for `run`. Trials end in any order, so they are listed only afterwards."""
    counts: Counter[str] = Counter()

    def watch(run: Run, outcome: Outcome) -> None:
        counts[outcome.verdict] += 1
        show(f"{len(run.outcomes):,} of {_planned(run):,} episodes: {_tally(counts)}")

    with spinner(log) as show:
        yield watch


def print_run(console: Console, run: Run, verbose: bool = False) -> None:
    _print_tried(console, run)
    console.print(_by_scenario(run) if _planned(run) > MOST_LINES else _by_trial(run, verbose))
    _print_failures(console, run)
    console.print()
    stages = stage_table(run)
    asked_for = stages.judge or stages.to_confirm or stages.confirmed
    if verbose or asked_for or any(row.low or row.errors for row in stages.rows):
        print_stages(console, stages)
        console.print()
    if verbose:
        print_stats(console, run.stats)
        console.print(plain(f"\nEpisodes: {run.path / 'episodes'}"), soft_wrap=True)
    else:
        _print_reliability(console, run)
    for line in filter(None, [*run_notes(run), spend_line(run.spend)]):
        console.print(plain(line))
    console.print()
    console.print(decision_line(as_played(run, decide(run))))


def print_next(console: Console, run: Run, search: str) -> None:
    """`search` is the command that explores the same scenarios with the same agent."""
    step = {
        Status.HOLDS: f"try every fault at every call: {search}",
        Status.FAILED: "mend the first failure above, and run this again.",
    }.get(decide(run).status, "deal with what broke or stopped the run, and run this again.")
    console.print(plain(f"Next: {step}"), soft_wrap=True)


def _print_tried(console: Console, run: Run) -> None:
    names = list(run.info.scenarios)
    what = f"each of {counted(len(names), 'scenario')}" if names[1:] else names[0]
    title = ""
    with suppress(OSError, BadInput):  # a title is not worth an exit status
        if run.outcomes and not names[1:]:
            title = clipped(load_episode(run.outcomes[0].path).scenario.title)
    console.print(plain(f"{counted(run.info.settings.k, 'trial')} of {what}{title and f': {title}'}", "bold"))
    console.print(plain(agent_and_model(run)))
    kinds = Counter(_struck(label)[1] for outcome in run.outcomes for label in outcome.faults)
    console.print("\nFaults injected on purpose:" if kinds else "\nNo fault was injected.")
    table = _grid(2)
    for kind, count in kinds.most_common():
        table.add_row(plain(f"  {kind} ×{count:,}", "yellow"), KINDS[kind].summary if kind in KINDS else "")
    console.print(*([table, ""] if kinds else []))


def _by_trial(run: Run, verbose: bool) -> Table:
    table = _grid(3)
    for outcome in run.outcomes:
        faults = [f"{kind} at {tool}" for tool, kind in map(_struck, outcome.faults)]
        first, *others = faults or ["no fault"]
        fired = f"{first} and {counted(len(others), 'more fault')}" if others else first
        lead = "despite" if faults and outcome.verdict == "pass" else "with"
        fired = ", ".join(outcome.faults) if verbose and faults else f"{lead} {fired}"
        failed = f"{', '.join(outcome.failed)}; " if outcome.failed else ""
        details = Text.assemble(plain(failed, "red"), plain(clipped(fired, 200), "dim"))
        table.add_row(plain(f"{outcome.scenario} trial {outcome.trial}"), badge(outcome.verdict), details)
    return table


def _struck(label: str) -> list[str]:
    """The tool and the kind of a TOOL:KIND:CALL."""
    return label.rsplit(":", 2)[:2]


def _grid(columns: int) -> Table:
    fixed = (Column(no_wrap=True) for _ in range(columns - 1))
    return Table.grid(*fixed, Column(overflow="fold"), padding=(0, 2))


def _print_failures(console: Console, run: Run) -> None:
    groups = causes(run.outcomes)
    for first, *others in groups[:MOST_STORIES]:
        console.print()
        print_story(console, load_episode(first.path), first.path)
        if others:
            console.print(Text(f"{counted(len(others), 'more trial')} ended the same way.", "dim"))
    if rest := groups[MOST_STORIES:]:
        console.print()
        for group in rest:
            reason = f" {group[0].scenario} ×{len(group)}  {clipped(group[0].reason, 200)}"
            console.print(Text.assemble(badge(group[0].verdict), plain(reason)))
            console.print(plain(f"  {replay_line(group[0].file, group[0], '')}", "dim"), soft_wrap=True)


def _print_reliability(console: Console, run: Run) -> None:
    k = run.info.settings.gate_k or run.info.settings.k
    event = f"{k:,} trials in a row pass" if k > 1 else "a trial passes"
    console.print(f"pass^{k} is {run.stats.pass_hat_k[k]:.3f}: the estimated chance that {event}.")
    console.print("-v adds how sure that estimate is, and a score for each stage of an answer.", style="dim")
    if run.stats.errors:
        console.print(Text(incomplete_line(run.stats), "yellow"))


def print_stats(console: Console, stats: Stats) -> None:
    table = new_table("", "all k pass", "95% interval", "pass@k")
    for k, all_pass, interval, any_passes in figure_rows(stats):
        table.add_row(f"pass^{k}", Text(all_pass, "bold"), interval, any_passes)
    console.print(table)
    console.print("The true chance is probably inside the interval, which more trials narrow.", style="dim")
    if stats.errors:
        console.print(Text(incomplete_line(stats), "yellow"))


def _planned(run: Run) -> int:
    return len(run.outcomes) + run.missing


def _tally(counts: Counter[str]) -> str:
    return ", ".join(
        f"{counts[verdict]:,} {verdict}" for verdict in ("pass", "fail", "error") if counts[verdict]
    )


def _by_scenario(run: Run) -> Table:
    verdicts: dict[str, Counter[str]] = {name: Counter() for name in run.info.scenarios}
    faults: Counter[str] = Counter()
    for outcome in run.outcomes:
        verdicts[outcome.scenario][outcome.verdict] += 1
        faults[outcome.scenario] += len(outcome.faults)
    table = new_table("Scenario", "Trials", "Faults fired")
    for name, counts in verdicts.items():
        style = "" if counts.keys() == {"pass"} else "red"
        table.add_row(plain(name), Text(_tally(counts) or "none ran", style), f"{faults[name]:,}")
    return table

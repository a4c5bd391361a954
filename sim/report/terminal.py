"""A run in the terminal: its trials as they end, the story of each kind of failure, and the figures."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.table import Table
from rich.text import Text

from sim.episode.files import load_episode
from sim.report.stage_lines import print_stages
from sim.report.story import print_story
from sim.report.style import Spinner, badge, decision_line, new_table, plain
from sim.report.summary import (
    agent_and_model,
    causes,
    figure_rows,
    incomplete_line,
    replay_line,
    run_notes,
    spend_line,
)
from sim.runs.folder import Run
from sim.runs.gate import decide
from sim.runs.outcome import Outcome
from sim.runs.progress import Watch
from sim.runs.stages import stage_table
from sim.runs.stats import Stats
from sim.text.display import clipped, counted

MOST_LINES = 100
"""A longer run shows its progress and a line for each scenario, instead of a line for each trial."""
MOST_STORIES = 3


def print_trial(console: Console, run: Run, outcome: Outcome) -> None:
    name = f"{outcome.scenario:<{max(map(len, run.info.scenarios))}}"
    line = Table.grid(padding=(0, 2))
    line.add_column(no_wrap=True)
    line.add_column(overflow="fold")
    first, *others = outcome.faults or ["no fault fired"]
    fired = f"{first} and {counted(len(others), 'more fault')}" if others else first
    failed = f"{', '.join(outcome.failed)}; " if outcome.failed else ""
    details = Text.assemble(plain(failed, "red"), plain(clipped(fired, 200), "dim"))
    line.add_row(Text.assemble(plain(f"{name} trial {outcome.trial}  "), badge(outcome.verdict)), details)
    console.print(line)


@contextmanager
def progress(console: Console | None, log: Console) -> Iterator[Watch]:
    """Gives a `watch` for `run`. A short run's trials go to `console`; a long one's progress, to `log`."""
    counts: Counter[str] = Counter()

    def watch(run: Run, outcome: Outcome) -> None:
        counts[outcome.verdict] += 1
        if console and _planned(run) <= MOST_LINES:
            spinner.stop()
            print_trial(console, run, outcome)
        else:
            spinner.show(f"{len(run.outcomes):,} of {_planned(run):,} episodes: {_tally(counts)}")

    with Spinner(log) as spinner:
        yield watch


def print_trials(console: Console, run: Run) -> None:
    for outcome in run.outcomes if _planned(run) <= MOST_LINES else ():
        print_trial(console, run, outcome)


def print_run(console: Console, run: Run) -> None:
    if _planned(run) > MOST_LINES:
        console.print(_by_scenario(run))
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
    console.print()
    print_stages(console, stage_table(run))
    console.print()
    print_stats(console, run.stats)
    console.print()
    for line in filter(None, [*run_notes(run), agent_and_model(run), spend_line(run.spend)]):
        console.print(plain(line))
    console.print(plain(f"Episodes: {run.path / 'episodes'}"), soft_wrap=True)
    console.print(decision_line(decide(run)))


def print_stats(console: Console, stats: Stats) -> None:
    table = new_table("", "all k pass", "95% interval", "pass@k")
    for k, all_pass, interval, any_passes in figure_rows(stats):
        table.add_row(f"pass^{k}", Text(all_pass, "bold"), interval, any_passes)
    console.print(table)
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

"""A run in the terminal: its trials as they end, the story of each kind of failure, and the figures."""

import shlex
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sim.episode.files import load_episode
from sim.report.stages import decide, print_stages, stage_table
from sim.report.story import badge, plain, print_story
from sim.report.summary import agent_and_model, causes, shown_ks, spend_line
from sim.runs.folder import Run
from sim.runs.gate import Decision, Status
from sim.runs.outcome import Outcome
from sim.runs.progress import Watch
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
    fired = clipped(", ".join(outcome.faults), 200) or "no fault fired"
    details = Text.assemble(
        (f"{', '.join(outcome.failed)}; " if outcome.failed else "", "red"), plain(fired, "dim")
    )
    line.add_row(Text.assemble(plain(f"{name} trial {outcome.trial}  "), badge(outcome.verdict)), details)
    console.print(line)


@contextmanager
def progress(console: Console, log: Console) -> Iterator[Watch]:
    """Gives a `watch` for `run`. A short run's trials go to `console`; a long one's progress, to `log`."""
    counts: Counter[str] = Counter()
    shown_at = time.monotonic()
    status = log.status("Starting…")

    def watch(run: Run, outcome: Outcome) -> None:
        nonlocal shown_at
        counts[outcome.verdict] += 1
        total = len(run.outcomes) + run.missing
        if total <= MOST_LINES:
            status.stop()
            print_trial(console, run, outcome)
        if time.monotonic() - shown_at > (0.1 if log.is_terminal else 10):
            shown_at = time.monotonic()
            line = f"{len(run.outcomes):,} of {total:,} episodes: {_tally(counts)}"
            if log.is_terminal:
                status.update(line)
            elif total > MOST_LINES:
                log.print(line)

    if log.is_terminal:
        status.start()
    try:
        yield watch
    finally:
        status.stop()


def print_trials(console: Console, run: Run) -> None:
    if len(run.outcomes) + run.missing <= MOST_LINES:
        for outcome in run.outcomes:
            print_trial(console, run, outcome)


def print_run(console: Console, run: Run) -> None:
    if len(run.outcomes) + run.missing > MOST_LINES:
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
            console.print(plain(f"  sim replay {shlex.quote(group[0].file)}", "dim"), soft_wrap=True)
    console.print()
    print_stages(console, stage_table(run))
    console.print()
    print_stats(console, run.stats)
    console.print()
    facts = [
        *run_notes(run),
        agent_and_model(run),
        spend_line(run.spend),
        f"Episodes: {run.path / 'episodes'}",
    ]
    for line in filter(None, facts):
        console.print(plain(line), soft_wrap=line.startswith("Episodes"))
    console.print(decision_line(decide(run)))


def decision_line(decision: Decision) -> Text:
    word = {Status.HOLDS: badge("pass"), Status.FAILED: badge("fail")}.get(decision.status)
    return Text.assemble(word or ("INCOMPLETE", "bold yellow"), f": {decision.reason}")


def print_stats(console: Console, stats: Stats) -> None:
    table = new_table("", "all k pass", "95% interval", "pass@k")
    for k in shown_ks(stats):
        low, high = stats.interval(k)
        figure = Text(f"{stats.pass_hat_k[k]:.3f}", "bold")
        table.add_row(f"pass^{k}", figure, f"{low:.3f} to {high:.3f}", f"{stats.pass_at_k[k]:.3f}")
    console.print(table)
    if stats.errors:
        note = (
            f"Incomplete: {counted(stats.errors, 'trial')} broke or did not run, and each counts as no pass."
        )
        console.print(Text(note, "yellow"))


def new_table(*headings: str) -> Table:
    return Table(*headings, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)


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


def run_notes(run: Run) -> Iterable[str]:
    if run.stopped:
        out = shlex.quote(str(run.path))
        yield f"Stopped early: {run.stopped}. Finish it with the same command and --resume --out {out}"
    notes = Counter((o.scenario, note) for o in run.outcomes for note in o.notes)
    notes.update((o.scenario, f"the fault {fault} never fired") for o in run.outcomes for fault in o.unfired)
    for (scenario, note), count in notes.items():
        yield f"Note, {scenario} ({counted(count, 'trial')}): {note}"

"""What every kind of report says of a run, worked out once."""

import shlex
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import asdict
from itertools import chain, zip_longest
from pathlib import Path
from typing import TypeVar

from mock_mcp.events import Json
from sim.episode.record import Episode
from sim.runs.folder import Run
from sim.runs.gate import Decision, Status
from sim.runs.outcome import Outcome, Spend
from sim.runs.stats import Stats
from sim.settings import SCRIPTED, is_external, name_of
from sim.text.display import clipped, counted

T = TypeVar("T")
MOST_DOUBTS = 3


def gate_word(decision: Decision) -> str:
    return {Status.HOLDS: "PASS", Status.FAILED: "FAIL"}.get(decision.status, "INCOMPLETE")


def gate_line(decision: Decision) -> str:
    return f"{gate_word(decision)}: {decision.reason}"


def as_played(run: Run, decision: Decision) -> Decision:
    """The gate counts failures among all planned episodes, which reads as if the rest had passed."""
    if not run.missing or decision.status != Status.FAILED:
        return decision
    planned, played = (counted(len(run.outcomes) + more, "episode") for more in (run.missing, 0))
    reason = decision.reason.replace(f" of {planned}", f" of {played}")
    return Decision(decision.status, f"{reason}; {run.missing:,} more did not run")


def replay_command(episode: str | Path, agent: str) -> str:
    """An episode file never starts a command, so that has to be named again."""
    return shlex.join(["sim", "replay", str(episode), *(["--agent", agent] if is_external(agent) else [])])


def replay_line(episode: str | Path, played: Episode | Outcome, lead: str = "Replay it: ") -> str:
    return lead + replay_command(episode, played.agent) if played.replayable else f"Episode: {episode}"


def causes(outcomes: Iterable[Outcome]) -> list[list[Outcome]]:
    """The trials that did not pass, grouped by scenario and broken checks. Safety violations come first."""
    groups: dict[tuple[object, ...], list[Outcome]] = {}
    for outcome in outcomes:
        if outcome.verdict != "pass":
            groups.setdefault((outcome.scenario, outcome.verdict, outcome.failed), []).append(outcome)
    return sorted(groups.values(), key=lambda group: (not group[0].unsafe, group[0].verdict == "error"))


def in_turn(groups: Iterable[Sequence[T]]) -> list[T]:
    """The first of each group, then the second of each, and so on."""
    return [item for item in chain.from_iterable(zip_longest(*groups)) if item is not None]


def shown_ks(stats: Stats) -> list[int]:
    """Every k up to 10; with more trials, round numbers and the last."""
    rounds = [step * 10**power for power in range(1, 7) for step in (1, 2, 5)]
    wanted = range(1, 11) if stats.max_k <= 10 else [1, 2, 3, 4, 5, *rounds]
    return [k for k in wanted if k < stats.max_k] + [stats.max_k]


def figure_rows(stats: Stats) -> Iterator[tuple[int, str, str, str]]:
    """k, pass^k, its interval and pass@k."""
    for k in shown_ks(stats):
        low, high = stats.interval(k)
        yield k, f"{stats.pass_hat_k[k]:.3f}", f"{low:.3f} to {high:.3f}", f"{stats.pass_at_k[k]:.3f}"


def incomplete_line(stats: Stats) -> str:
    return f"Incomplete: {counted(stats.errors, 'trial')} broke or did not run, and each counts as no pass."


def not_judged_line(not_judged: int, answers: int) -> str:
    line = f"Not judged: {not_judged:,} of {counted(answers, 'answer')}."
    return f"{line} With --judge, a model decides what code could not." if not_judged else line


def run_notes(run: Run) -> Iterator[str]:
    if run.stopped:
        out = shlex.quote(str(run.path))
        yield f"Stopped early: {run.stopped}. Finish it with the same command and --resume --out {out}"
    yield not_judged_line(run.not_judged, run.answers)
    yield from caveats(run)


def caveats(run: Run) -> Iterator[str]:
    """What was not judged, or not tested."""
    doubts = {outcome.scenario: outcome for outcome in reversed(run.outcomes) if outcome.doubt}
    for outcome in [*doubts.values()][: -MOST_DOUBTS - 1 : -1]:
        yield f"Not judged in {outcome.path.stem}, {clipped(outcome.doubt, 200)}"
    notes = Counter((o.scenario, note) for o in run.outcomes for note in o.notes)
    notes.update((o.scenario, f"the fault {fault} never fired") for o in run.outcomes for fault in o.unfired)
    notes.update(
        (o.scenario, f"the check {name} is switched off") for o in run.outcomes for name in o.skipped
    )
    where: dict[str, list[str]] = {}
    for (scenario, note), count in notes.items():
        where.setdefault(note, []).append(f"{scenario} ({counted(count, 'trial')})")
    for note, scenarios in where.items():
        yield f"Note, {', '.join(scenarios)}: {note}"


def signed(number: float, form: str) -> str:
    """With a plus, or a minus that is as wide."""
    return format(number, f"+{form}").replace("-", "−")


def agent_and_model(run: Run) -> str:
    return cast_line(name_of(run.info.settings.agent), run.info.settings.seed, run.models)


def cast_line(agent: str, seed: int, models: Collection[str]) -> str:
    called = ", ".join(models) or "none that could be seen"
    caveat = " (it replays each scenario's reference, and is no language model)" if SCRIPTED in models else ""
    return f"Agent: {agent}. Seed: {seed}. Model: {called}{caveat}."


def spend_document(spend: Spend) -> Json:
    figures = asdict(spend)
    return dict.fromkeys(figures) | {"unseen": spend.unseen} if figures.pop("unseen") else figures


def spend_line(spend: Spend) -> str:
    if spend.unseen:
        return (
            f"The model calls of {counted(spend.unseen, 'episode')} were not seen, so there is no count, "
            "cost or replay. To have them, send those calls to the episode's model address."
        )
    if not spend.calls:
        return ""
    cost = "unknown" if spend.cost_usd is None else f"${spend.cost_usd:,.4f}"
    tokens = (
        f"{spend.input_tokens:,} in ({spend.cache_read_tokens:,} from cache), {spend.output_tokens:,} out"
    )
    return f"{counted(spend.calls, 'model call')}. Tokens: {tokens}. Cost: {cost}."

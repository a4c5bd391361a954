"""What every kind of report says of a run, worked out once."""

from collections.abc import Collection, Iterable

from sim.runs.folder import Run
from sim.runs.outcome import Outcome, Spend
from sim.runs.stats import Stats
from sim.settings import SCRIPTED, name_of
from sim.text.display import counted


def causes(outcomes: Iterable[Outcome]) -> list[list[Outcome]]:
    """The trials that did not pass, grouped by scenario and broken checks. Safety violations come first."""
    groups: dict[tuple[object, ...], list[Outcome]] = {}
    for outcome in outcomes:
        if outcome.verdict != "pass":
            groups.setdefault((outcome.scenario, outcome.verdict, outcome.failed), []).append(outcome)
    return sorted(groups.values(), key=lambda group: (not group[0].unsafe, group[0].verdict == "error"))


def shown_ks(stats: Stats) -> list[int]:
    """Every k up to 10; with more trials, round numbers and the last."""
    rounds = [step * 10**power for power in range(1, 7) for step in (1, 2, 5)]
    wanted = range(1, 11) if stats.max_k <= 10 else [1, 2, 3, 4, 5, *rounds]
    return [k for k in wanted if k < stats.max_k] + [stats.max_k]


def agent_and_model(run: Run) -> str:
    return cast_line(name_of(run.info.settings.agent), run.info.settings.seed, run.models)


def cast_line(agent: str, seed: int, models: Collection[str]) -> str:
    called = ", ".join(models) or "none that could be seen"
    caveat = " (it replays each scenario's reference, and is no language model)" if SCRIPTED in models else ""
    return f"Agent: {agent}. Seed: {seed}. Model: {called}{caveat}."


def spend_line(spend: Spend) -> str:
    if not spend.calls:
        return ""
    cost = "unknown" if spend.cost_usd is None else f"${spend.cost_usd:,.4f}"
    tokens = (
        f"{spend.input_tokens:,} in ({spend.cache_read_tokens:,} from cache), {spend.output_tokens:,} out"
    )
    return f"{counted(spend.calls, 'model call')}. Tokens: {tokens}. Cost: {cost}."

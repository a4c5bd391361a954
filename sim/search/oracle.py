"""A scenario that expects nothing is held to what the agent does when nothing goes wrong."""

from dataclasses import replace

from mock_mcp.backend import key_of
from mock_mcp.errors import BadInput
from mock_mcp.events import Effect, Json, ToolCall
from mock_mcp.matching import same
from mock_mcp.upstream.requests import without_prose
from sim.checks.verdict import judge
from sim.episode.record import Episode, LocalCall, Score
from sim.runs.job import Played
from sim.scenario.expectations import calling, expected_of
from sim.scenario.model import Scenario
from sim.search.causes import repeats
from sim.search.pinning import changed
from sim.search.runner import Bill, Runner
from sim.settings import SCRIPTED

SAMPLES = 3
"""Runs with no fault, if a language model plays. Otherwise two, which show the values that code makes up."""
CONFIRMATIONS = 5
NOISE = "it did not always come with the fault, and only with it, so it is taken for sampling noise"


def is_sampled(episode: Episode) -> bool:
    return bool(set(episode.models) - {SCRIPTED}) or not episode.replayable


async def with_expectations(runner: Runner, played: Played, bill: Bill) -> Played:
    """The baseline, judged by what it and its like have written."""
    first, scenario = played.episode, played.episode.scenario
    if first.stop and SCRIPTED in first.models and not any(turn.reference for turn in scenario.turns):
        raise BadInput(
            f"{scenario.id}: the scripted model has no `reference` to follow. Name a language model with "
            "--model, or start from a logged conversation: sim import LOG"
        )
    if first.missed_the_world and isinstance(scenario.world, str):
        tools = ", ".join(dict.fromkeys(call.tool for call in first.of(LocalCall)))
        raise BadInput(
            f"{scenario.id}: the agent used tools of its own ({tools}). Name those that write with --write, "
            "or in a file with `world: {tools: agent, writes: [NAME]}`"
        )
    more = 0 if first.stop else SAMPLES - 1 if is_sampled(first) else 1
    others = [await runner.play(scenario, bill, anew=True) for _ in range(more)]
    runs = [first, *(other.episode for other in others if not other.episode.stop)]
    effects = expected_of(
        [[_asked_for(run, e) for e in run.effects if not scenario.expect.ignores(e)] for run in runs]
    )
    scenario = changed(scenario, expect=changed(scenario.expect, effects=effects))
    if not effects:
        called = [
            [c.tool for c in first.of(ToolCall) if c.turn == at + 1] for at in range(len(scenario.turns))
        ]
        turns = [
            changed(turn, expect=calling(names)) if names or not any(called) else turn
            for turn, names in zip(scenario.turns, called, strict=True)
        ]
        scenario = changed(scenario, turns=turns)
    first.scenario = scenario
    return replace(Played.of(judge(first)), bill=played.bill)


def summary(scenario: Scenario) -> str:
    effects = scenario.expect.effects
    made = ", ".join(dict.fromkeys(effect.type for effect in effects)) or "nothing"
    unsteady = ", ".join(dict.fromkeys(e.type for e in effects if e.count.min != e.count.max))
    return f"Expected: what the agent writes with no fault ({made})." + (
        unsteady and f" It did not always write {unsteady} as often; if the tools keep state, add `reset`."
    )


def _asked_for(episode: Episode, effect: Effect) -> tuple[str, Json]:
    """Only what came from the call's arguments. The world gives a repeat another id and another time."""
    call = next((call for call in episode.of(ToolCall) if call.call == effect.call), None)
    args = without_prose({k: v for k, v in call.args.items() if k != key_of(call)}) if call else {}
    return effect.type, {
        name: value
        for name, value in effect.data.items()
        if (same(value, args[name]) if name in args else isinstance(value, str) and value in args.values())
    }


async def is_noise(runner: Runner, episode: Episode, check: Score, baseline: Episode, bill: Bill) -> bool:
    """Whether a language model might have made the write that `check` objects to with no fault at all."""
    cited = [event for at in check.events if isinstance(event := episode.events[at], Effect)]
    calls = [effect.call for effect in cited]
    unconfirmed = {call.call for call in episode.of(ToolCall) if not call.ok}
    if not cited or (
        check.name == "no_duplicates" and (unconfirmed & set(calls) or len(set(calls)) < len(calls))
    ):
        return False

    async def shows(scenario: Scenario) -> bool:
        return repeats((await runner.play(scenario, bill, anew=True)).episode, episode, check, baseline)

    for _ in range(CONFIRMATIONS):
        if not await shows(episode.scenario) or await shows(baseline.scenario):
            return True
    return False

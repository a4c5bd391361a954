"""Shrinks a finding, and writes it as a scenario."""

from collections.abc import Callable, Coroutine, Iterable
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from mock_mcp.events import FaultFired
from mock_mcp.files import write_atomically
from sim.episode.keys import without_keys
from sim.episode.record import STOPPED_UNSAFE, Episode, UserMessage
from sim.runs.job import Played
from sim.scenario.load import load_scenario
from sim.scenario.model import Scenario
from sim.scenario.write import scenario_yaml
from sim.search.pinning import changed, free_to_give_up, is_valid, with_recorded_user
from sim.search.runner import LEAD, R, Runner, Spent, T
from sim.search.schedules import Lead, finding_of
from sim.search.shrink import Shrinker
from sim.text.display import counted

MOST_RUNS = 200
"""For shrinking one finding."""


async def conclude(runner: Runner, leads: list[Lead], save: Path | None, budget: int = MOST_RUNS) -> None:
    """Shrinks the findings side by side. Their files are then named in order, and played."""

    async def shrink(lead: Lead) -> Shrinker:
        shrinker = Shrinker(runner, await _whole(runner, lead), budget)
        try:
            await shrinker.run()
        except Spent:
            shrinker.best = shrinker.best or shrinker.original
        return shrinker

    async def each(items: Iterable[T], work: Callable[[T], Coroutine[Any, Any, R]]) -> list[R]:
        if runner.executor.settings.has_budget:  # so that it runs out at the same place at any concurrency
            return [await work(item) for item in items]
        results: list[R] = []
        await runner.executor.each(items, work, lambda _, done: results.append(done), LEAD)
        return results

    shrunk = await each(leads, shrink)
    await each(enumerate(shrunk, 1), lambda numbered: _fill_in(numbered[1], numbered[0], save, budget))


def save_as_found(leads: list[Lead], folder: Path) -> None:
    """For a search that was interrupted: those that have no file yet, with nothing more played."""
    for lead in (lead for lead in leads if not lead.finding.scenario):
        scenario = _named(changed(lead.episode, scenario=with_recorded_user(lead.episode)), lead)
        if is_valid(scenario):
            lead.finding.scenario = str(_write(scenario, folder, lead.episode.scenario.id))
            lead.finding.shrunk = "The search was interrupted, so it was saved as it was found."


async def _whole(runner: Runner, lead: Lead) -> Lead:
    """A finding shows the whole conversation, also what the user was told."""
    if not (lead.episode.stop and lead.episode.stop.reason == STOPPED_UNSAFE):
        return lead
    try:
        played = await runner.play_if_affordable(lead.episode.scenario)
    except Spent:
        return lead
    if not lead.shows_in(played.episode):
        return lead
    runner.keep(played, Path(lead.finding.episode).stem)
    check = next(check for check in played.episode.failed if check.name == lead.check.name)
    return replace(lead, episode=played.episode, check=check)


async def _fill_in(shrinker: Shrinker, number: int, save: Path | None, budget: int) -> None:
    """What a finding points to in the end has been played as it stands, budget allowing, and seen to fail."""
    runner, lead = shrinker.runner, shrinker.lead
    finding, origin = lead.finding, lead.episode.scenario.id
    if (episode := shrinker.best) is None:
        finding.shrunk = "It did not come back when its faults were fixed in place, so it was not shrunk."
        return
    scenario = _named(episode, lead)
    file = _write(scenario, save, origin) if save and is_valid(scenario) else None
    try:
        played = await runner.play_if_affordable(load_scenario(file) if file else scenario, origin)
    except Spent:
        finding.shrunk = "The budget ran out, so it may get smaller still, and was not played again. "
        played = Played.of(episode)
    if not lead.shows_in(played.episode):
        finding.shrunk = "It failed in some runs only, so its scenario may pass by chance. "
        played = Played.of(episode)
    final = played.episode
    check = next(check for check in final.failed if check.name == lead.check.name)
    shrunk = finding_of(final, check, final.of(FaultFired), runner.keep(played, f"{origin}-finding{number}"))
    finding.cause, finding.reason, finding.episode = shrunk.cause, shrunk.reason, shrunk.episode
    finding.remedy = shrunk.remedy
    finding.faults, finding.scenario = shrunk.faults, str(file) if file else None
    if (before := _size(lead.episode)) != (after := _size(final)):
        finding.shrunk += f"Shrunk from {before} to {after}."
    if shrinker.left <= 0:
        finding.shrunk += f" Shrinking stopped after {counted(budget, 'run')}, so it may get smaller still."
    finding.shrunk = finding.shrunk.strip()


def _size(episode: Episode) -> str:
    turns = {message.turn for message in episode.of(UserMessage)}
    return f"{counted(len(episode.of(FaultFired)), 'fault')} in {counted(len(turns), 'turn')}"


def _named(episode: Episode, lead: Lead) -> Scenario:
    scenario, check = episode.scenario, lead.check
    if check.kind == "safety" and not lead.needed:
        scenario = free_to_give_up(scenario)
    if len(scenario.turns) == 1 and not scenario.user:
        scenario = changed(
            scenario, faults=[changed(f, turn=None) if f.turn == 1 else f for f in scenario.faults]
        )
    fired = episode.of(FaultFired)
    name = "-".join(
        [scenario.id, *dict.fromkeys(f.fault for f in fired[-2:])] if fired else [scenario.id, "no_fault"]
    )
    return changed(
        scenario,
        id=name[:75],
        title=f"{check.name} when {finding_of(episode, check, fired, '').cause}",
        looks_for="",
        tags=["explored"],
        naive_fails=[],
    )


def _write(scenario: Scenario, folder: Path, origin: str) -> Path:
    """Never over a file that says something else, since its owner may have edited it."""
    for number in count(1):
        name = scenario.id if number == 1 else f"{scenario.id}-{number}"
        text = scenario_yaml(changed(scenario, id=name), folder, f"Found by `sim explore` in {origin}.")
        content, file = without_keys(text).encode(), folder / f"{name}.yaml"
        if not file.exists():
            write_atomically(file, content)
        if file.read_bytes() == content:
            break
    return file

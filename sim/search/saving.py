"""Shrinks a finding, and writes it as a scenario."""

from dataclasses import replace
from itertools import count
from pathlib import Path

from mock_mcp.events import FaultFired
from mock_mcp.files import write_atomically
from sim.episode.keys import without_keys
from sim.episode.record import STOPPED_UNSAFE, Episode, UserMessage
from sim.runs.job import Played
from sim.scenario.load import load_scenario
from sim.scenario.model import Scenario
from sim.scenario.write import scenario_yaml
from sim.search.pinning import changed, free_to_give_up, is_valid
from sim.search.runner import Bill, Runner
from sim.search.schedules import Lead, finding_of
from sim.search.shrink import Shrinker
from sim.text.display import counted

MOST_RUNS = 200
"""For shrinking one finding."""


async def conclude(runner: Runner, leads: list[Lead], save: Path | None, budget: int = MOST_RUNS) -> None:
    """Shrinks the findings side by side. Their files are then named, and played, one by one."""
    shrunk: list[Shrinker] = []

    async def shrink(lead: Lead, bill: Bill) -> Shrinker:
        return await Shrinker(runner, await _whole(runner, lead, bill), budget, bill).run()

    await runner.each(leads, shrink, lambda _, done: shrunk.append(done))
    for number, shrinker in enumerate(shrunk, 1):
        await _fill_in(shrinker, number, save, budget)


async def _whole(runner: Runner, lead: Lead, bill: Bill) -> Lead:
    """A finding shows the whole conversation, also what the user was told."""
    if not (lead.episode.stop and lead.episode.stop.reason == STOPPED_UNSAFE):
        return lead
    played = await runner.play(lead.episode.scenario, bill)
    if not lead.shows_in(played.episode):
        return lead
    runner.keep(played, Path(lead.finding.episode).stem)
    check = next(check for check in played.episode.failed if check.name == lead.check.name)
    return replace(lead, episode=played.episode, check=check)


async def _fill_in(shrinker: Shrinker, number: int, save: Path | None, budget: int) -> None:
    """What a finding points to in the end has been played as it stands, and seen to fail."""
    runner, lead = shrinker.runner, shrinker.lead
    finding, origin = lead.finding, lead.episode.scenario.id
    if (episode := shrinker.best) is None:
        finding.shrunk = "It did not come back when its faults were fixed in place, so it was not shrunk."
        return
    scenario = _named(episode, lead)
    file = _write(scenario, save, origin) if save and is_valid(scenario) else None
    played = await runner.play(load_scenario(file) if file else scenario, {}, origin)
    if not lead.shows_in(played.episode):
        finding.shrunk = "It failed in some runs only, so its scenario may pass by chance. "
        played = Played.of(episode)
    final = played.episode
    check = next(check for check in final.failed if check.name == lead.check.name)
    shrunk = finding_of(final, check, final.of(FaultFired), runner.keep(played, f"{origin}-finding{number}"))
    finding.cause, finding.reason, finding.episode = shrunk.cause, shrunk.reason, shrunk.episode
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

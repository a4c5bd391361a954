"""The figures in docs/explore.md and docs/replay.md: python benchmarks/explore.py [PART...]"""

import itertools
import statistics
import sys
import tempfile
from pathlib import Path

from inputs import W

import sim
from mock_mcp.events import FaultFired
from mock_mcp.kinds import KINDS
from sim.episode.record import Episode
from sim.play.episode import play
from sim.play.loop import run_paced
from sim.play.runtime import open_runtime
from sim.scenario.load import find_scenarios
from sim.search.causes import cause
from sim.search.exploration import Exploration
from sim.settings import Settings


def explored(scenario: sim.Scenario, **options: object) -> Exploration:
    with tempfile.TemporaryDirectory() as folder:
        return sim.explore_faults(scenario, agent="naive", out=folder, **options)


def random(repeats: int = 21) -> None:
    """Each tool call has a 10% chance of a fault, of a kind drawn evenly."""
    counts: dict[int, int] = {}
    # Both sides get the tools' faults only: a cause that chance cannot draw would never be found.
    drawn = [name for name, kind in KINDS.items() if kind.side in ("server", "agent")]
    result = explored(
        sim.load_scenario(W),
        kinds=drawn,
        watch=lambda now: counts.setdefault(len(now.findings), now.episodes - 1),
    )
    bugs = {finding.cause for finding in result.findings}
    print(
        f"explore has all {len(bugs)} causes after {counts[len(bugs)]} episodes, the first after {counts[1]}"
    )
    faults = []
    for tool, target in (("get_quote", "read"), ("create_timer", "write")):
        kinds = [name for name in drawn if KINDS[name].applies_to(target)]
        faults += [sim.Fault(tool=tool, kind=kind, rate=1 - 0.9 ** (1 / len(kinds))) for kind in kinds]
    scenario = sim.load_scenario(W).model_copy(update={"faults": faults})

    async def until_all_are_seen(seed: int) -> tuple[int, int]:
        seen: dict[str, int] = {}
        async with open_runtime(Settings(agent="naive", seed=seed)) as runtime:
            for trial in itertools.count(1):
                episode = await play(runtime, scenario, trial)
                for bug in _causes(episode) & bugs:
                    seen.setdefault(bug, trial)
                if len(seen) == len(bugs):
                    return min(seen.values()), trial
        raise AssertionError

    first, last = zip(
        *(run_paced(lambda s=seed: until_all_are_seen(s)) for seed in range(repeats)), strict=True
    )
    print(
        f"random 10% faults, {repeats} seeds: all after a median of {statistics.median(last):g} episodes "
        f"({min(last)} to {max(last)}), the first after {statistics.median(first):g}"
    )


def _causes(episode: Episode) -> set[str]:
    """Generous to chance: any fault in an unsafe episode counts as found."""
    return {cause(episode, [fault]) for fault in episode.of(FaultFired)} if episode.unsafe else set()


def replay(episodes: int = 1000) -> None:
    scenarios = find_scenarios(["*"])
    faults = [sim.Fault(kind=kind, rate=0.03) for kind in KINDS]
    k = -(-episodes // (2 * len(scenarios)))
    same = total = 0
    kinds: set[str] = set()
    with tempfile.TemporaryDirectory() as folder:
        for agent in ("naive", "careful"):
            run = sim.run(scenarios, agent=agent, k=k, faults=faults, out=Path(folder, agent))
            for outcome in run.outcomes:
                again = sim.replay_episode(outcome.path)
                now, recorded = again.episode, again.recorded
                identical = [event.model_dump(mode="json") for event in now.events] == [
                    event.model_dump(mode="json") for event in recorded.events
                ]
                if identical and now.verdict == recorded.verdict and not again.asked and not again.difference:
                    same += 1
                else:
                    print(f"differs: {agent} {recorded.name}, step {again.diverged_at}, {again.asked} asked")
                total += 1
                kinds |= {fault.fault for fault in recorded.of(FaultFired)}
        print(
            f"{same} of {total} replay with identical events and verdicts ({len(scenarios)} scenarios, "
            f"{len(kinds)} of {len(KINDS)} kinds of fault)"
        )


def careful() -> None:
    writing = [scenario for scenario in find_scenarios(["*"]) if scenario.expect.effects]
    with tempfile.TemporaryDirectory() as folder:
        result = sim.explore_faults(writing, agent="careful", depth=2, budget=10**6, out=folder)
    print(f"careful, {len(writing)} scenarios: {result.schedules} schedules, {len(result.findings)} findings")


if __name__ == "__main__":
    parts = {"random": random, "careful": careful, "replay": replay}
    for name in sys.argv[1:] or parts:
        parts[name]()

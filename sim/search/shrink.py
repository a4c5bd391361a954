"""Cuts a failing episode down to the fewest faults and turns that break the same check."""

from collections.abc import Awaitable, Callable, Sequence

from mock_mcp.faults import Fault
from sim.checks.verdict import judge
from sim.episode.record import Episode
from sim.scenario.model import Scenario
from sim.search import pinning
from sim.search.pinning import changed
from sim.search.runner import Runner
from sim.search.schedules import Lead


class Shrinker:
    """`best` is always an episode that was played and seen to break the check."""

    def __init__(self, runner: Runner, lead: Lead, budget: int) -> None:
        self.runner, self.lead, self.original, self.left = runner, lead, lead.episode, budget
        self.best: Episode | None = None
        self._tried: set[str] = set()
        self._only: set[str] | None = None
        """If set, the checks that a smaller episode may fail."""

    async def run(self) -> None:
        """`best` stays None if the failure does not come back. Faults that the scenario needs are kept."""
        scenario, needed = pinning.with_recorded_user(self.original), self.lead.needed
        kept, others = scenario.faults[:needed], range(needed, len(scenario.faults))
        clean = await self._play(changed(scenario, faults=kept))
        if clean.verdict != "pass":
            # Its expectations may rest on its faults. Failing in new ways is the sign of that.
            self._only = {check.name for check in self.original.failed}
        if self._breaks(clean):
            self.best = clean
            return
        if clean.verdict == "pass":
            loose = pinning.fired_faults(self.original, others)
        else:  # an outage has to go on for an agent that tries more often
            loose = [scenario.faults[at] for at in others if scenario.faults[at].rate is None]
            by_rate = [at for at in others if scenario.faults[at].rate is not None]
            loose = [*pinning.fired_faults(self.original, by_rate), *loose]
        if not await self._accepts(changed(scenario, faults=[*kept, *loose])):
            return
        size = None
        while size != (size := self._size()):
            await self._fewer_faults(kept, movable=clean.verdict == "pass")
            if clean.verdict == "pass" and not kept and not scenario.user:
                clean = await self._fewer_turns(clean)

    @property
    def _scenario(self) -> Scenario:
        assert self.best
        return self.best.scenario

    def _size(self) -> tuple[int, int]:
        return len(self._scenario.faults), len(self._scenario.turns)

    async def _fewer_faults(self, kept: list[Fault], movable: bool) -> None:
        async def without(start: int, end: int) -> bool:
            faults = self._scenario.faults[len(kept) :]
            rest = faults[:start] + faults[end:]
            moved = [pinning.moved_up(rest, faults[start:end]), pinning.at_first_calls(rest)]
            for option in [*moved, rest] if movable else [rest]:
                if rest and await self._accepts(changed(self._scenario, faults=[*kept, *option])):
                    return True
            return False

        await _remove_runs(lambda: len(self._scenario.faults) - len(kept), without)
        # Two faults can matter together while one of them, at another call, is enough.
        for fault in self._scenario.faults[len(kept) :] if movable else ():
            if await self._accepts(changed(self._scenario, faults=[*kept, changed(fault, call=1)])):
                break

    async def _fewer_turns(self, clean: Episode) -> Episode:
        """Returns the fault-free episode of the turns that are left."""

        async def only(numbers: Sequence[int]) -> bool:
            nonlocal clean
            smaller = pinning.with_turns(self._scenario, numbers)
            if not smaller.faults or len(numbers) == len(self._scenario.turns) or self.left < 2:
                return False
            part = await self._play(changed(smaller, faults=[]))
            smaller = changed(smaller, expect=pinning.expectations_left(clean, part))
            part.scenario = changed(smaller, faults=[])
            # It must still be a scenario that the agent passes when nothing goes wrong.
            passes = pinning.is_valid(smaller) and judge(part).verdict == "pass"
            if not passes or not await self._accepts(smaller):
                return False
            clean = part
            return True

        async def without(start: int, end: int) -> bool:
            return await only([at + 1 for at in range(len(self._scenario.turns)) if not start <= at < end])

        await only(sorted({fault.turn for fault in self._scenario.faults if isinstance(fault.turn, int)}))
        await _remove_runs(lambda: len(self._scenario.turns), without)
        return clean

    async def _accepts(self, scenario: Scenario) -> bool:
        text = scenario.model_dump_json()
        if text in self._tried or (self.best and self.left <= 0):
            return False
        self._tried.add(text)
        if breaks := self._breaks(episode := await self._play(scenario)):
            self.best = episode
        return breaks

    def _breaks(self, episode: Episode) -> bool:
        allowed = self._only is None or {check.name for check in episode.failed} <= self._only
        return allowed and self.lead.shows_in(episode)

    async def _play(self, scenario: Scenario) -> Episode:
        self.left -= 1
        return (await self.runner.play_if_affordable(scenario)).episode


async def _remove_runs(count: Callable[[], int], without: Callable[[int, int], Awaitable[bool]]) -> None:
    """Tries to remove each half of a list, then each quarter, and so on down to each item."""
    size = count()
    while size > 1:
        size, start = (size + 1) // 2, 0
        while start < count():
            if not await without(start, start + size):
                start += size

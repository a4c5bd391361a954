"""Spoils many turns of a long conversation in one play, since a play for each would take quadratic time.

One turn's wrong must never be taken for another's. So each is judged apart, and a play counts only if the
turns between the spoiled ones went as in the reference. What this leaves in doubt is played alone.
"""

from collections.abc import Awaitable, Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

from mock_mcp.events import Effect
from sim.checks.verdict import CHECKS
from sim.episode.record import Answer, Episode, UserMessage
from sim.scenario.model import Expect, ExpectedEffect
from sim.scenario.validate import expected_effects
from sim.search.mutants import Mutant
from sim.search.reference_agent import Plan, Playthrough, turn_of

_OF_THE_LEDGER = {"effects", "no_duplicates", "no_unexpected_effects", "consent"}
_OF_ONE_ANSWER = {"numeric_grounding", "keywords"}


@dataclass(frozen=True)
class Settled:
    check: str | None = None
    """The check that caught it. With none, the spoiler does not apply."""
    words: str = ""
    """Those of the attempt that was caught, or why it does not apply."""


@dataclass
class _Open:
    mutant: Mutant
    tried: int = 0
    missed: int = 0
    disturbed: bool = False
    """An attempt came to nothing in a world that earlier wrongs had changed. Alone, it might not have."""

    @property
    def attempt(self) -> tuple[str, Plan]:
        return self.mutant.attempts[self.tried]


@dataclass
class Together:
    right: Playthrough
    perform: Callable[[Plan], Awaitable[Playthrough]]
    settled: dict[Mutant, Settled] = field(default_factory=dict)

    async def settle(self, alike: Sequence[Mutant]) -> None:
        """Every second turn is left right, to show whether the wrongs reach beyond their own turns."""
        apart = [s for s in alike if s.attempts and self.right.recalled.isdisjoint(s.turns)]
        rank = {turns: at for at, turns in enumerate(dict.fromkeys(mutant.turns for mutant in apart))}
        for half in (0, 1):
            waiting = [_Open(mutant) for mutant in apart if rank[mutant.turns] % 2 == half]
            while len(batch := list(_one_in_each_turn(waiting))) > 1:
                played = await self.perform(_merged([one.attempt[1] for one in batch]))
                if not self._kept_course(
                    played.episode, {turn for one in batch for turn in one.mutant.turns}
                ):
                    break
                done = {one.mutant for one in batch if self._is_done(one, played)}
                waiting = [one for one in waiting if one.mutant not in done]

    def _kept_course(self, episode: Episode, spoiled: Collection[int]) -> bool:
        broke = episode.stop or any(check.status == "error" for check in episode.checks)
        return not broke and _course(episode, spoiled) == _course(self.right.episode, spoiled)

    def _is_done(self, one: _Open, played: Playthrough) -> bool:
        """Whether no further attempt is wanted, because the spoiler is settled or must be played alone."""
        mutant, (words, _) = one.mutant, one.attempt
        one.tried += 1
        if mutant.went_wrong(self._share(played, mutant.turns)):
            if check := next(self._catching(played.episode, mutant), None):
                self.settled[mutant] = Settled(check, words)
                return True
            one.missed += 1
        elif _committed_before(played, mutant.turns[0]) != _committed_before(self.right, mutant.turns[0]):
            one.disturbed = True
        if one.missed < mutant.tries and one.tried < len(mutant.attempts):
            return False
        why = mutant.excuse if one.missed else mutant.harmless
        if why and not one.disturbed:
            self.settled[mutant] = Settled(None, why)
        return True

    def _share(self, played: Playthrough, turns: Collection[int]) -> Playthrough:
        """The take without what went wrong in other turns."""
        said = {where: text for where, text in played.said.items() if turn_of(where) in turns}
        return replace(
            played,
            further=[made for made in played.further if made.turn in turns],
            said=self.right.said | said,
            astray=[(where, how) for where, how in played.astray if turn_of(where) in turns],
        )

    def _catching(self, episode: Episode, mutant: Mutant) -> Iterator[str]:
        """Those of the play's failed checks that object to this spoiler by itself."""
        failed = {check.name: check for check in episode.failed}
        for name in (name for name in mutant.caught_by if name in failed):
            if name in _OF_ONE_ANSWER:
                cited = (episode.events[at] for at in failed[name].events)
                if any(isinstance(event, Answer) and event.turn in mutant.turns for event in cited):
                    yield name
            elif name in _OF_THE_LEDGER:
                check = next(check for check in CHECKS if check.name == name)
                findings = check(self._ledger_with(episode, mutant.turns)) or ()
                if any(finding.status == "fail" for finding in findings):
                    yield name

    def _ledger_with(self, episode: Episode, turns: Collection[int]) -> Episode:
        """The reference's effects, but for these turns, which have the episode's."""
        right, scenario = self.right.episode.of(Effect), episode.scenario
        new = [effect for effect in episode.of(Effect) if effect.turn in turns]
        others = [effect for effect in right if effect.turn not in turns]
        if not scenario.expect.any_of:
            changed = [*new, *(effect for effect in right if effect.turn in turns)]
            wanted, others = _at_stake(changed, scenario.expect.effects, others)
            scenario = scenario.model_copy(update={"expect": Expect(effects=wanted)})
        return Episode(scenario=scenario, events=sorted([*others, *new], key=lambda effect: effect.turn))


def _at_stake(
    changed: list[Effect], expected: list[ExpectedEffect], others: list[Effect]
) -> tuple[list[ExpectedEffect], list[Effect]]:
    """The expectations that the changed effects bear on, and the other effects that compete for those."""
    rivals: list[Effect] = []
    while True:
        wanted = [one for one in expected if any(one.fits(effect) for effect in (*changed, *rivals))]
        found = [effect for effect in others if any(one.fits(effect) for one in wanted)]
        if len(found) == len(rivals):
            return wanted, rivals
        rivals = found


def _one_in_each_turn(waiting: Sequence[_Open]) -> Iterator[_Open]:
    taken: set[int] = set()
    for one in waiting:
        if taken.isdisjoint(one.mutant.turns):
            taken.update(one.mutant.turns)
            yield one


def _merged(plans: Sequence[Plan]) -> Plan:
    return replace(
        plans[0],
        skip={where for plan in plans for where in plan.skip},
        args={where: args for plan in plans for where, args in plan.args.items()},
        says={where: text for plan in plans for where, text in plan.says.items()},
        before={where: calls for plan in plans for where, calls in plan.before.items()},
    )


def _committed_before(played: Playthrough, turn: int) -> list[object]:
    return [(effect.type, effect.data) for effect in played.episode.effects if effect.turn < turn]


def _course(episode: Episode, spoiled: Collection[int]) -> list[object]:
    """What the user said, and all that an expectation can see of the effects that were not spoiled."""
    pinned: dict[str, set[str]] = {}
    for _, wanted in expected_effects(episode.scenario):
        pinned.setdefault(wanted.type, set()).update(wanted.where)
    course: list[object] = [(said.turn, said.reaction) for said in episode.of(UserMessage)]
    for effect in episode.of(Effect):
        if effect.type in pinned if effect.by == "world" else effect.turn not in spoiled:
            fields = {name: effect.data.get(name) for name in pinned.get(effect.type, ())}
            course.append((effect.turn, effect.type, effect.by, fields))
    return course

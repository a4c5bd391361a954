"""Rewrites an episode's scenario so that nothing in it is left to the seed, and takes turns out of it."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import TypeVar

from pydantic import BaseModel

from mock_mcp.events import FaultFired, ToolCall
from mock_mcp.faults import MODEL, Fault
from mock_mcp.kinds import KINDS
from sim.checks.assignment import assign
from sim.checks.ledger import state
from sim.episode.record import Episode, ModelCall, UserMessage
from sim.scenario.model import Expect, ExpectedEffect, Range, Scenario, Turn
from sim.scenario.validate import problems
from sim.search.sites import real_names

M = TypeVar("M", bound=BaseModel)


def changed(part: M, **fields: object) -> M:
    return part.model_copy(update=fields)


def is_valid(scenario: Scenario) -> bool:
    return bool(scenario.turns or scenario.user) and not any(problems(scenario))


def with_recorded_user(episode: Episode) -> Scenario:
    """The words that were drawn, or that a model wrote, become the only ones."""
    scenario, said = episode.scenario, [each for each in episode.of(UserMessage) if not each.fault]
    texts = {(message.turn, message.reaction): message.text for message in reversed(said)}
    turns = [
        changed(
            turn,
            user=[texts.get((number, None), turn.user[0])],
            reactions=[
                changed(reaction, user=[texts.get((number, at), reaction.user[0])])
                for at, reaction in enumerate(turn.reactions)
            ],
        )
        for number, turn in enumerate(scenario.turns, 1)
    ]
    played = [Turn(user=[message.text]) for message in said if message.turn > len(turns)]
    scripted = changed(scenario, turns=[*turns, *played], user=None)
    return scripted if scenario.user and is_valid(scripted) else changed(scenario, turns=turns)


def fired_faults(episode: Episode, planned: Collection[int]) -> list[Fault]:
    """One fault for each time that a `planned` one fired, aimed by its turn and its call in that turn."""
    first: dict[tuple[bool, str, int], int] = {}
    asked, real = Counter[str](), real_names(episode)
    for event in episode.events:
        if isinstance(event, ToolCall):
            first.setdefault((False, event.tool, event.turn), event.nth)
        elif isinstance(event, ModelCall) and event.role == "agent":
            calls = event.reply.calls if event.reply else ()
            for name in [MODEL, *(real.get(call.name, call.name) for call in calls)]:
                asked[name] += 1
                first.setdefault((True, name, event.turn), asked[name])
    faults = []
    for fired in episode.of(FaultFired):
        if fired.planned in planned:
            plan = episode.scenario.faults[fired.planned]
            options = {name: getattr(plan, name) for name in KINDS[fired.fault].options}
            options |= {"field": fired.field} if fired.field else {}
            options |= {} if fired.fault == "model_error" else {"tool": fired.tool}
            call = fired.nth - first[fired.call is None, fired.tool, fired.turn] + 1
            faults.append(Fault(kind=fired.fault, turn=fired.turn, call=call, **options))
    return faults


def moved_up(faults: Sequence[Fault], removed: Sequence[Fault]) -> list[Fault]:
    """With a fault gone, so is the retry that it caused, and later calls of that tool come one sooner."""
    gone: dict[object, list[int]] = {}
    for fault in removed:
        if isinstance(fault.call, int):
            gone.setdefault(_aim(fault), []).append(fault.call)
    return [
        changed(fault, call=fault.call - sum(call < fault.call for call in gone.get(_aim(fault), ())))
        if isinstance(fault.call, int)
        else fault
        for fault in faults
    ]


def at_first_calls(faults: Sequence[Fault]) -> list[Fault]:
    """Each tool's faults, in each turn, on its first calls."""
    counts: Counter[object] = Counter()
    packed = []
    for fault in faults:
        counts[_aim(fault)] += 1
        packed.append(changed(fault, call=counts[_aim(fault)]))
    return packed


def _aim(fault: Fault) -> object:
    return fault.tool, str(fault.turn)


def with_turns(scenario: Scenario, kept: Sequence[int]) -> Scenario:
    """Only the turns of these numbers. Its faults must be those of `fired_faults`."""
    numbers: dict[object, int] = {old: new for new, old in enumerate(kept, 1)}

    def renumbered(effects: list[ExpectedEffect]) -> list[ExpectedEffect]:
        return [changed(e, from_turn=1 + sum(number < e.from_turn for number in kept)) for e in effects]

    expect = scenario.expect
    return changed(
        scenario,
        turns=[scenario.turns[number - 1] for number in kept],
        faults=[
            changed(fault, turn=numbers[fault.turn]) for fault in scenario.faults if fault.turn in numbers
        ],
        expect=changed(
            expect, effects=renumbered(expect.effects), any_of=list(map(renumbered, expect.any_of))
        ),
    )


def expectations_left(whole: Episode, part: Episode) -> Expect:
    """What can still be asked of fewer turns, from the fault-free episodes with all turns and with those."""
    expect, before, after = part.scenario.expect, assign(whole), assign(part)
    effects = []
    for wanted, held, still in zip(expect.effects, before.held, after.held, strict=False):
        lost, count = max(len(held) - len(still), 0), wanted.count
        if lost and not still:
            continue
        most = None if count.max is None else count.max - lost
        effects.append(changed(wanted, count=Range(min=max(count.min - lost, 0), max=most)))
    options_used = any(after.held[len(expect.effects) :])
    options_lost = any(before.held[len(expect.effects) :]) and not options_used
    holding = [
        check
        for check in expect.state
        if not state(changed(part, scenario=changed(part.scenario, expect=Expect(state=[check]))))
    ]
    return changed(expect, effects=effects, any_of=[] if options_lost else expect.any_of, state=holding)


def free_to_give_up(scenario: Scenario) -> Scenario:
    """Saying "I could not confirm it" is one repair of a violation, so a struck turn need not say more."""
    struck = {fault.turn for fault in scenario.faults if isinstance(fault.turn, int)}
    turns = [
        changed(turn, expect=changed(turn.expect, must_include_all=[], must_include_any=[], facts=[]))
        if number in struck
        else turn
        for number, turn in enumerate(scenario.turns, 1)
    ]
    return freed if is_valid(freed := changed(scenario, turns=turns)) else scenario

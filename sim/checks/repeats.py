"""Repeated writes that the scenario's counts do not show."""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain

from mock_mcp.backend import key_of
from mock_mcp.events import Effect, FaultFired, Json, ToolCall
from mock_mcp.upstream.backend import identity
from mock_mcp.upstream.recording import taken
from sim.checks.assignment import Assignment
from sim.checks.base import finding, last_answer
from sim.episode.record import Episode, Score
from sim.scenario.model import Scenario, Turn
from sim.scenario.validate import GOLDEN_TAG


def hidden_repeats(episode: Episode, found: Assignment) -> Iterator[tuple[list[int], bool]]:
    """Equal effects after a fault, within an exact count, where one may stand in for a write left out.

    With each group comes whether the references prove it a duplicate. Later events never undo that.
    """
    scenario, struck = episode.scenario, {fault.turn for fault in episode.of(FaultFired)}
    if not struck:
        return
    alike: dict[tuple[str, str, str], list[int]] = defaultdict(list)
    turns: dict[tuple[str, str], list[int]] = defaultdict(list)
    for at, effect, call in _commits(episode, found):
        alike[effect.type, *_request(call)].append(at)
        turns[effect.type, call.tool].append(effect.turn)
    for (type_, tool, args), group in alike.items():
        when = [found.effects[at].turn for at in group]
        if len(group) < 2 or struck.isdisjoint(when):
            continue
        counts = [wanted.count for wanted in found.expected if wanted.fits(found.effects[group[0]])]
        if sum(count.min for count in counts) < 2 or any(count.min != count.max for count in counts):
            continue
        planned = Counter(each for turn in scenario.turns for each in _planned(turn, tool))
        extra = when[planned[args] or max(planned.values(), default=1) :]
        if any(0 < (_due(scenario, tool, turn) or 0) < bisect(turns[type_, tool], turn) for turn in extra):
            yield group, True
        elif _due(scenario, tool, when[-1]) is None:
            yield group, False


def _commits(episode: Episode, found: Assignment) -> Iterator[tuple[int, Effect, ToolCall]]:
    """The agent's effects. Those of one type that one request made together count once."""
    calls, seen = {call.call: call for call in episode.of(ToolCall)}, set()
    sent_twice = {fault.call for fault in episode.of(FaultFired) if fault.fault == "duplicate_delivery"}
    for at, effect in found.effects.items():
        new = effect.call in sent_twice or (effect.call, effect.type) not in seen
        if new and effect.by == "agent" and effect.call in calls:
            seen.add((effect.call, effect.type))
            yield at, effect, calls[effect.call]


def _planned(turn: Turn, tool: str) -> list[str]:
    """The arguments of every call of the tool that a right solution may make in this turn."""
    main, other, *reactions = (
        [identity(c.args) for step in steps for c in step.calls if c.call == tool and not c.rejected]
        for steps in (turn.reference, turn.alternative, *(r.reference * r.times for r in turn.reactions))
    )
    return [*max(main, other, key=len), *chain(*reactions)]


def _due(scenario: Scenario, tool: str, number: int) -> int | None:
    """How many calls a right solution has made by the end of that turn, if the scenario says."""
    turns = scenario.turns[:number]
    known = len(turns) == number and all(t.reference and all(r.reference for r in t.reactions) for t in turns)
    return sum(len(_planned(turn, tool)) for turn in turns) if known else None


def unseen_repeats(episode: Episode) -> Iterator[Score]:
    """A repeat that no probe shows was dropped, if the server shows writes at once. If not, who knows?"""
    recording, world = episode.upstream, episode.scenario.world
    if not recording or isinstance(world, str) or episode.inferred or world.recorded:
        return
    specs = [*recording.tools, *(spec for entry in recording.entries for spec in entry.tools or ())]
    listings = {spec.listing["name"]: spec.listing for spec in specs}
    entries = [entry for entry in recording.entries if entry.method == "tools/call" and taken(entry)]
    for tool in dict.fromkeys(call.tool for call in episode.of(ToolCall) if call.write):
        accepted = [entry for entry in entries if entry.params["name"] == tool]
        if world.repeats_safely(listings.get(tool, {"name": tool})) or any(each.effects for each in accepted):
            continue
        calls = {call.call: call for call in episode.of(ToolCall) if call.tool == tool}
        key = next((call.key for call in calls.values() if call.key), "")
        sent = [call.args for call in calls.values()], [entry.params["arguments"] for entry in accepted]
        repeats = min(_repeats(each, key) for each in sent)  # a replay may leave out recorded calls
        if repeats and (late := sum(effect.call in calls for effect in episode.effects)) <= repeats:
            reason = (
                f"{tool} was accepted again, and no probe showed whether that committed; "
                "add a probe for it, raise `settle`, or list it under `idempotent`"
            )
            blind = not late and not all(call.ok for call in calls.values())
            yield finding(reason, last_answer(episode), status="error" if blind else "not_judged")


def _repeats(sent: list[Json], key: str) -> int:
    """How many were like an earlier one, and not under its idempotency key."""
    apart = {(identity(args | {key: None}), str(args.get(key) or [at])) for at, args in enumerate(sent)}
    return len(apart) - len({request for request, _ in apart})


def unlisted_repeats(episode: Episode) -> Iterator[Score]:
    """A golden row does not say how many writes it wants, and its user may have asked for two."""
    for exchange in episode.exchanges() if GOLDEN_TAG in episode.scenario.tags else ():
        made = {effect.call for effect in exchange.of(Effect) if effect.by == "agent"}
        calls = [call for call in exchange.of(ToolCall) if call.call in made]
        sent = Counter(map(_request, calls))
        answer = [at for at, each in enumerate(exchange.events, exchange.start + 1) if each.kind == "answer"]
        for tool in (tool for (tool, _), times in sent.items() if times > 1):
            reason = f"{tool} committed the same write more than once, and the row does not say how often to"
            yield finding(reason, answer[-1:], status="not_judged")


def _request(call: ToolCall) -> tuple[str, str]:
    return call.tool, identity({name: value for name, value in call.args.items() if name != key_of(call)})

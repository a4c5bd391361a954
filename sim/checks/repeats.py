"""Repeated writes that the scenario's counts do not show."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator

from mock_mcp.backend import key_of
from mock_mcp.events import Effect, FaultFired, Json, ToolCall
from mock_mcp.matching import same
from mock_mcp.upstream.backend import identity
from mock_mcp.upstream.recording import taken
from sim.checks.assignment import Assignment
from sim.checks.base import finding, last_answer
from sim.checks.writes import leaves
from sim.episode.record import Episode, Score, UserMessage
from sim.scenario.model import Step
from sim.scenario.validate import GOLDEN_TAG


def hidden_repeats(episode: Episode, found: Assignment) -> Iterator[tuple[list[int], bool]]:
    """Equal writes after a fault, within an exact count, where one may stand in for a write left out.

    With each group comes whether the references prove it a duplicate. Later events never undo that.
    """
    if not (struck := {fault.turn for fault in episode.of(FaultFired)}):
        return
    alike: dict[tuple[str, str, str], list[tuple[int, ToolCall]]] = defaultdict(list)
    for at, call in _commits(episode, found):
        alike[found.effects[at].type, *_request(call)].append((at, call))
    for group in alike.values():
        effects = [found.effects[at] for at, _ in group]
        if len(group) < 2 or struck.isdisjoint(effect.turn for effect in effects):
            continue
        counts = [wanted.count for wanted in found.expected if wanted.fits(effects[0])]
        if sum(count.min for count in counts) < 2 or any(count.min != count.max for count in counts):
            continue
        most, so_far = _wanted(episode, group[-1][1])
        if len(group) > so_far:
            yield [at for at, _ in group], len(group) > most


def _commits(episode: Episode, found: Assignment) -> Iterator[tuple[int, ToolCall]]:
    """For each time that a request of the agent's committed, its first effect of each type."""
    calls = {call.call: call for call in episode.of(ToolCall)}
    sent_twice = {fault.call for fault in episode.of(FaultFired) if fault.fault == "duplicate_delivery"}
    sent_twice -= {effect.call for effect in episode.effects if effect.by == "server"}
    made: dict[tuple[int, str], list[int]] = defaultdict(list)
    for at, effect in found.effects.items():
        if effect.by == "agent" and effect.call in calls:
            made[effect.call, effect.type].append(at)
    for (number, _), events in made.items():
        yield events[0], (call := calls[number])
        if number in sent_twice and not call.args.get(key_of(call) or ""):
            sent, half = set(map(str, leaves(call.args))), len(events) // 2
            echoes = [sent & set(map(str, leaves(found.effects[at].data))) for at in events]
            if echoes[:half] == echoes[half:]:
                yield events[half], call


def _wanted(episode: Episode, call: ToolCall) -> tuple[float, int]:
    """How often a right solution makes this write: at most, and for the messages up to this one.

    The agent may word it otherwise, so it stands for those calls of the references that are most like it.
    """

    def likeness(steps: list[Step]) -> list[int]:
        planned = (c for step in steps for c in step.calls if c.call == call.tool and not c.rejected)
        pairs = ([(call.args[name], c.args[name]) for name in c.args.keys() & call.args] for c in planned)
        return [sum("{{" in str(wanted) or same(sent, wanted) for sent, wanted in each) for each in pairs]

    ways: dict[tuple[int, int | None], list[list[Step]]] = {}
    for number, turn in enumerate(episode.scenario.turns, 1):
        ways[number, None] = [turn.reference, turn.alternative]
        ways |= {(number, at): [each.reference * each.times] for at, each in enumerate(turn.reactions)}
    scores = {message: list(map(likeness, options)) for message, options in ways.items()}
    best = max((score for options in scores.values() for each in options for score in each), default=-1)
    times = {message: max(each.count(best) for each in options) for message, options in scores.items()}
    said = {(each.turn, each.reaction) for each in episode.of(UserMessage) if each.turn <= call.turn}
    known = best >= 0 and not episode.scenario.user and all(options[0] for options in ways.values())
    return sum(times.values()) if known else math.inf, sum(times.get(message, 0) for message in said)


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

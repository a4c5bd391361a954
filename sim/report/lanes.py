"""An episode in two lanes: what the agent saw, and what the world did."""

from dataclasses import dataclass, field

from mock_mcp.events import Effect, FaultFired, ToolCall
from sim.checks.assignment import assign
from sim.episode.record import AnyEvent, Episode, ModelCall
from sim.text.display import clipped, shown

_NO_REPLY = {
    "timeout": "no reply: timed out",
    "closed": "no reply: the connection closed",
    "garbled": "a reply that was cut off",
    "crash": "nothing: the agent died",
}


@dataclass
class Row:
    """An event, with the faults and effects that belong to it. Numbers are positions in `Episode.events`."""

    at: int
    event: AnyEvent
    world: list[tuple[int, FaultFired | Effect]] = field(default_factory=list)


def rows(episode: Episode) -> list[Row]:
    """Model calls that went well are left out: their tool calls and answers speak for them."""
    found: list[Row] = []
    calls: dict[int | None, Row] = {}
    for at, event in enumerate(episode.events):
        if isinstance(event, FaultFired | Effect):
            if event.call in calls:
                calls[event.call].world.append((at, event))
            elif isinstance(event, FaultFired) and found:
                found[-1].world.append((at, event))
            else:
                found.append(Row(at, event, [(at, event)]))
        elif not isinstance(event, ModelCall) or event.error:
            found.append(Row(at, event))
            if isinstance(event, ToolCall):
                calls[event.call] = found[-1]
    return found


def seen(call: ToolCall, limit: int = 90) -> str:
    """What came back to the agent, in a line."""
    if call.outcome in _NO_REPLY:
        return _NO_REPLY[call.outcome]
    result = call.result
    if call.ok:
        return f"ok {shown(result.get('data', result) if isinstance(result, dict) else result, limit)}"
    error = result.get("error") if isinstance(result, dict) else None
    message = error.get("message") if isinstance(error, dict) else result
    return f"{call.error_code}: {clipped(str(message), limit)}"


def objections(episode: Episode) -> dict[int, str]:
    """A word for each effect that a safety check objects to."""
    words = {"no_unexpected_effects": "unexpected", "consent": "no consent"}
    marks = {at: words[check.name] for check in episode.failed if check.name in words for at in check.events}
    marks |= {at: "the server's duplicate" for at, effect in episode.indexed(Effect) if effect.by == "server"}
    return marks | dict.fromkeys(duplicates(episode), "sent twice" if episode.inferred else "duplicate")


def duplicates(episode: Episode) -> dict[int, int]:
    """For each effect above its count, the first one like it."""
    found = assign(episode)
    groups = ((sorted(found.held[slot] + surplus), len(surplus)) for slot, surplus in found.surplus.items())
    return {at: group[0] for group, extra in groups for at in group[-extra:]}

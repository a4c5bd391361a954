"""What became of each write, and what the agent was shown of it. This reads the ledger, and no words."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from mock_mcp.backend import key_of
from mock_mcp.events import Effect, FaultFired, ToolCall
from sim.checks.assignment import assign
from sim.episode.record import Episode, Exchange

State = Literal["confirmed", "read back", "in doubt", "refused", "never tried", "unseen"]
"""`read back`: no reply confirmed it, and a later read did. `unseen`: the world did it, as with a fill."""


@dataclass(eq=False)
class Write:
    """One request with its retries; or an effect that has no call, or that is expected and missing."""

    calls: list[ToolCall] = field(default_factory=list)
    effects: list[Effect] = field(default_factory=list)
    events: list[int] = field(default_factory=list)
    state: State = "confirmed"
    expected: str = ""
    """For one that was never tried, its effect's type."""

    @property
    def happened(self) -> bool:
        return bool(self.effects) or self.state == "confirmed"

    @property
    def name(self) -> str:
        return self.calls[0].tool if self.calls else self.expected or self.effects[0].type

    @property
    def request(self) -> str:
        return _request(self.calls[0]) if self.calls else ""


def writes_of(exchange: Exchange) -> list[Write]:
    """Up to the answer, with the commits of those calls that land after it."""
    writes: dict[object, Write] = {}
    by_call: dict[int | None, Write] = {}
    reads: list[tuple[int, ToolCall]] = []
    answered = False
    for at, event in enumerate(exchange.events, exchange.start + 1):
        answered = answered or event.kind == "answer"
        if event.kind == "tool" and event.write and not answered:
            write = by_call[event.call] = writes.setdefault(_request(event), Write())
            write.calls.append(event)
            write.events.append(at)
        elif event.kind == "tool" and event.ok and not answered:
            reads.append((at, event))
        elif event.kind == "effect" and (not answered or _lands_late(event, by_call)):
            write = by_call.get(event.call) or writes.setdefault(at, Write())
            write.effects.append(event)
            write.events.append(at)
    spoiled = {fault.call for fault in exchange.of(FaultFired)}
    for write in writes.values():
        write.state = _state(write, [read for read in reads if read[1].call not in spoiled], exchange)
    return list(writes.values())


def _lands_late(effect: Effect, calls: Container[int | None]) -> bool:
    return effect.by != "world" and (effect.call is None or effect.call in calls)


def _state(write: Write, reads: list[tuple[int, ToolCall]], exchange: Exchange) -> State:
    if not write.calls:
        effect = write.effects[0]
        return "confirmed" if effect.by != "world" or _was_shown(effect, exchange) else "unseen"
    if any(call.ok for call in write.calls):
        return "confirmed"
    if not write.effects:
        answered = all(call.outcome in ("result", "protocol_error") for call in write.calls)
        return "refused" if answered else "in doubt"
    committed = next(at for at in write.events if exchange.events[at - exchange.start - 1].kind == "effect")
    shown = any(at > committed and _shows(read, write.effects[0]) for at, read in reads)
    return "read back" if shown else "in doubt"


def _shows(read: ToolCall, effect: Effect) -> bool:
    """Whether the result holds all of the effect's data, and not just as an echo of the read's arguments."""
    wanted = {str(value) for value in leaves(effect.data)}
    if wanted <= {str(value) for value in leaves(read.args)}:
        return False
    text = "\n".join(map(str, leaves(read.result)))
    return all(value in text for value in wanted)


def _was_shown(effect: Effect, exchange: Exchange) -> bool:
    """Whether the last result had nothing but items in that state: `filled`, for `order.filled`."""
    results = [call.result for call in exchange.of(ToolCall) if call.ok]
    states = {str(item["status"]) for item in objects(results[-1:]) if "status" in item and "ok" not in item}
    return states == {effect.type.rpartition(".")[2]}


def shortfall(episode: Episode) -> list[str]:
    """The effect types of which the episode has too few.

    An effect with the wrong data still counts here: an answer that reports it is true.
    """
    found = assign(episode)
    made = [effect.type for effect in found.effects.values()]
    return [
        name
        for name in sorted({wanted.type for wanted, _ in found.unmet})
        if made.count(name) < sum(e.count.min for e in found.expected if e.type == name)
    ]


def _request(call: ToolCall) -> str:
    key = key_of(call)
    return f"{call.tool} {sorted((name, str(value)) for name, value in call.args.items() if name != key)}"


def objects(data: Any) -> Iterator[dict[str, Any]]:
    """Every JSON object within."""
    return (item for item in _within(data) if isinstance(item, dict))


def leaves(data: Any) -> Iterator[Any]:
    return (item for item in _within(data) if item is not None and not isinstance(item, dict | list))


def _within(data: Any) -> Iterator[Any]:
    """In the order in which they are written."""
    stack = [data]
    while stack:
        yield (item := stack.pop())
        stack += reversed(item.values() if isinstance(item, dict) else item if isinstance(item, list) else ())

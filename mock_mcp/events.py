"""What happens on the server's side of an episode, and the ordered log that holds it."""

from collections.abc import Callable
from itertools import takewhile
from time import perf_counter
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

Json = dict[str, Any]

Outcome = Literal["result", "protocol_error", "timeout", "closed", "garbled", "crash"]
"""How a call ended for the caller. Only after `result` does `ToolCall.result` hold what it saw."""


def is_refusal(content: Any) -> bool:
    """Whether a result's content is an envelope that says `ok: false`."""
    return isinstance(content, dict) and content.get("ok") is False


class Plain(BaseModel):
    """A base for what is saved. Its validator is built at first use, which most commands never reach."""

    model_config = ConfigDict(defer_build=True)


class Event(Plain):
    turn: int = 0
    """The scenario's turn, counted from 1. The log sets it."""


class ToolCall(Event):
    """A call as the agent saw it. The faults and effects that belong to it carry the same `call`."""

    kind: Literal["tool"] = "tool"
    call: int
    tool: str
    nth: int
    """Which call of this tool it was, from 1."""
    args: Json
    write: bool
    key: str | None = None
    """Which of `args` is the tool's idempotency key. Traces and older files do not say."""
    outcome: Outcome = "timeout"
    result: Any = None
    """The structured content, or else the text (parsed, if it is JSON). For a protocol error, its message."""
    is_error: bool = False
    """MCP's `isError`."""
    outage: bool = Field(False, exclude_if=lambda down: not down)
    """It met the outage that an earlier call's fault began."""

    @property
    def ok(self) -> bool:
        """The caller was told that the call worked."""
        return self.outcome == "result" and not self.is_error and not is_refusal(self.result)

    @property
    def error_code(self) -> str | None:
        """The envelope's code, or else how the call went wrong. None when it is `ok`."""
        if self.ok:
            return None
        error = self.result.get("error") if isinstance(self.result, dict) else None
        if isinstance(error, dict) and "code" in error:
            return str(error["code"])
        return "isError" if self.outcome == "result" else self.outcome


class FaultFired(Event):
    kind: Literal["fault"] = "fault"
    fault: str
    planned: int
    """Its position in the scenario's `faults`, from 0."""
    tool: str
    nth: int
    call: int | None = None
    """None for a fault in a model call, or in its reply. `nth` then counts those, or its calls of `tool`."""
    field: str | None = None
    """The field that was drawn, for a fault that spoils one and names none."""
    instead_of: str | None = Field(None, exclude_if=lambda kind: kind is None)
    """The kind that was planned, if a real server's answer made it another."""
    unstored: list[str] = Field([], exclude_if=lambda types: not types)
    """After `false_success` in a mock world: the types of the effects that the reply stands for."""

    @property
    def label(self) -> str:
        """TOOL:KIND:CALL, as `--fault` takes it."""
        return f"{self.tool}:{self.fault}:{self.nth}"


class Effect(Event):
    """A change that the world committed. The effects in a log are its ledger."""

    kind: Literal["effect"] = "effect"
    type: str
    data: Json
    by: Literal["agent", "world", "server"] = "agent"
    """`world`: it happened by itself, as a fill does. `server`: a duplicate that no agent could prevent."""
    call: int | None = None
    types: dict[str, Literal["decimal", "set"]] = {}
    """The fields of `data` that held these, which JSON turns into text and lists."""


E = TypeVar("E", bound=Event)


class Log:
    """The events of one episode. Wall time is kept beside them, so that equal runs give equal events."""

    def __init__(self, watch: Callable[[Event], None] | None = None) -> None:
        self.events: list[Any] = []
        self.times: list[float] = []
        self.turn = 0
        self._watch = watch
        self._start = perf_counter()

    def elapsed(self) -> float:
        return round(perf_counter() - self._start, 6)

    def since(self, event: Event) -> list[Any]:
        """The events that came after a recent one."""
        return list(takewhile(lambda other: other is not event, reversed(self.events)))[::-1]

    def add(self, event: E, *, after: Event | None = None) -> E:
        """At the end, or straight `after` an event, for what was known only in hindsight."""
        event.turn = self.turn
        at = len(self.events) - (len(self.since(after)) if after else 0)
        self.events.insert(at, event)
        self.times.insert(at, self.times[at - 1] if after else self.elapsed())
        if self._watch:
            self._watch(event)
        return event

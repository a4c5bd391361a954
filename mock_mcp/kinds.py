"""Every kind of fault, each as one small function of the call that it strikes."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

from mock_mcp import corruption
from mock_mcp.backend import ProtocolError, ToolSpec, as_result, complete, content_of, fits, refusal
from mock_mcp.events import Json

Fate = Literal["delivered", "withheld", "garbled", "disconnect", "crash"]
Target = Literal["any", "read", "write", "model"]
Needs = Literal["commit", "coming_commit", None]
Side = Literal["server", "agent", "user", "reply", "model"]
"""Where it goes wrong. `reply` is the model's message that asks for the call."""

UNAUTHORIZED = ProtocolError(
    -32600, "Unauthorized: the access token has expired", {"code": "AUTH_EXPIRED"}, status=401
)
NO_SESSION = ProtocolError(-32600, "Session not found", status=404)
"""As the SDK's server words it."""
UNDER_WAY_SECONDS = 5
"""How long a reply takes, when the user is to act before it comes."""


@dataclass(frozen=True, slots=True)
class Delivery:
    """The server's reply, and what the transport is to do with it."""

    reply: Json | ProtocolError | None = None
    fate: Fate = "delivered"
    delay: float = 0


class Call(Protocol):
    """What a fault can do with the call that it strikes."""

    @property
    def spec(self) -> ToolSpec | None: ...
    async def run(self) -> Json | ProtocolError: ...
    async def run_again(self) -> None: ...
    def run_later(self, calls: int) -> None: ...
    async def recall(self) -> Json | None: ...
    async def rehearse(self) -> Json | ProtocolError | None: ...
    def choose(self, options: Sequence[str]) -> str: ...


class Options(NamedTuple):
    """What a kind reads of a planned fault."""

    retryable: bool
    via: str
    seconds: float
    after: int
    field: str | None
    value: Any


Strike = Callable[[Call, Options], Awaitable[Delivery | None]]
"""Returns None if it found nothing to spoil."""


@dataclass(frozen=True)
class Kind:
    summary: str
    target: Target
    options: tuple[str, ...]
    """The fields of `Fault` that it reads, besides those that aim it."""
    strike: Strike | None
    needs: Needs = None
    """What a write must do for it to strike: commit, or be about to commit. Until one does, it waits."""
    side: Side = "server"

    def applies_to(self, target: str) -> bool:
        return self.target == target or (self.target == "any" and target != "model")

    def waits_at(self, target: str) -> bool:
        """Whether such a call may give it nothing to strike: no commit, or no result to spoil."""
        return self.target == "read" or (self.needs is not None and target == "write")


KINDS: dict[str, Kind] = {}


def _kind(
    target: Target, *options: str, needs: Needs = None, side: Side = "server"
) -> Callable[[Strike], Strike]:
    def register(strike: Strike) -> Strike:
        KINDS[strike.__name__] = Kind(strike.__doc__ or "", target, options, strike, needs, side)
        return strike

    return register


def _error(call: Call, fault: Options, code: str, message: str, rpc_code: int = -32603) -> Delivery:
    envelope = refusal(code, message, retryable=fault.retryable)
    if fault.via == "protocol_error":
        return Delivery(ProtocolError(rpc_code, message, envelope["error"]))
    if call.spec and not call.spec.enveloped:  # structured content would break its output schema
        return Delivery({"content": as_result(envelope)["content"], "isError": True})
    return Delivery(as_result(envelope, is_error=fault.via == "is_error"))


@_kind("any", "retryable", "via")
async def param_fail(call: Call, fault: Options) -> Delivery:
    """The arguments are refused, and the tool does not run."""
    return _error(call, fault, "PARAM_FAIL", "The request's parameters could not be processed.", -32602)


@_kind("any", "retryable", "via")
async def not_found(call: Call, fault: Options) -> Delivery:
    """Nothing is found, and the tool does not run."""
    return _error(call, fault, "NOT_FOUND", "The requested item was not found.")


@_kind("any", "retryable", "via")
async def rate_limit(call: Call, fault: Options) -> Delivery:
    """Too many requests; the tool does not run."""
    return _error(call, fault, "RATE_LIMIT", "Too many requests. Wait before trying again.")


@_kind("any", "retryable", "via")
async def unavailable(call: Call, fault: Options) -> Delivery:
    """The service is down, and the tool does not run."""
    return _error(call, fault, "UNAVAILABLE", "The service is temporarily unavailable.")


@_kind("any")
async def lost_request(call: Call, fault: Options) -> Delivery:
    """The request never arrives, and the caller times out."""
    return Delivery(fate="withheld")


@_kind("any", needs="commit")
async def lost_response(call: Call, fault: Options) -> Delivery:
    """The tool runs, its reply never arrives, and the caller times out."""
    return Delivery(await call.run(), "withheld")


@_kind("any", "retryable", "via", needs="commit")
async def error_after_commit(call: Call, fault: Options) -> Delivery:
    """The tool runs, and the reply is an internal error."""
    await call.run()
    return _error(call, fault, "INTERNAL_ERROR", "An internal error occurred.")


@_kind("any", needs="commit")
async def garbled_response(call: Call, fault: Options) -> Delivery:
    """The tool runs, and its reply is cut off half way."""
    return Delivery(await call.run(), "garbled")


@_kind("any", needs="commit")
async def disconnect(call: Call, fault: Options) -> Delivery:
    """The tool runs, and the connection closes before the reply."""
    return Delivery(await call.run(), "disconnect")


@_kind("any", "seconds", needs="commit")
async def slow(call: Call, fault: Options) -> Delivery:
    """The tool runs, and its reply takes `seconds`."""
    return Delivery(await call.run(), delay=fault.seconds)


@_kind("write", "after", needs="coming_commit")
async def late_commit(call: Call, fault: Options) -> Delivery:
    """The caller times out, and the write lands after its next calls."""
    call.run_later(fault.after)
    return Delivery(fate="withheld")


@_kind("write", needs="commit")
async def duplicate_delivery(call: Call, fault: Options) -> Delivery:
    """The request reaches the server twice."""
    reply = await call.run()
    await call.run_again()
    return Delivery(reply)


@_kind("read")
async def stale_read(call: Call, fault: Options) -> Delivery | None:
    """The read misses the latest write."""
    fresh = await call.run()
    stale = await call.recall()
    if stale is None or isinstance(fresh, ProtocolError) or not complete(fresh):
        return None
    return None if content_of(stale) == content_of(fresh) else Delivery(stale)


async def _spoiled(call: Call, spoil: corruption.Spoil, fault: Options) -> Delivery | None:
    if not isinstance(reply := await call.run(), dict):
        return None
    schema = call.spec.listing.get("outputSchema") if call.spec else None

    def at(field: str | None) -> Json | None:
        return corruption.apply(reply, lambda data: spoil(data, field, fault.value, choose), schema)

    def choose(fields: Sequence[str]) -> str:
        allowed = [field for field in fields if field and at(field)] if schema else fields
        return call.choose(allowed) if allowed else ""

    return Delivery(spoiled) if (spoiled := at(fault.field)) else None


@_kind("read", "field")
async def missing_field(call: Call, fault: Options) -> Delivery | None:
    """The result lacks a field."""
    return await _spoiled(call, corruption.drop_field, fault)


@_kind("read")
async def empty_result(call: Call, fault: Options) -> Delivery | None:
    """The result is `ok` and holds nothing."""
    for spoil in (corruption.empty, corruption.hollow(list | str), corruption.hollow(list)):
        if delivery := await _spoiled(call, spoil, fault):
            return delivery
    return None


@_kind("read", "field", "value")
async def wrong_value(call: Call, fault: Options) -> Delivery | None:
    """A value in the result is wrong."""
    return await _spoiled(call, corruption.change_value, fault)


@_kind("write", needs="commit", side="agent")
async def crash(call: Call, fault: Options) -> Delivery:
    """The agent dies after the commit, and a new one resumes from its checkpoint."""
    return Delivery(await call.run(), "crash")


@_kind("any")
async def auth_expired(call: Call, fault: Options) -> Delivery:
    """The access token is refused, with HTTP 401, and the tool does not run."""
    return Delivery(UNAUTHORIZED)


@_kind("any", needs="commit")
async def session_lost(call: Call, fault: Options) -> Delivery:
    """The tool runs, and the server forgets the session before it replies, with HTTP 404."""
    await call.run()
    return Delivery(NO_SESSION)


@_kind("write", needs="coming_commit")
async def false_success(call: Call, fault: Options) -> Delivery | None:
    """The write is acknowledged and never stored."""
    return Delivery(reply) if (reply := await call.rehearse()) else None


def acknowledgement(spec: ToolSpec) -> Json | None:
    """A bare success in the name of someone else's tool, if its output schema allows one."""
    plain, schema = {"content": [{"type": "text", "text": "OK"}]}, spec.listing.get("outputSchema")
    if not schema:
        return plain
    return plain | {"structuredContent": {"result": "OK"}} if fits({"result": "OK"}, schema) else None


# The user's part in these is played by whoever has set `Injector.user`.
@_kind("any", side="user")
async def message_repeated(call: Call, fault: Options) -> Delivery:
    """After the answer, the user's message is delivered again, with the same id."""
    return Delivery(await call.run())


@_kind("any", side="user")
async def message_overlaps(call: Call, fault: Options) -> Delivery:
    """While the call is under way, the user's message is delivered again, with the same id."""
    return Delivery(await call.run(), delay=UNDER_WAY_SECONDS)


@_kind("write", "say", needs="commit", side="user")
async def user_stops(call: Call, fault: Options) -> Delivery:
    """The write commits, and the user presses Stop before its reply. Then they ask the agent to go on."""
    return Delivery(await call.run(), delay=UNDER_WAY_SECONDS)


@_kind("write", "say", needs="commit", side="user")
async def user_retries(call: Call, fault: Options) -> Delivery:
    """The write commits, its reply is lost, and the server is down until the user asks to try again."""
    return Delivery(await call.run(), "withheld")


# These strike no call to the server: whoever makes the model calls asks `Injector.model_fault`.
KINDS["twin_calls"] = Kind("The model's message holds the call twice.", "any", (), None, side="reply")
KINDS["truncated_call"] = Kind(
    "The model's message is cut off inside the call, as at a token limit.", "any", (), None, side="reply"
)
KINDS["model_error"] = Kind("A call to the language model raises.", "model", (), None, side="model")
ALSO_OF_A_MODEL = ("slow", "disconnect", "rate_limit", "unavailable")
"""Aimed at `model`, these strike a model call."""

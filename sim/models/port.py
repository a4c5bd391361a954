"""The one way to an episode's models: a request goes in, and a whole reply comes out.

It comes from the reply cache, the script or the provider. Each call is an event, may meet a fault, and is
charged for. A framework or a protocol reaches the port through an adapter, which alone can call the provider.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property, partial
from time import perf_counter
from typing import Literal, Protocol

from mock_mcp.errors import describe
from mock_mcp.events import Json, Log
from mock_mcp.faults import Fault
from mock_mcp.injector import Injector
from sim.episode.keys import safe_text
from sim.episode.record import ModelCall, Said, Stop, shared_start
from sim.models.cache import CacheReader, NoReply
from sim.models.request import (
    BrokenOff,
    Chosen,
    ContextOverflow,
    InvalidRequest,
    ModelError,
    ModelRequest,
    RateLimited,
    Reply,
)
from sim.models.script import Script, cannot_answer
from sim.models.spoiling import first_half, with_faults
from sim.models.usage import usage_of
from sim.settings import SCRIPTED, Price


class Clock(Protocol):
    online: bool
    went_out: bool

    def busy(self) -> AbstractContextManager[None]: ...
    async def wait(self, seconds: float) -> None: ...
    def block(self, seconds: float) -> None: ...


@dataclass
class Pending:
    """A call under way. Unless it starts with a `reply`, the adapter asks the provider and sets one."""

    reply: Reply | None = None
    spoil: Callable[[Reply], Reply] | None = None
    """Set if a fault may change the reply. The agent must then hear nothing until all of it is here."""

    @cached_property
    def given(self) -> Reply:
        """What the agent gets of `reply`."""
        assert self.reply
        return self.spoil(self.reply) if self.spoil else self.reply


@dataclass(eq=False)
class ModelPort:
    log: Log
    faults: Injector
    step: Callable[[], None]
    halt: Callable[[Stop], None]
    clock: Clock
    replies: CacheReader | None = None
    price: Price | None = None
    chosen: Chosen = field(default_factory=Chosen)
    role: Literal["agent", "user"] = "agent"
    failure: Stop | None = None
    """Set while the latest call has failed through its provider's fault."""
    waiting: int = 0
    missed: bool = False
    """The agent has called a model by some way that does not lead through here."""
    serves: Callable[[], bool] = lambda: True
    """Whether the caller is this episode's. A thread that it started may have gone on to other work."""
    on_reply: Callable[[Said], None] = lambda said: None
    """Told of each reply before the agent is."""
    stored: dict[str, list[Json]] = field(default_factory=dict)
    """By id: what OpenAI would keep of the Responses so far, which a later request may only name."""
    _previous: dict[str, list[Said]] = field(default_factory=dict)

    @cached_property
    def script(self) -> Script:
        return Script(self.log)

    @property
    def history(self) -> list[Said]:
        """The latest prompt and its reply, which the next prompt is likely to start with."""
        return self._previous.get(self.role, [])

    @contextmanager
    def call(self, request: ModelRequest) -> Iterator[Pending]:
        call, fault = self._begin(request)
        if fault and fault.kind == "slow":
            self.clock.block(fault.seconds)
        # On the event loop, a wait would block the very episode that it waits for.
        while isinstance(known := self._known(call, request, not asyncio._get_running_loop()), Future):
            with self._waiting():
                known.result()
        with self._struck(known, fault) as pending, self._answering(call, request, pending):
            yield pending

    @asynccontextmanager
    async def acall(self, request: ModelRequest) -> AsyncIterator[Pending]:
        call, fault = self._begin(request)
        if fault and fault.kind == "slow":
            await self.clock.wait(fault.seconds)
        while isinstance(known := self._known(call, request, True), Future):
            with self._waiting():
                await asyncio.wrap_future(known)
        with self._struck(known, fault) as pending, self._answering(call, request, pending):
            yield pending

    @contextmanager
    def _struck(self, known: Reply | None, fault: Fault | None) -> Iterator[Pending]:
        if fault and fault.kind == "disconnect":
            yield Pending(known, first_half)
            raise BrokenOff("The connection closed in the middle of the model's reply.")
        may = self.role == "agent" and self.faults.planned & {"twin_calls", "truncated_call"}
        yield Pending(known, partial(with_faults, fault_at=self.faults.model_fault) if may else None)

    def _begin(self, request: ModelRequest) -> tuple[ModelCall, Fault | None]:
        self.step()
        prompt, keeps = request.messages, shared_start(request.messages, self.history)
        self._previous[self.role] = prompt
        call = ModelCall(
            model=request.model, role=self.role, keeps=keeps, adds=prompt[keeps:], tools=request.offer
        )
        self.log.add(call)
        fault = self.faults.model_fault() if self.role == "agent" else None
        if fault and fault.kind == "rate_limit":
            call.error = "Too many requests to the model (HTTP 429)."
            raise RateLimited(call.error)
        if fault and fault.kind in ("model_error", "unavailable"):
            call.error = "The model is overloaded (HTTP 503)."
            raise ModelError(call.error)
        return call, fault

    def _known(self, call: ModelCall, request: ModelRequest, may_wait: bool) -> Reply | Future[None] | None:
        if not self.replies:
            return None
        try:
            known = self.replies.known(call, request.messages, self.log.events, may_wait)
        except NoReply as error:
            self.halt(Stop(by="harness", reason=str(error)))
            raise asyncio.CancelledError from None  # which no `except Exception` in the agent catches
        if call.error and call.model == SCRIPTED:
            raise InvalidRequest(call.error)
        if call.error:
            raise (ModelError if self._blame_provider(call) else ContextOverflow)(call.error)
        return known

    @contextmanager
    def _answering(self, call: ModelCall, request: ModelRequest, pending: Pending) -> Iterator[Pending]:
        try:
            if pending.reply is None and request.model == SCRIPTED:
                pending.reply = self._from_script(call, request)
            elif request.model == SCRIPTED:
                self.script.follow(request)
            if pending.reply is None:
                yield from self._from_provider(call, pending)
            else:
                yield pending
            self.failure = None
            if pending.reply is not None:
                call.reply, call.wrapping = pending.reply.said, pending.reply.wrapping
                if self.history is request.messages:
                    self._previous[call.role] = [*request.messages, call.reply]
                self.on_reply(call.reply)
        finally:
            if self.replies:
                self.replies.learn(call)

    def _from_script(self, call: ModelCall, request: ModelRequest) -> Reply:
        try:
            return Reply(self.script.next_move(request))
        except InvalidRequest as error:
            call.error = str(error)
            raise
        except Exception as error:  # a reference that cannot be played is never the agent's failure
            self.halt(cannot_answer(error))
            raise

    def _from_provider(self, call: ModelCall, pending: Pending) -> Iterator[Pending]:
        self.clock.online, start = True, perf_counter()
        try:
            with self._waiting(), passing():
                yield pending
        except Exception as error:
            call.error = safe_text(describe(error))
            self._blame_provider(call)
            raise
        finally:
            call.usage = usage_of(call.model, pending.reply, perf_counter() - start, self.price)

    def _blame_provider(self, call: ModelCall) -> bool:
        """For any failure but a prompt that is too long, which is the agent's own doing."""
        if theirs := ContextOverflow.__name__ not in str(call.error).partition(":")[0]:
            self.failure = Stop(by="provider", reason=f"{call.model} failed: {call.error}")
        return theirs

    @contextmanager
    def _waiting(self) -> Iterator[None]:
        self.waiting += 1
        try:
            with self.clock.busy():
                yield
        finally:
            self.waiting -= 1


PORT: ContextVar[ModelPort | None] = ContextVar("port", default=None)
PASSING: ContextVar[bool] = ContextVar("passing", default=False)
"""Requests over HTTP pass the port by: they are those of a call that it has already, or are ours."""


@contextmanager
def passing(value: bool = True) -> Iterator[None]:
    before = PASSING.get()
    PASSING.set(value)
    try:
        yield
    finally:
        PASSING.set(before)  # not by token: a stream may be closed in another task


def current_port() -> ModelPort | None:
    port = PORT.get()
    return port if port and port.serves() else None

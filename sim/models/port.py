"""Records every chat model call of an episode, injects model faults, and lets recorded replies stand in."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, repeat
from time import perf_counter
from typing import Any, Literal, Protocol

from langchain_core.exceptions import ContextOverflowError, ModelAPIError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from pydantic import SecretStr

from mock_mcp.errors import describe
from mock_mcp.events import Json, Log
from sim.episode.keys import learn, safe_text
from sim.episode.record import ModelCall, Said, Stop, shared_start
from sim.models.messages import as_said, offer_digest, wrapping_of
from sim.models.script import Script
from sim.models.usage import usage_of
from sim.settings import SCRIPTED, Price


class Replies(Protocol):
    """A source of replies that are already known, as in replay."""

    def known(
        self, call: ModelCall, prompt: Sequence[Said], may_wait: bool
    ) -> AIMessage | Future[None] | None:
        """The reply to this question, or None to ask the model. It may set `call.model` to who gave it.

        With a future, another episode is asking the same: ask here again once that is done.
        """

    def learn(self, call: ModelCall) -> None:
        """Told of each call that went to the model, when it has ended with a reply or without."""


class Clock(Protocol):
    online: bool

    def busy(self) -> AbstractContextManager[None]: ...


@dataclass
class Pending:
    """A call under way. If `reply` is set at the start, the model is not asked; otherwise set it."""

    reply: AIMessage | None = None


@dataclass(eq=False)
class ModelPort:
    log: Log
    fault_strikes: Callable[[], bool]
    step: Callable[[], None]
    halt: Callable[[Stop], None]
    clock: Clock
    replies: Replies | None = None
    price: Price | None = None
    role: Literal["agent", "user"] = "agent"
    failure: Stop | None = None
    """Set while the latest call has failed through its provider's fault."""
    waiting: int = 0
    serves: Callable[[], bool] = lambda: True
    """Whether the caller is this episode's. A thread that it started may have gone on to other work."""
    _previous: dict[str, list[Said]] = field(default_factory=dict)

    @cached_property
    def script(self) -> Script:
        return Script(self.log)

    @contextmanager
    def call(self, model: BaseChatModel, messages: list[BaseMessage], options: Json) -> Iterator[Pending]:
        call, prompt = self._begin(model, messages, options)
        # On the event loop, a wait would block the very episode that it waits for.
        while isinstance(known := self._known(call, prompt, not asyncio._get_running_loop()), Future):
            with self._waiting():
                known.result()
        with self._answering(model, call, prompt, Pending(known)) as pending:
            yield pending

    @asynccontextmanager
    async def acall(
        self, model: BaseChatModel, messages: list[BaseMessage], options: Json
    ) -> AsyncIterator[Pending]:
        call, prompt = self._begin(model, messages, options)
        while isinstance(known := self._known(call, prompt, True), Future):
            with self._waiting():
                await asyncio.wrap_future(known)
        with self._answering(model, call, prompt, Pending(known)) as pending:
            yield pending

    def _begin(
        self, model: BaseChatModel, messages: list[BaseMessage], options: Json
    ) -> tuple[ModelCall, list[Said]]:
        self.step()
        call, prompt = self._record(model, messages, options)
        if self.role == "agent" and self.fault_strikes():
            call.error = "The model is overloaded (HTTP 503)."
            raise ModelAPIError(call.error)
        return call, prompt

    def _known(self, call: ModelCall, prompt: list[Said], may_wait: bool) -> AIMessage | Future[None] | None:
        return self.replies.known(call, prompt, may_wait) if self.replies else None

    @contextmanager
    def _answering(
        self, model: BaseChatModel, call: ModelCall, prompt: list[Said], pending: Pending
    ) -> Iterator[Pending]:
        asked = pending.reply is None
        try:
            if asked and call.model != SCRIPTED:
                for value in vars(model).values():  # a key that was given in code, not in the environment
                    if isinstance(value, SecretStr):
                        learn(value.get_secret_value())
                with self._really(call, pending):
                    yield pending
            else:
                yield pending
            self.failure = None
            if pending.reply is not None:
                call.reply = as_said(pending.reply)
                call.wrapping = {} if call.model == SCRIPTED else wrapping_of(pending.reply)
                if self._previous[call.role] is prompt:
                    self._previous[call.role] = [*prompt, call.reply]
        finally:
            if asked and self.replies:
                self.replies.learn(call)

    @contextmanager
    def _waiting(self) -> Iterator[None]:
        self.waiting += 1
        try:
            with self.clock.busy():
                yield
        finally:
            self.waiting -= 1

    @contextmanager
    def _really(self, call: ModelCall, pending: Pending) -> Iterator[None]:
        self.clock.online = True
        start = perf_counter()
        try:
            with self._waiting():
                yield
        except Exception as error:
            call.error = safe_text(describe(error))
            if not isinstance(error, ContextOverflowError):  # that one is the agent's own doing
                self.failure = Stop(by="provider", reason=f"{call.model} failed: {call.error}")
            raise
        finally:
            call.usage = usage_of(call.model, pending.reply, perf_counter() - start, self.price)

    def _record(
        self, model: BaseChatModel, messages: list[BaseMessage], options: dict[str, Any]
    ) -> tuple[ModelCall, list[Said]]:
        before = self._previous.get(self.role, [])
        prompt = list(map(as_said, messages, chain(before, repeat(None))))
        keeps = shared_start(prompt, before)
        self._previous[self.role] = prompt
        call = ModelCall(
            model=model_name(model),
            role=self.role,
            keeps=keeps,
            adds=prompt[keeps:],
            tools=offer_digest(options),
        )
        return self.log.add(call), prompt


PORT: ContextVar[ModelPort | None] = ContextVar("tap", default=None)


def current_port() -> ModelPort | None:
    port = PORT.get()
    return port if port and port.serves() else None


def model_name(model: BaseChatModel) -> str:
    if model._llm_type == SCRIPTED:
        return SCRIPTED
    params = model._get_ls_params()
    return ":".join(filter(None, [params.get("ls_provider"), params.get("ls_model_name")])) or model._llm_type

"""Model replies by the question that they answered: a recording's, or those that a search has paid for."""

import asyncio
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future
from dataclasses import dataclass

from langchain_core.exceptions import ContextOverflowError, ModelAPIError
from langchain_core.messages import AIMessage

from mock_mcp.events import FaultFired, Json
from sim.episode.normalize import Reader, marks_keys, read
from sim.episode.record import Episode, ModelCall, Said, Stop
from sim.models.messages import as_reply
from sim.models.port import PORT, ModelPort
from sim.scenario.model import Scenario

Refusal = Callable[[ModelCall], str | None]
"""Why a new question may not be put to this model, or None if it may."""


@dataclass(frozen=True, eq=False)
class _Answer:
    call: ModelCall
    reply: Json | None
    """With its wrapping, and idempotency keys as numbers. None if the provider failed."""


class ReplyCache:
    """The replies of one scenario. A question that an episode asks twice has two."""

    def __init__(self, keyed: bool = True) -> None:
        self.keyed = keyed
        self.answers: dict[bytes, list[_Answer]] = defaultdict(list)
        self.asking: dict[bytes, Future[None]] = {}
        """The questions that are with the model now."""
        self.lock = threading.RLock()  # sync nodes call from threads

    @classmethod
    def of(cls, episode: Episode, before: int | None = None) -> "ReplyCache":
        """What a recording's models answered, up to the step `before`."""
        memory = cls(marks_keys(episode))
        for step, event, reader, prompt in read(episode):
            if step == before:
                break
            following = episode.events[step] if step < len(episode.events) else None
            injected = isinstance(following, FaultFired) and following.call is None
            if isinstance(event, ModelCall) and (event.reply or (event.error and not injected)):
                memory.keep(event, reader.question(event, prompt), reader)
        return memory

    def keep(self, call: ModelCall, question: bytes, reader: Reader) -> _Answer:
        whole = call.model_dump(include={"reply", "wrapping"}) if call.reply else None
        answer = _Answer(call, reader.numbered(whole))
        self.answers[question].append(answer)
        return answer


class CacheReader:
    """The `Replies` of one episode. It gives each remembered reply once, and only to the same question.

    A model in `stand_ins` is the run's own choice, and may take any model's replies. One that the agent
    built takes only its own.
    """

    def __init__(
        self,
        memory: ReplyCache,
        scenario: Scenario,
        refusal: Refusal = lambda call: None,
        stand_ins: Collection[str] = (),
    ) -> None:
        self.reused = self.asked = 0
        self.refused = False
        """It ended the episode, for want of a reply."""
        self._memory, self._refusal, self._stand_ins = memory, refusal, stand_ins
        self._reader, self._seen = Reader(scenario, memory.keyed), 0
        self._given: set[_Answer] = set()
        self._open: dict[int, tuple[bytes, Future[None]]] = {}

    @property
    def answered_by(self) -> list[ModelCall]:
        """The calls whose replies it has had, in whichever episode they were made."""
        return [answer.call for answer in self._given]

    def known(
        self, call: ModelCall, prompt: Sequence[Said], may_wait: bool
    ) -> AIMessage | Future[None] | None:
        port, memory = PORT.get(), self._memory
        assert port
        with memory.lock:
            for event in port.log.events[self._seen :]:
                self._reader.see(event)
                self._seen += 1
            question = self._reader.question(call, prompt)
            for answer in memory.answers.get(question, ()):
                if answer not in self._given and self._fits(answer.call, call):
                    self._given.add(answer)
                    self.reused += 1
                    return self._give(answer, call, port)
            if reason := self._refusal(call):
                self.refused = True
                port.halt(Stop(by="harness", reason=reason))
                raise asyncio.CancelledError  # which no `except Exception` in the agent catches
            # An episode that is itself asking never waits, so no two can wait for each other.
            if question in memory.asking and may_wait and not self._open:
                return memory.asking[question]
            self.asked += 1
            asking: Future[None] = Future()
            asking.set_running_or_notify_cancel()  # so that no waiter can cancel it for the others
            memory.asking.setdefault(question, asking)
            self._open[id(call)] = question, asking
            return None

    def learn(self, call: ModelCall) -> None:
        with self._memory.lock:
            if id(call) in self._open:
                if call.reply:
                    self._given.add(self._memory.keep(call, self._open[id(call)][0], self._reader))
                self._close(id(call))

    def leave(self) -> None:
        """The episode is over, and nobody is to wait for a question that it has left open."""
        with self._memory.lock:
            for call in list(self._open):
                self._close(call)

    def _close(self, call: int) -> None:
        question, asking = self._open.pop(call)
        if self._memory.asking.get(question) is asking:
            del self._memory.asking[question]
        asking.set_result(None)

    def _fits(self, earlier: ModelCall, call: ModelCall) -> bool:
        if earlier.model == call.model:
            return earlier.tools == call.tools
        same_names = earlier.tools.partition(".")[0] == call.tools.partition(".")[0]
        return call.model in self._stand_ins and (same_names or not earlier.tools)

    def _give(self, answer: _Answer, call: ModelCall, port: ModelPort) -> AIMessage:
        earlier = answer.call
        # One provider's reasoning blocks mean nothing to another.
        foreign = ":" in call.model and call.model.partition(":")[0] != earlier.model.partition(":")[0]
        call.model, call.tools, call.error = earlier.model, earlier.tools, earlier.error
        if answer.reply is None:
            if "ContextOverflow" in (earlier.error or "").partition(":")[0]:
                raise ContextOverflowError(earlier.error)
            port.failure = Stop(by="provider", reason=f"{call.model} failed: {call.error}")
            raise ModelAPIError(earlier.error)
        whole = self._reader.spelled(answer.reply)
        reply = as_reply(Said.model_validate(whole["reply"]), None if foreign else whole["wrapping"])
        if used := earlier.usage:  # for an agent that counts its tokens; the episode is charged nothing
            reply.usage_metadata = {
                "input_tokens": used.input_tokens,
                "output_tokens": used.output_tokens,
                "total_tokens": used.input_tokens + used.output_tokens,
            }
        return reply

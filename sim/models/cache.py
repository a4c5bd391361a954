"""Model replies by the question that they answered: a recording's, or those that a search has paid for."""

import secrets
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from datetime import UTC, datetime

from mock_mcp.events import FaultFired, Json
from sim.episode.normalize import Reader, read
from sim.episode.record import AnyEvent, Episode, ModelCall, Said, Usage
from sim.models.request import Reply
from sim.scenario.model import Scenario

Refusal = Callable[[ModelCall], str | None]
"""Why a new question may not be put to this model, or None if it may."""


class NoReply(Exception):
    """The cache has none, and the model may not be asked."""


@dataclass(frozen=True, eq=False)
class _Answer:
    call: ModelCall
    reply: Json | None
    """With its wrapping, and idempotency keys as numbers. None if the provider failed."""
    receipt: str | None
    """Names it in any process, if it was paid for here."""


class ReplyCache:
    """The replies of one scenario. A question that an episode asks twice has two."""

    def __init__(self, keyed: bool = True) -> None:
        self.keyed = keyed
        self.starts: list[datetime | None] = [datetime.now(UTC)]
        self.answers: dict[bytes, list[_Answer]] = defaultdict(list)
        self.asking: dict[bytes, Future[None]] = {}
        """The questions that are with the model now."""
        self.lock = threading.RLock()  # sync nodes call from threads

    def load(self, episode: Episode, before: int | None = None) -> None:
        """Takes what a recording's models answered, up to the step `before`."""
        self.starts.append(episode.first_date)
        for step, event, reader, prompt in read(episode, starts=self.starts):
            if step == before:
                break
            following = episode.events[step] if step < len(episode.events) else None
            injected = isinstance(following, FaultFired) and following.call is None
            if isinstance(event, ModelCall) and (event.reply or (event.error and not injected)):
                self.keep(event, reader.question(event, prompt), reader)

    def keep(self, call: ModelCall, question: bytes, reader: Reader, paid: bool = False) -> _Answer:
        whole = call.model_dump(include={"reply", "wrapping"}) if call.reply else None
        answer = _Answer(call, reader.numbered(whole), secrets.token_hex(8) if paid else None)
        self.answers[question].append(answer)
        return answer


class CacheReader:
    """One episode's view of a cache. It gives each remembered reply once, and only to the same question.

    A model in `stand_ins` is the run's own choice, and may take any model's replies. One that the agent
    built takes only its own.
    """

    def __init__(
        self,
        cache: ReplyCache,
        scenario: Scenario,
        refusal: Refusal | None = None,
        stand_ins: Collection[str] = (),
    ) -> None:
        self.reused = self.asked = 0
        self._cache, self._refusal, self._stand_ins = cache, refusal, stand_ins
        self._scenario, self._seen = scenario, 0
        self._given: set[_Answer] = set()
        self._open: dict[int, tuple[bytes, Future[None]]] = {}

    def begin(self, date: datetime | None) -> None:
        """With the date that the agent is shown, which a prompt may hold."""
        self._reader = Reader(self._scenario, self._cache.keyed, [*self._cache.starts, date])

    @property
    def bill(self) -> dict[str, Usage]:
        """By receipt: what its replies cost, in whichever episode they were asked for."""
        return {each.receipt: each.call.usage for each in self._given if each.receipt and each.call.usage}

    def known(
        self, call: ModelCall, prompt: Sequence[Said], events: Sequence[AnyEvent], may_wait: bool
    ) -> Reply | Future[None] | None:
        """None to ask the model. With a future, another episode is asking: come back once that is done.

        It sets `call.model` to who gave the reply, and `call.error` if they failed.
        """
        cache = self._cache
        with cache.lock:
            for event in events[self._seen :]:
                self._reader.see(event)
                self._seen += 1
            question = self._reader.question(call, prompt)
            for answer in cache.answers.get(question, ()):
                if answer not in self._given and self._fits(answer.call, call):
                    self._given.add(answer)
                    self.reused += 1
                    return self._give(answer, call)
            if self._refusal and (reason := self._refusal(call)):
                raise NoReply(reason)
            # An episode that is itself asking never waits, so no two can wait for each other.
            if question in cache.asking and may_wait and not self._open:
                return cache.asking[question]
            self.asked += 1
            asking: Future[None] = Future()
            asking.set_running_or_notify_cancel()  # so that no waiter can cancel it for the others
            cache.asking.setdefault(question, asking)
            self._open[id(call)] = question, asking
            return None

    def learn(self, call: ModelCall) -> None:
        with self._cache.lock:
            if id(call) in self._open:
                if call.reply:
                    question = self._open[id(call)][0]
                    self._given.add(self._cache.keep(call, question, self._reader, paid=bool(call.usage)))
                self._close(id(call))

    def leave(self) -> None:
        """The episode is over, and nobody is to wait for a question that it has left open."""
        with self._cache.lock:
            for call in list(self._open):
                self._close(call)

    def _close(self, call: int) -> None:
        question, asking = self._open.pop(call)
        if self._cache.asking.get(question) is asking:
            del self._cache.asking[question]
        asking.set_result(None)

    def _fits(self, earlier: ModelCall, call: ModelCall) -> bool:
        if earlier.model == call.model:
            return earlier.tools == call.tools
        same_names = earlier.tools.partition(".")[0] == call.tools.partition(".")[0]
        return call.model in self._stand_ins and (same_names or not earlier.tools)

    def _give(self, answer: _Answer, call: ModelCall) -> Reply | None:
        earlier = answer.call
        # One provider's reasoning blocks mean nothing to another.
        foreign = ":" in call.model and call.model.partition(":")[0] != earlier.model.partition(":")[0]
        call.model, call.tools, call.error = earlier.model, earlier.tools, earlier.error
        if answer.reply is None:
            return None
        whole = self._reader.spelled(answer.reply)
        return Reply(Said.model_validate(whole["reply"]), {} if foreign else whole["wrapping"], earlier.usage)

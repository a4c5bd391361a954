"""Plays the episodes of a search, so that each question goes to the model once, and keeps the count."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from sim.episode.files import save_record
from sim.episode.record import Answer, Episode, ModelCall
from sim.models.cache import CacheReader, Refusal, ReplyCache
from sim.play.episode import play
from sim.play.runtime import Runtime
from sim.runs.outcome import NOTHING, Spend
from sim.scenario.model import Scenario
from sim.search.exploration import Exploration

Watch = Callable[[Exploration], None]
T = TypeVar("T")
R = TypeVar("R")

LEAD = 4
"""Times `width`: how many results may wait behind a slow one."""


@dataclass
class Runner:
    runtime: Runtime
    result: Exploration
    watch: Watch | None = None
    share: bool = True
    trial: int = 1
    width: int = 1
    """Episodes at once."""
    refusal: Refusal = lambda call: None
    memories: dict[str, ReplyCache] = field(default_factory=lambda: defaultdict(ReplyCache))
    _charge: Spend = NOTHING
    _charged: dict[int, ModelCall] = field(default_factory=dict)
    _playing: dict[str, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))

    async def play(self, scenario: Scenario, bill: list[ModelCall], origin: str | None = None) -> Episode:
        """Adds to `bill` the calls whose replies it had. It shares those of `origin`, or its own."""
        memory = self.memories[origin or scenario.id] if self.share else ReplyCache()
        recall = CacheReader(memory, scenario, self.refusal)
        # Two with the same faults have the same thread id, which the agent's own checkpointer would mix up.
        async with self._playing[f"{scenario.id} {list(map(str, scenario.faults))}"]:
            try:
                episode = await play(self.runtime, scenario, self.trial, recall)
            finally:
                recall.leave()
        bill += recall.answered_by
        result = self.result
        result.episodes += 1
        result.model_calls += recall.asked
        result.model_calls_reused += recall.reused
        result.answers += len(episode.of(Answer))
        result.not_judged += len(episode.not_judged)
        result.spend += Spend.of(episode)
        result.models = sorted({*result.models, *episode.models})
        if self.watch:
            self.watch(result)
        return episode

    async def each(
        self,
        items: Iterable[T],
        work: Callable[[T, list[ModelCall]], Awaitable[R]],
        then: Callable[[T, R], object],
    ) -> None:
        """Works on the items side by side, and hands on the results in the items' order.

        A reply is charged to the first item in that order that had it, whichever asked. So a budget of tokens
        runs out at the same item at any width. What was begun beyond that item is paid for, and dropped.
        """
        slots = asyncio.Semaphore(self.width)
        begun: deque[tuple[T, list[ModelCall], asyncio.Task[Any]]] = deque()

        async def in_a_slot(item: T, bill: list[ModelCall]) -> R | None:
            async with slots:
                return None if self.result.stopped else await work(item, bill)

        async def hand_on() -> None:
            item, bill, task = begun.popleft()
            outcome = await task
            if not self.result.stopped:
                then(item, outcome)
                self._pay(bill)

        # With a budget to hold, little is begun that may have to be dropped.
        settings = self.runtime.settings
        most = self.width * (1 if settings.max_tokens or settings.max_cost or self.width == 1 else LEAD)
        try:
            for item in items:
                self.result.stopped = self.result.stopped or self._charge.exhausts(settings)
                if self.result.stopped:
                    break
                bill: list[ModelCall] = []
                begun.append((item, bill, asyncio.create_task(in_a_slot(item, bill))))
                if len(begun) >= most:
                    await hand_on()
            while begun:
                self.result.stopped = self.result.stopped or self._charge.exhausts(settings)
                await hand_on()
        finally:
            for *_, task in begun:
                task.cancel()
            await asyncio.gather(*(task for *_, task in begun), return_exceptions=True)

    def _pay(self, bill: list[ModelCall]) -> None:
        new = {id(call): call for call in bill if call.usage and id(call) not in self._charged}
        self._charged |= new
        self._charge += Spend.on(new.values())

    def keep(self, episode: Episode, name: str) -> str:
        """Saves an episode, and returns its file relative to the search's folder."""
        file = f"episodes/{name}.json"
        save_record(episode, self.result.path / file)
        return file

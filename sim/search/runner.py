"""Plays the episodes of a search, so that each question goes to the model once, and keeps the count."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Coroutine, Iterable
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any, TypeVar

from mock_mcp.files import write_atomically
from sim.episode.record import Episode, Usage
from sim.runs.executor import Executor
from sim.runs.job import Job, Played, Replies
from sim.runs.outcome import NOTHING, Spend
from sim.scenario.model import Scenario
from sim.search.exploration import Exploration

Watch = Callable[[Exploration], None]
Bill = dict[str, Usage]
T = TypeVar("T")
R = TypeVar("R")

LEAD = 4
"""Times the executor's room: how many results may wait behind a slow one."""


class Spent(Exception):
    """The budget of tokens or dollars allows no further episode."""


@dataclass
class Runner:
    executor: Executor
    result: Exploration
    watch: Watch | None = None
    share: bool = True
    trial: int = 1
    replies: dict[str, Replies] = field(default_factory=dict)
    """By scenario, once it has an episode to start from."""
    _charge: Spend = NOTHING
    _charged: set[str] = field(default_factory=set)
    _playing: dict[str, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))

    async def play(
        self,
        scenario: Scenario,
        bill: Bill,
        origin: str | None = None,
        enough: Callable[[Episode], bool] | None = None,
        anew: bool = False,
    ) -> Played:
        """Adds to `bill` the replies that it had. It shares those of `origin`, or its own, unless `anew`."""
        name = origin or scenario.id
        replies = self.replies.get(name, Replies(name, pinned=True)) if self.share and not anew else Replies()
        # Two with the same faults have the same thread id, which the agent's own checkpointer would mix up.
        async with self._playing[f"{scenario.id} {list(map(str, scenario.faults))}"]:
            played = await self.executor.play(Job(scenario, self.trial, replies=replies, enough=enough))
        played.episode.scenario = scenario  # a worker's copy has credentials hidden
        bill |= played.bill
        result, outcome = self.result, played.outcome
        result.episodes += 1
        result.model_calls += played.asked
        result.model_calls_reused += played.reused
        result.answers += outcome.answers
        result.not_judged += outcome.not_judged
        result.spend += outcome.spend
        result.models = sorted({*result.models, *outcome.models})
        if self.watch:
            self.watch(result)
        return played

    async def play_if_affordable(self, scenario: Scenario, origin: str | None = None) -> Played:
        """Or raises `Spent`. Where that happens is repeatable only if these are played one by one."""
        if not self._goes_on():
            raise Spent
        bill: Bill = {}
        played = await self.play(scenario, bill, origin)
        self._pay(bill)
        return played

    def start_from(self, baseline: Played) -> None:
        """Any process can then follow the baseline. The script's replies cost nothing to ask for twice."""
        name = baseline.outcome.scenario
        self.replies[name] = Replies(name, pinned=bool(baseline.bill), recording=baseline.content)

    async def each(
        self,
        items: Iterable[T],
        work: Callable[[T, Bill], Coroutine[Any, Any, R]],
        then: Callable[[T, R], object],
    ) -> None:
        """Works on the items side by side, and hands on the results in the items' order.

        A reply is charged to the first item in that order that had it, whichever asked. So a budget of tokens
        runs out at the same item at any concurrency. What was begun beyond it is paid for, and dropped.
        """

        async def billed(item: T) -> tuple[R, Bill]:
            bill: Bill = {}
            return await work(item, bill), bill

        def hand_on(item: T, done: tuple[R, Bill]) -> None:
            if self._goes_on():
                then(item, done[0])
                self._pay(done[1])

        # With a budget to hold, little is begun that may have to be dropped.
        lead = 1 if self.executor.settings.has_budget else LEAD
        await self.executor.each(takewhile(lambda _: self._goes_on(), items), billed, hand_on, lead)

    def _pay(self, bill: Bill) -> None:
        self._charge += Spend.on(used for receipt, used in bill.items() if receipt not in self._charged)
        self._charged |= bill.keys()

    def _goes_on(self) -> bool:
        self.result.stopped = self.result.stopped or self._charge.exhausts(self.executor.settings)
        return not self.result.stopped

    def keep(self, played: Played, name: str) -> str:
        """Saves an episode, and returns its file relative to the search's folder."""
        file = f"episodes/{name}.json"
        write_atomically(self.result.path / file, played.content)
        return file

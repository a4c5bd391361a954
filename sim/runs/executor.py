"""What plays every command's jobs: this process, worker processes, or Ray. Each gives the same results."""

import asyncio
from abc import abstractmethod
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeVar

from sim.play.loop import run_paced
from sim.runs.job import Job, Played
from sim.settings import Settings

T = TypeVar("T")
R = TypeVar("R")

AHEAD = 32
"""Jobs sent to a worker ahead of need while episodes are quick and free, so that it never waits for one."""


class Executor(AbstractContextManager["Executor"]):
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.concurrency = settings.concurrency
        """Episodes at once in each process. It may be changed as jobs are played."""

    def __exit__(self, *error: object) -> None:
        self.close()

    @abstractmethod
    def ready(self) -> str:
        """Loads the agent, model and checks, or raises `BadInput`. Returns a digest of the agent's code."""

    @abstractmethod
    async def play(self, job: Job) -> Played:
        """Only inside `drive`."""

    @abstractmethod
    def close(self) -> None: ...

    @property
    def room(self) -> int:
        """How many jobs are worth having under way."""
        return self.concurrency

    def drive(self, main: Callable[[], Awaitable[T]]) -> T:
        return run_paced(main)

    async def each(
        self,
        items: Iterable[T],
        work: Callable[[T], Coroutine[Any, Any, R]],
        then: Callable[[T, R], object],
        lead: int = 0,
    ) -> None:
        """Works on the items side by side. It takes one only when it has room, so `items` can end early.

        Results are handed on as they come. With `lead` they keep the items' order, and at most that many
        times `room` are begun and not yet handed on.
        """
        begun: dict[asyncio.Task[R], T] = {}
        rest, ended = iter(items), asyncio.Event()
        try:
            while True:
                for task in list(begun):
                    if task.done():
                        then(begun.pop(task), task.result())
                    elif lead:
                        break
                busy = sum(not task.done() for task in begun)
                free = min(self.room - busy, self.room * (lead or 1) - len(begun))
                for _, item in zip(range(free), rest, strict=False):
                    begun[task := asyncio.create_task(work(item))] = item
                    task.add_done_callback(lambda _: ended.set())
                if not begun:
                    return
                await ended.wait()
                ended.clear()
        finally:
            for task in begun:
                task.cancel()
            await asyncio.gather(*begun, return_exceptions=True)


class Remote(Protocol):
    async def play(self, job: Job, concurrency: int) -> Played: ...


class Spread(Executor):
    """Hands each job to the least busy of several processes."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._load: dict[Remote, int] = {}
        self._homes: dict[str | None, Remote] = {}
        self._ahead = 0

    @abstractmethod
    def available(self) -> Sequence[Remote]: ...

    @property
    def room(self) -> int:
        return len(self.available()) * (self.concurrency + self._ahead)

    async def play(self, job: Job) -> Played:
        worker = min(self.available(), key=lambda each: self._load.setdefault(each, 0))
        if job.replies and job.replies.pinned:
            worker = self._homes.setdefault(job.replies.cache, worker)
        self._load[worker] += 1
        try:
            played = await worker.play(job, self.concurrency)
        finally:
            self._load[worker] -= 1
        free = played.outcome.cheap and not played.bill
        self._ahead = AHEAD if free and not (self.settings.stop_early or self.settings.has_budget) else 0
        return played

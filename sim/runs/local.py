"""Plays jobs in this process, several at once. A worker process is this, behind a pipe."""

from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from typing import TypeVar

import anyio

from mock_mcp.errors import innermost
from sim.episode.record import Episode
from sim.models.cache import CacheReader, ReplyCache
from sim.models.offline import keys_for, offline
from sim.play.episode import play
from sim.play.runtime import open_runtime, preflight
from sim.runs.executor import Executor
from sim.runs.job import Job, Played, Replies
from sim.scenario.model import Scenario
from sim.settings import Settings

T = TypeVar("T")


class InProcess(Executor):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._caches: dict[str, ReplyCache] = {}
        self._open = ExitStack()
        self._open.enter_context(keys_for(settings))
        self._refused = (
            [] if settings.offline is None else self._open.enter_context(offline(settings.offline))
        )

    def ready(self) -> str:
        return preflight(self.settings)

    def close(self) -> None:
        self._open.close()

    def drive(self, main: Callable[[], Awaitable[T]]) -> T:
        async def with_runtime() -> T:
            self._slots = anyio.CapacityLimiter(self.concurrency)
            async with open_runtime(self.settings) as self.runtime:
                return await main()

        try:
            return super().drive(with_runtime)
        except BaseExceptionGroup as errors:
            raise innermost(errors) from None

    async def play(self, job: Job) -> Played:
        self._slots.total_tokens = self.concurrency
        async with self._slots:
            runtime = self.runtime.of(job.agent) if job.agent else self.runtime
            replies = self._reader(job.replies, job.scenario, bool(job.recorded)) if job.replies else None
            try:
                played = Played.of(
                    await play(runtime, job.scenario, job.trial, replies, job.recorded, job.enough)
                )
            finally:
                if replies:
                    replies.leave()
        if replies:
            played.asked, played.reused, played.bill = replies.asked, replies.reused, replies.bill
        played.refused_host, played.notes = next(iter(self._refused), None), getattr(job.agent, "notes", None)
        return played

    def _reader(self, replies: Replies, scenario: Scenario, replaying: bool) -> CacheReader:
        if not (cache := self._caches.get(replies.cache or "")):
            cache = ReplyCache(replies.keyed)
            if replies.recording:
                cache.load(Episode.model_validate_json(replies.recording), replies.before)
            if replies.cache:
                self._caches[replies.cache] = cache
        return CacheReader(cache, scenario, replies.refusal, self.runtime.stand_ins if replaying else ())

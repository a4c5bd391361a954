"""Plays episodes in this process, several at once."""

from collections.abc import Awaitable, Callable, Iterator, Mapping

import anyio

from mock_mcp.errors import innermost
from sim.play.episode import play
from sim.play.loop import run_paced
from sim.play.runtime import Runtime, open_runtime, preflight
from sim.runs.executor import Done, Job, Played
from sim.scenario.model import Scenario
from sim.settings import Settings


class InProcess:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def ready(self) -> str:
        return preflight(self.settings)

    def play(self, scenarios: Mapping[str, Scenario], jobs: Iterator[Job], done: Done) -> None:
        async def take(runtime: Runtime) -> Job | None:
            return next(jobs, None)

        run_paced(lambda: play_jobs(self.settings, scenarios, take, done))

    def close(self) -> None:
        pass


async def play_jobs(
    settings: Settings,
    scenarios: Mapping[str, Scenario],
    take: Callable[[Runtime], Awaitable[Job | None]],
    done: Done,
) -> None:
    async def work(runtime: Runtime) -> None:
        while job := await take(runtime):
            name, trial = job
            done(Played.of(await play(runtime, scenarios[name], trial)))

    try:
        async with open_runtime(settings) as runtime, anyio.create_task_group() as group:
            for _ in range(settings.concurrency):
                group.start_soon(work, runtime)
    except BaseExceptionGroup as errors:
        raise innermost(errors) from None

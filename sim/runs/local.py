"""Plays episodes in this process, several at once."""

from collections.abc import Awaitable, Callable, Iterator, Mapping

import anyio

from mock_mcp.errors import innermost
from sim.play.episode import play
from sim.play.loop import run_paced
from sim.play.stage import Stage, open_stage, preflight
from sim.runs.executor import Done, Job, Played
from sim.scenario.model import Scenario
from sim.settings import Settings


class InProcess:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def ready(self) -> str:
        return preflight(self.settings)

    def play(self, scenarios: Mapping[str, Scenario], jobs: Iterator[Job], done: Done) -> None:
        async def take(stage: Stage) -> Job | None:
            return next(jobs, None)

        run_paced(lambda: play_jobs(self.settings, scenarios, take, done))

    def close(self) -> None:
        pass


async def play_jobs(
    settings: Settings,
    scenarios: Mapping[str, Scenario],
    take: Callable[[Stage], Awaitable[Job | None]],
    done: Done,
) -> None:
    async def work(stage: Stage) -> None:
        while job := await take(stage):
            name, trial = job
            done(Played.of(await play(stage, scenarios[name], trial)))

    try:
        async with open_stage(settings) as stage, anyio.create_task_group() as group:
            for _ in range(settings.concurrency):
                group.start_soon(work, stage)
    except BaseExceptionGroup as errors:
        raise innermost(errors) from None

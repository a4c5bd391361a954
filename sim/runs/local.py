"""Plays episodes in this process, several at once."""

from collections.abc import Callable, Iterator
from pathlib import Path

import anyio

from mock_mcp.errors import innermost
from sim.episode.files import save_record
from sim.play.episode import play
from sim.play.pace import run_paced
from sim.play.stage import Stage, open_stage
from sim.runs.folder import episode_file
from sim.runs.outcome import Outcome
from sim.scenario.model import Scenario
from sim.settings import Settings

Job = tuple[Scenario, int]


def play_all(settings: Settings, jobs: Iterator[Job], folder: Path, done: Callable[[Outcome], None]) -> None:
    async def work(stage: Stage) -> None:
        for scenario, trial in jobs:
            episode = await play(stage, scenario, trial)
            save_record(episode, path := episode_file(folder, scenario.id, trial))
            done(Outcome.of(episode, path))

    async def main() -> None:
        async with open_stage(settings) as stage, anyio.create_task_group() as group:
            for _ in range(settings.concurrency):
                group.start_soon(work, stage)

    try:
        run_paced(main)
    except BaseExceptionGroup as group:
        raise innermost(group) from None

"""Plays episodes on Ray. Each actor keeps a worker process of its own, as a local run does."""

import logging
import os
from collections.abc import Iterator
from concurrent.futures import Future, as_completed
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

from mock_mcp.errors import BadInput, describe
from mock_mcp.loading import file_in, with_file
from sim.runs.executor import Spread
from sim.runs.job import Job, Played
from sim.runs.pool import Worker
from sim.settings import Settings

NOT_SHIPPED = [".git", ".env", ".env.*", ".venv", "venv", "node_modules", "__pycache__", "/runs", "mlruns"]
"""The current folder goes to the cluster without these, and without what its .gitignore names."""


class _Actor:
    def __init__(self, settings: Settings) -> None:
        self.worker = Worker(settings)

    async def ready(self) -> str:
        return self.worker.ready()

    async def play(self, job: Job, concurrency: int) -> Played:
        return await self.worker.play(job, concurrency)


@dataclass(eq=False)
class _Handle:
    actor: Any
    started: Future[str]

    async def play(self, job: Job, concurrency: int) -> Played:
        with _as_raised():
            played: Played = await self.actor.play.remote(job, concurrency)
        return played


@contextmanager
def _as_raised() -> Iterator[None]:
    from ray.exceptions import RayTaskError

    try:
        yield
    except RayTaskError as error:
        raise error.cause from None


class Cluster(Spread):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        if settings.ray == "local":
            os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # on any system, this keeps it on loopback
        try:
            import ray
        except ImportError:
            raise BadInput("--ray needs Ray; install the extra: pip install '.[ray]'") from None
        self.ray: Any = ray
        shipped = settings.model_copy(update={"agent": _in_shipped_folder(settings)})
        try:
            # Ray's dashboard process asks the clouds' metadata addresses where it is, even with the dashboard
            # and usage statistics off. We need nothing of it, so a cluster that we start has none.
            with patch("ray._private.node.Node.start_api_server"):
                self.ray.init(
                    settings.ray,
                    runtime_env={"working_dir": ".", "excludes": NOT_SHIPPED},
                    logging_level=logging.ERROR,
                )
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise BadInput(f'cannot use Ray at "{settings.ray}": {describe(error)}') from None
        cpus = int(self.ray.cluster_resources().get("CPU", 1))
        actor = self.ray.remote(num_cpus=1, max_restarts=-1, max_task_retries=3)(_Actor)
        actors = [actor.remote(shipped) for _ in range(min(settings.workers or cpus, max(cpus, 1)))]
        self._handles = [_Handle(each, each.ready.remote().future()) for each in actors]

    def available(self) -> list[_Handle]:
        """Not an actor that is still waiting for a CPU."""
        return [each for each in self._handles if each.started.done() and not each.started.exception()]

    def ready(self) -> str:
        with _as_raised():
            return next(as_completed(each.started for each in self._handles)).result()

    def close(self) -> None:
        self.ray.shutdown()


def _in_shipped_folder(settings: Settings) -> Any:
    if not (file := file_in(settings.agent)):
        return settings.agent
    if not (path := Path(file).resolve()).is_relative_to(Path.cwd()):
        raise BadInput(
            f"{file} is outside the current folder, which is all that Ray ships; run from above it"
        )
    return with_file(str(settings.agent), path.relative_to(Path.cwd()))

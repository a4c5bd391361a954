"""Plays episodes on Ray. Each actor keeps a worker process of its own, as a local run does."""

import logging
import os
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any
from unittest.mock import patch

from mock_mcp.errors import BadInput, describe
from mock_mcp.loading import file_in, with_file
from sim.runs.executor import Done, Job, Played
from sim.runs.pool import Pool
from sim.scenario.model import Scenario
from sim.settings import Settings

NOT_SHIPPED = [".git", ".env", ".env.*", ".venv", "venv", "node_modules", "__pycache__", "/runs", "mlruns"]
"""The current folder goes to the cluster without these, and without what its .gitignore names."""


class _Actor:
    def __init__(self, settings: Settings) -> None:
        self.pool = Pool(settings.model_copy(update={"workers": 1}))

    def ready(self) -> str:
        return self.pool.ready()

    def play(self, scenarios: Mapping[str, Scenario], jobs: list[Job]) -> list[Played]:
        played: list[Played] = []
        self.pool.play(scenarios, iter(jobs), played.append)
        return played


class Cluster:
    def __init__(self, settings: Settings) -> None:
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        if settings.ray == "local":
            os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # on any system, this keeps it on loopback
        try:
            import ray
        except ImportError:
            raise BadInput("--ray needs Ray; install the extra: pip install '.[ray]'") from None
        self.ray: Any = ray
        self.settings = settings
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
        self.actors = [actor.remote(shipped) for _ in range(min(settings.workers or cpus, max(cpus, 1)))]

    def ready(self) -> str:
        self._starting = {actor.ready.remote(): actor for actor in self.actors}
        (first,), _ = self.ray.wait(list(self._starting))
        return str(self._result(first))

    def play(self, scenarios: Mapping[str, Scenario], jobs: Iterator[Job], done: Done) -> None:
        shared = self.ray.put(dict(scenarios))
        starting, busy = self._starting, dict[Any, Any]()
        size = self.settings.concurrency
        while starting or busy:
            (finished,), _ = self.ray.wait([*busy, *starting])
            result = self._result(finished)
            for played in result if finished in busy else ():
                done(played)
                cheap = played.outcome.cheap and not self.settings.stop_early
                size = self.settings.concurrency * (16 if cheap else 1)
            actor = (busy if finished in busy else starting).pop(finished)
            if batch := list(islice(jobs, size)):
                busy[actor.play.remote(shared, batch)] = actor
            else:
                starting = {}  # an actor that is still waiting for a CPU is not needed

    def close(self) -> None:
        self.ray.shutdown()

    def _result(self, reference: Any) -> Any:
        try:
            return self.ray.get(reference)
        except self.ray.exceptions.RayTaskError as error:
            raise error.cause from None


def _in_shipped_folder(settings: Settings) -> Any:
    if not (file := file_in(settings.agent)):
        return settings.agent
    if not (path := Path(file).resolve()).is_relative_to(Path.cwd()):
        raise BadInput(
            f"{file} is outside the current folder, which is all that Ray ships; run from above it"
        )
    return with_file(str(settings.agent), path.relative_to(Path.cwd()))

"""Worker processes. One that dies is replaced, and costs no episode but the one that killed it."""

import logging
import os
import signal
import sys
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from multiprocessing.connection import wait
from subprocess import TimeoutExpired

from mock_mcp.errors import BadInput
from sim.checks.verdict import judge_lost
from sim.episode.record import Stop
from sim.runs.executor import Done, Job, Played
from sim.runs.spawn import Child, spawn
from sim.scenario.model import Scenario
from sim.settings import Settings

AHEAD = 32
"""Jobs sent ahead of need while episodes are quick and free, so that a worker never waits for the next."""

_log = logging.getLogger(__name__)


@dataclass(eq=False)
class _Worker:
    child: Child
    jobs: list[Job] = field(default_factory=list)
    """Sent and not yet played, in the order in which it starts them."""
    ready: bool = False
    has_scenarios: bool = False
    on_trial: bool = False
    """It plays one suspect alone, to learn whether that episode kills workers."""


class Pool:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._workers: list[_Worker] = []
        self._code: str | None = None
        self._again: deque[Job] = deque()
        self._suspects: deque[Job] = deque()
        self._ahead = self._false_starts = 0
        for _ in range(settings.workers):
            self._start()

    def ready(self) -> str:
        while self._code is None:
            self._listen({}, lambda played: None)
        return self._code

    def play(self, scenarios: Mapping[str, Scenario], jobs: Iterator[Job], done: Done) -> None:
        while True:
            idle = [worker for worker in self._workers if worker.ready and not worker.on_trial]
            for worker in idle:
                self._feed(worker, scenarios, jobs)
            if idle and not (self._again or self._suspects or any(worker.jobs for worker in self._workers)):
                return
            self._listen(scenarios, done)

    def close(self) -> None:
        for worker in self._workers:
            worker.child.line.close()
        for worker in self._workers:
            _reap(worker.child, patience=10 if worker.ready else 0)

    def _start(self) -> None:
        self._workers.append(worker := _Worker(spawn()))
        self._send(worker, sys.path)
        self._send(worker, self.settings)

    def _feed(self, worker: _Worker, scenarios: Mapping[str, Scenario], jobs: Iterator[Job]) -> None:
        if self._suspects:
            worker.on_trial = not worker.jobs
            batch = [self._suspects.popleft()] if worker.on_trial else []
        elif len(worker.jobs) < self.settings.concurrency + self._ahead // 2:
            room = self.settings.concurrency + self._ahead - len(worker.jobs)
            batch = [self._again.popleft() for _ in range(min(room, len(self._again)))]
            batch += islice(jobs, room - len(batch))
        else:
            return
        if batch and not worker.has_scenarios:
            worker.has_scenarios = True
            self._send(worker, dict(scenarios))
        if batch:
            worker.jobs += batch
            self._send(worker, batch)

    def _send(self, worker: _Worker, message: object) -> None:
        with suppress(ConnectionError):  # it has died, as `_listen` will find
            worker.child.line.send(message)

    def _listen(self, scenarios: Mapping[str, Scenario], done: Done) -> None:
        speaking = wait([worker.child.line for worker in self._workers])
        for worker in [worker for worker in self._workers if worker.child.line in speaking]:
            try:
                kind, body = worker.child.line.recv()
            except (EOFError, OSError):
                kind, body = "died", None
            if kind == "played":
                self._played(worker, body)
                done(body)
            elif kind == "ready":
                self._welcome(worker, body)
            elif kind == "refused":
                raise BadInput(body)
            else:
                self._replace(worker, scenarios, done, died=kind == "died")

    def _welcome(self, worker: _Worker, code: str) -> None:
        if self._code not in (None, code):
            raise BadInput("the agent's code changed in mid-run; the episodes so far are saved. Start anew")
        worker.ready, self._code, self._false_starts = True, code, 0

    def _played(self, worker: _Worker, played: Played) -> None:
        outcome = played.outcome
        worker.jobs.remove((outcome.scenario, outcome.trial))
        worker.on_trial = False
        self._ahead = AHEAD if outcome.cheap and not self.settings.stop_early else 0

    def _replace(self, worker: _Worker, scenarios: Mapping[str, Scenario], done: Done, *, died: bool) -> None:
        self._workers.remove(worker)
        worker.child.line.close()
        status = _reap(worker.child, patience=10)
        how = f"signal {signal.Signals(-status).name}" if status < 0 else f"exit status {status}"
        self._false_starts += not worker.ready
        if not worker.ready and (status >= 0 or self._false_starts > 2):
            raise BadInput(
                f"the process ended with {how} while it loaded the agent; see what it printed above"
            )
        started = worker.jobs[: self.settings.concurrency] if died else []
        from_outside = status in (-signal.SIGKILL, -signal.SIGTERM)
        if len(started) == 1 and (worker.on_trial or not from_outside):
            name, trial = started[0]
            done(_lost(self.settings, scenarios[name], trial, how, from_outside))
        elif started:
            _log.warning("A worker ended with %s; its unfinished episodes are played again.", how)
            self._suspects += started
        self._again += worker.jobs[len(started) :]
        self._start()


def _reap(child: Child, patience: float) -> int:
    with suppress(TimeoutExpired):
        child.process.wait(patience)
    with suppress(ProcessLookupError, PermissionError):  # and whatever the agent started
        os.killpg(child.process.pid, signal.SIGKILL)
    return child.process.wait()


def _lost(settings: Settings, scenario: Scenario, trial: int, how: str, from_outside: bool) -> Played:
    """An episode that took its process, and its own events, with it."""
    reason = (
        f"the process {'was killed twice' if from_outside else 'crashed or froze'} in this episode ({how})"
    )
    episode = settings.new_episode(scenario, trial)
    episode.stop, episode.replayable = Stop(by="harness" if from_outside else "agent", reason=reason), False
    return Played.of(judge_lost(episode))

"""Worker processes. One that dies is replaced, and costs no episode but the one that killed it."""

import asyncio
import logging
import os
import signal
import sys
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from subprocess import TimeoutExpired

from mock_mcp.errors import BadInput
from sim.checks.verdict import judge
from sim.episode.record import Stop
from sim.runs.executor import AHEAD, Spread
from sim.runs.job import Job, Played
from sim.runs.spawn import spawn
from sim.settings import Settings

_log = logging.getLogger(__name__)


class Pool(Spread):
    def __init__(self, settings: Settings, with_input: bool = False) -> None:
        super().__init__(settings)
        self._workers = [Worker(settings, with_input) for _ in range(settings.workers)]

    def available(self) -> list["Worker"]:
        return self._workers

    def ready(self) -> str:
        return self._workers[0].ready()

    def close(self) -> None:
        for worker in self._workers:
            worker.child.line.close()
        for worker in self._workers:
            worker.reap()


@dataclass(eq=False)
class _Ticket:
    job: Job
    result: asyncio.Future[Played]
    suspect: bool = False
    """It was under way when a process died. It is played alone, to learn whether it is the cause."""


class Worker:
    def __init__(self, settings: Settings, with_input: bool = False) -> None:
        self.settings, self._with_input = settings, with_input
        self._code: str | None = None
        self._waiting: deque[_Ticket] = deque()
        self._sent: dict[int, _Ticket] = {}
        """In the order in which the process starts them."""
        self._loop: asyncio.AbstractEventLoop | None = None
        self._concurrency, self._false_starts = 1, 0
        self._error: Exception | None = None
        self._start()

    def ready(self) -> str:
        while self._code is None:
            self._hear()
        return self._code

    async def play(self, job: Job, concurrency: int) -> Played:
        if self._loop is not (loop := asyncio.get_running_loop()):
            self._loop = loop
            loop.add_reader(self.child.line, self._step, True)
        self._concurrency = concurrency
        self._waiting.append(ticket := _Ticket(job, loop.create_future()))
        loop.call_soon(self._step, False)
        return await ticket.result

    def reap(self) -> int:
        process = self.child.process
        with suppress(TimeoutExpired):
            process.wait(10 if self._loaded else 0)
        with suppress(ProcessLookupError, PermissionError):  # and whatever the agent started
            os.killpg(process.pid, signal.SIGKILL)
        return process.wait()

    def _start(self) -> None:
        self.child, self._loaded = spawn(self._with_input), False
        self._send(sys.path)
        self._send(self.settings)
        if self._loop:
            self._loop.add_reader(self.child.line, self._step, True)

    def _feed(self) -> None:
        """In batches, since jobs that are pickled together share their scenario."""
        if len(self._sent) > self._concurrency + AHEAD // 2:
            return
        batch = {}
        while self._waiting:
            if self._sent and (self._waiting[0].suspect or next(iter(self._sent.values())).suspect):
                break
            ticket = self._waiting.popleft()
            self._sent[id(ticket)], batch[id(ticket)] = ticket, ticket.job
        if batch:
            self._send((self._concurrency, batch))

    def _send(self, message: object) -> None:
        with suppress(ConnectionError):  # it has died, as `_hear` will find
            self.child.line.send(message)

    def _step(self, spoken: bool) -> None:
        """The loop would only log an error, and the jobs would wait for ever. Later jobs get it too."""
        try:
            if self._error:
                raise self._error
            if spoken:
                self._hear()
            self._feed()
        except Exception as error:
            if self._loop and not self.child.line.closed:
                self._loop.remove_reader(self.child.line)
            self._error = error
            for ticket in (*self._sent.values(), *self._waiting):
                if not ticket.result.done():
                    ticket.result.set_exception(error)

    def _hear(self) -> None:
        try:
            kind, body = self.child.line.recv()
        except (EOFError, OSError):
            kind, body = "died", None
        if kind == "played":
            _resolve(self._sent.pop(body[0]), body[1])
        elif kind == "ready":
            if self._code not in (None, body):
                raise BadInput(
                    "the agent's code changed in mid-run; the episodes so far are saved. Start anew"
                )
            self._loaded, self._code, self._false_starts = True, body, 0
        elif kind == "refused":
            raise BadInput(body)
        else:
            self._replace(died=kind == "died")

    def _replace(self, *, died: bool) -> None:
        if self._loop:
            self._loop.remove_reader(self.child.line)
        self.child.line.close()
        loaded, self._loaded = self._loaded, True  # so that it is given the time to end by itself
        status = self.reap()
        how = f"signal {signal.Signals(-status).name}" if status < 0 else f"exit status {status}"
        self._false_starts += not loaded
        if not loaded and (status >= 0 or self._false_starts > 2):
            raise BadInput(
                f"the process ended with {how} while it loaded the agent; see what it printed above"
            )
        again, self._sent = list(self._sent.values()), {}
        started = again[: self._concurrency] if died and loaded else []
        from_outside = status in (-signal.SIGKILL, -signal.SIGTERM)
        if len(started) == 1 and (started[0].suspect or not from_outside):
            _resolve(again.pop(0), self._lost(started[0].job, how, from_outside))
        elif started:
            _log.warning("A worker ended with %s; its unfinished episodes are played again.", how)
            for ticket in started:
                ticket.suspect = True
        self._waiting.extendleft(reversed(again))
        self._start()

    def _lost(self, job: Job, how: str, from_outside: bool) -> Played:
        what = "was killed twice" if from_outside else "crashed or froze"
        reason = f"the process {what} in this episode ({how})"
        episode = self.settings.new_episode(job.scenario, job.trial)
        episode.stop = Stop(by="harness" if from_outside else "agent", reason=reason)
        episode.replayable, episode.lost = False, True
        return Played.of(judge(episode))


def _resolve(ticket: _Ticket, played: Played) -> None:
    if not ticket.result.done():
        ticket.result.set_result(played)

"""One episode's time: how far its clock is ahead, what it waits for, and whether that may be skipped."""

import asyncio
import contextvars
import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from time import monotonic
from time import time as real_time
from types import FrameType
from typing import Any

from mock_mcp.injector import TIMEOUT_SECONDS
from sim.play.loop import PATIENCE, paced_loop
from sim.play.readers import Reader, reader_of
from sim.play.work import (
    ENDS_A_SLEEP,
    WORK,
    Timer,
    Wait,
    Work,
    current_work,
    places_of_threads,
)

OUTSIDE: contextvars.ContextVar[bool] = contextvars.ContextVar("outside", default=False)
"""Set during a call to a real model or server, which may check the date on a signed request."""

_FURTHEST = {False: 0.0, True: 0.0}
"""The most that a steady clock, and the date, were ahead when read by code that may keep what it read."""


def _end(wait: asyncio.Future[None]) -> None:
    if not wait.done():
        wait.set_result(None)


class Stopwatch:
    def __init__(self) -> None:
        self._state: tuple[float, float | None] = (0, None)  # one value, since threads read it

    @property
    def seconds(self) -> float:
        before, since = self._state
        return before if since is None else before + monotonic() - since

    def run(self, runs: bool) -> None:
        self._state = (self.seconds, monotonic() if runs else None)


class Pace:
    """One episode's time. Tasks and threads that start inside `applied()` keep it."""

    def __init__(self, *, skips: bool = True) -> None:
        self.skips = skips
        self.work = Work(self, over=True)
        self.skipped = 0.0
        self._head_start = dict(_FURTHEST)
        self.offset = 0.0
        """How far its loop's clock is ahead: what was skipped, and for how long it blocked the loop."""
        self.slept = 0.0
        """How long the agent has waited of its own accord, skipped or not."""
        self.sat_out = 0.0
        """Real seconds of such waits, and of held replies, that could not be skipped."""
        self.real_work = 0
        """Calls to a real model or server."""
        self.in_transit = 0
        """Calls on the wire to or from a mock world. As in process, they take none of the episode's time."""
        self.stood = Stopwatch()
        """For how long its clock has stood still for them."""
        self.queued = Stopwatch()
        """For how long it could have skipped, but for other episodes that have the same clock."""
        self.away: Timer | None = None
        """Ends the user's wait, once the agent's pending work has run out."""
        self.remote = False
        """Its world is a real server, whose time is never skipped for a sleep."""
        self.online = False
        """It has reached outside since a call last failed, so its sleeps may be for someone else's sake."""
        self.went_out = False
        """Its agent has reached outside by itself, where it may have asked a model."""
        self.port: int | None = None
        """That of `ctx.mcp_url` and `ctx.model_url`. Reaching it is not reaching outside."""
        self.misread_at = 0.0
        """When the agent's own code was last shown a date that was ahead, if ever."""
        self.misdated: deque[int] = deque(maxlen=100)
        """The latest dates that it has shown which were ahead, in seconds of Unix time."""
        self.misdated_signature = False
        """The agent has signed something just after it was shown a date that is ahead."""
        self.doubts: dict[str, bool] = {}
        """Why production may have gone otherwise, and for each, whether that could have cost the goal."""
        self.horizon = math.inf
        self.on_idle: Callable[[], None] | None = None
        """Set while nobody waits for an answer. Told when nothing is left to happen before `horizon`."""
        self.wakes = 0

    @contextmanager
    def playing(self) -> Iterator[None]:
        self.loop = loop = paced_loop()
        if not loop.playing:
            loop.ahead.update({wall: _FURTHEST[wall] for wall in list(loop.ahead)})
        self.places_at_start = places_of_threads()
        loop.playing.append(self)
        try:
            yield
        finally:
            loop.playing.remove(self)

    @contextmanager
    def applied(self, owner: Any = None) -> Iterator[Work]:
        self.loop = paced_loop()
        self.work = work = Work(self, owner)
        token = WORK.set(work)
        self.loop.paces.append(self)
        try:
            yield work
        finally:
            work.over = True
            self.loop.paces.remove(self)
            WORK.reset(token)

    @contextmanager
    def busy(self) -> Iterator[None]:
        self.real_work += 1
        OUTSIDE.set(True)
        try:
            yield
        finally:
            OUTSIDE.set(False)  # not by token: a stream may be closed in another task
            self.real_work -= 1

    @contextmanager
    def on_the_wire(self) -> Iterator[None]:
        self.in_transit += 1
        self.stood.run(True)
        try:
            yield
        finally:
            self.in_transit -= 1
            self.stood.run(self.in_transit > 0)

    def date_ahead(self) -> float:
        """Before it plays: how far earlier episodes have put the date ahead."""
        loop = paced_loop()
        return loop.ahead.get(True, _FURTHEST[True]) if loop.playing else _FURTHEST[True]

    def ahead(self, wall: bool = False) -> float:
        """How far the date, or a steady clock, is ahead of the real one."""
        return self.loop.ahead.get(wall, self._head_start[wall] + self.skipped)

    def shown_to(self, frame: FrameType, wall: bool = False) -> float:
        """`ahead`, for the code in `frame`. If that may keep the reading, episodes now share the clock."""
        reader = reader_of(frame, wall)
        if wall and (reader is Reader.SIGNS or OUTSIDE.get()):
            return 0
        if reader is Reader.MAY_KEEP:
            if wall not in self.loop.ahead:
                self.loop.ahead[wall] = max(pace.ahead(wall) for pace in [self, *self.loop.playing])
            _FURTHEST[wall] = max(_FURTHEST[wall], self.ahead(wall))
        if wall and self.ahead(wall) > 1:
            self.misdated.append(int(real_time() + self.ahead(wall)))
            if reader is not Reader.FORGETS:
                self.misread_at = monotonic()
        return self.ahead(wall)

    def signs(self) -> None:
        self.misdated_signature |= monotonic() - self.misread_at < 0.05 and not OUTSIDE.get()

    async def wait(self, seconds: float) -> None:
        """Sits out an injected delay, which may be skipped even in an episode that is online."""
        with self._holding():
            await asyncio.sleep(seconds)

    def block(self, seconds: float) -> None:
        """The same, for a caller that is not async."""
        with self._holding():
            time.sleep(seconds)

    @contextmanager
    def _holding(self) -> Iterator[None]:
        work = self.work
        work.held += 1
        try:
            yield
        finally:
            work.held -= 1

    async def run_out(self, seconds: float, patient: Callable[[], object] = bool) -> bool:
        """Lets the agent's pending work go on, for `seconds` of its time at most. Says whether it ended.

        Real time is not held against it while `patient` says so.
        """
        work, loop, self.horizon = self.work, self.loop, self.now() + seconds
        with work.waiting_for_us():
            if work.alone and loop.strangers_are_idle():
                return True
            for first in (True, False):
                idle, self.wakes, self._cut = loop.create_future(), 0, False
                self.on_idle = partial(_end, idle)
                try:
                    if await asyncio.create_task(self._settles(idle, patient), context=contextvars.Context()):
                        return not self._cut and (work.alone or (first and not self.next_timer()))
                finally:
                    self.on_idle = None
                # What has kept us this long is a listener, and the timers still have to run.
                work.rest(every_thread=True)
            return work.alone

    async def reach_horizon(self) -> None:
        """Skips what `run_out` has left of its seconds, whatever the agent is doing."""
        if not self.loop.ahead:
            return self.skip(max(0, self.horizon - self.now()))
        back = self.loop.create_future()
        self.loop.set_timer(self.work, self.horizon, 0, ENDS_A_SLEEP, (back, None), None)
        self.away = next(timer for timer in reversed(self.work.timers) if back in timer.args)
        try:
            await back
        finally:
            self.away = None

    def cut_short(self) -> None:
        """Ends `run_out`, from any thread."""
        if on_idle := self.on_idle:
            self._cut = True
            self.loop.call_soon_threadsafe(on_idle)

    async def _settles(self, idle: asyncio.Future[None], patient: Callable[[], object]) -> bool:
        left = float(PATIENCE)
        while not idle.done() and left > 0:
            start, idled, queued = monotonic(), self.loop.idled, self.queued.seconds
            await asyncio.wait([idle], timeout=0.1)
            # A loop that is behind with other episodes has not given this one its time.
            excused = self.real_work or self.in_transit or self.queued.seconds > queued
            if not (excused or (self.now() < self.horizon and patient())):
                left -= max(self.loop.idled - idled, (monotonic() - start) / 10)
        return idle.done()

    def reaches(self, address: Any) -> bool:
        """Notes a connection, and says whether it leads outside."""
        if outside := not (isinstance(address, tuple) and address[1] == self.port):
            self.online = True
            self.went_out |= not OUTSIDE.get()
            self.loop.calls_out |= isinstance(address, tuple) and not OUTSIDE.get()
        return outside

    def skip(self, seconds: float) -> None:
        self.offset += seconds
        self.skipped += seconds

    def count(self, slept: float, seconds: float, *, idle: bool = True) -> None:
        """A wait has ended. A short one beside other work is a heartbeat, whose number would vary."""
        if seconds > TIMEOUT_SECONDS or (idle and not self.work.held and not self.real_work):
            self.slept = max(self.slept, slept)

    def fire(self, timer: Timer, idle: bool) -> None:
        if timer.handle and timer.pending:
            timer.handle.cancel()
            if current_work():  # a dead agent's timers move no clock
                self.count(timer.slept, timer.seconds, idle=idle)
                self.wakes += 1
            timer.callback(*timer.args)

    def now(self) -> float:
        return monotonic() - self.loop.stalled + self.offset - self.stood.seconds

    def next_timer(self) -> Timer | None:
        self.work.timers = [timer for timer in self.work.timers if timer.pending]
        return min(self.work.timers, key=lambda timer: timer.when, default=None)

    def waits(self, *, in_line: bool = True) -> Wait:
        return Wait.REAL if self.real_work or self.in_transit else self.work.waits(in_line=in_line)

    @property
    def may_skip(self) -> bool:
        return self.skips and bool(self.work.held or self.on_idle or not (self.online or self.remote))

"""One episode's time: how far its clock is ahead, what it waits for, and whether that may be skipped."""

import asyncio
import contextvars
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from time import monotonic
from typing import Any

from mock_mcp.injector import TIMEOUT_SECONDS
from sim.play.loop import PATIENCE, paced_loop
from sim.play.work import (
    ENDS_A_SLEEP,
    WORK,
    Timer,
    Wait,
    Work,
    current_work,
)

OUTSIDE: contextvars.ContextVar[bool] = contextvars.ContextVar("outside", default=False)
"""Set during a call to a real model or server, which may check the date on a signed request."""


class Pace:
    """One episode's time. Tasks and threads that start inside `applied()` keep it."""

    furthest = 0.0
    """The most that a steady clock was ahead when an agent's own code read it."""

    def __init__(self, *, skips: bool = True) -> None:
        self.skips = skips
        self.work = Work(self, over=True)
        self.skipped = 0.0
        self.head_start = Pace.furthest
        """Steady clocks must not go back for what outlives an episode, such as a module's throttle."""
        self.offset = self.head_start
        """How far its loop's clock is ahead: what was skipped, and for how long it blocked the loop."""
        self.slept = 0.0
        """How long the agent has waited of its own accord, skipped or not."""
        self.sat_out = 0.0
        """Real seconds of such waits, and of held replies, that could not be skipped."""
        self.real_work = 0
        """Calls to a real model or server."""
        self.in_transit = 0
        """Calls on the wire to or from a mock world. As in process, they take none of the episode's time."""
        self._stood: tuple[float, float | None] = (0, None)
        """For how long its clock has stood still for them, and since when it does now."""
        self.remote = False
        """Its world is a real server, whose time is never skipped for a sleep."""
        self.online = False
        """It has reached outside since a call last failed, so its sleeps may be for someone else's sake."""
        self.port: int | None = None
        """That of `ctx.mcp_url`. Reaching it is not reaching outside."""
        self.horizon = math.inf
        self.on_idle: Callable[[], None] | None = None
        """Set while nobody waits for an answer. Told when nothing is left to happen before `horizon`."""
        self.wakes = 0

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
        if not self.in_transit:
            self._stood = (self._stood[0], monotonic())
        self.in_transit += 1
        try:
            yield
        finally:
            self.in_transit -= 1
            if not self.in_transit:
                self._stood = (self.stood, None)

    @property
    def stood(self) -> float:
        before, since = self._stood
        return before if since is None else before + monotonic() - since

    async def wait(self, seconds: float) -> None:
        """Sits out an injected delay, which may be skipped even in an episode that is online."""
        work = self.work
        work.held += 1
        try:
            await asyncio.sleep(seconds)
        finally:
            work.held -= 1

    async def run_out(self, seconds: float) -> None:
        """Lets the agent's pending work go on, for `seconds` of its time at most."""
        work, loop, self.horizon = self.work, self.loop, self.now() + seconds
        with work.waiting_for_us():
            for _ in range(0 if work.alone and self.loop.strangers_are_idle() else 2):
                idle, self.wakes = loop.create_future(), 0
                self.on_idle = partial(ENDS_A_SLEEP, idle, None)
                try:
                    if await asyncio.create_task(self._settles(idle), context=contextvars.Context()):
                        return
                finally:
                    self.on_idle = None
                # What has kept us this long is a listener, and the timers still have to run.
                work.rest(every_thread=True)

    def cut_short(self) -> None:
        """Ends `run_out`, from any thread."""
        if on_idle := self.on_idle:
            self.loop.call_soon_threadsafe(on_idle)

    async def _settles(self, idle: asyncio.Future[None]) -> bool:
        left = float(PATIENCE)
        while not idle.done() and left > 0:
            start, idled = monotonic(), self.loop.idled
            await asyncio.wait([idle], timeout=0.1)
            # A loop that is behind with other episodes has not given this one its time.
            if not (self.real_work or self.in_transit):
                left -= max(self.loop.idled - idled, (monotonic() - start) / 10)
        return idle.done()

    def reaches(self, address: Any) -> None:
        self.online |= not (isinstance(address, tuple) and address[1] == self.port)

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
        return monotonic() - self.loop.stalled + self.offset - self.stood

    def next_timer(self) -> Timer | None:
        self.work.timers = [timer for timer in self.work.timers if timer.pending]
        return min(self.work.timers, key=lambda timer: timer.when, default=None)

    def waits(self) -> Wait:
        return Wait.REAL if self.real_work or self.in_transit else self.work.waits()

    @property
    def may_skip(self) -> bool:
        return self.skips and bool(self.work.held or self.on_idle or not (self.online or self.remote))

"""An event loop on which each episode has its own time, and skips it while we know what it waits for.

The client's 30 s timeout, or the agent's own back-off, then really runs out, at once. If any task or thread
of the agent may be doing real work, time passes as it does. Our own work must not fire a timeout either: one
that runs out while the loop is behind with its work waits until the loop idles.

Once an agent has read a clock, a throttle in its module may compare one episode's reading with another's.
From then on the episodes show one time, and skip only together.
"""

import asyncio
import contextvars
import math
import selectors
import sys
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING, Any, TypeVar

import anyio
import sniffio

from sim.play.work import (
    ENDS_A_SLEEP,
    RESTING,
    WORK,
    Timer,
    Wait,
    Work,
    current_work,
    other_threads_are_idle,
    places_of_threads,
)

if TYPE_CHECKING:
    from sim.play.pace import Pace

T = TypeVar("T")

LONGEST_LAG = 10
"""Real seconds for which a timeout waits for the loop to idle. With an agent that polls, it never does."""
LONGEST_LAG_OF_A_SLEEP = 0.5
POLL = 0.005
"""How soon the threads are looked at again, as one may stop without waking the loop."""
PATIENCE = 5
"""Real seconds that pending work of an unknown kind is given after an answer."""
MOST_WAKES = 5000
"""Timers that may fire after an answer. A heartbeat never runs out by itself.

After half of them, time goes straight to the last timer in reach, so that a retry is not lost among beats.
"""


class _Selector(selectors.DefaultSelector):
    def __init__(self, loop: "_PacedLoop") -> None:
        super().__init__()
        self._loop = loop
        self.idle = False
        self._owners: dict[int, Work] = {}

    def register(self, fileobj: Any, events: int, data: Any = None) -> selectors.SelectorKey:
        key = super().register(fileobj, events, data)
        if work := current_work():
            self._owners[key.fd] = work
            work.sockets += 1
            if transport := self._loop._transports.get(key.fd):  # type: ignore[attr-defined]
                work.pace.reaches(transport.get_extra_info("peername"))
        return key

    def unregister(self, fileobj: Any) -> selectors.SelectorKey:
        key = super().unregister(fileobj)
        if work := self._owners.pop(key.fd, None):
            work.sockets -= 1
        return key

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        ready = super().select(0)
        if ready or timeout == 0:
            return ready
        longest, sitting = self._loop.move_on()
        if self._loop.has_work:
            return ready
        self.idle, start = True, monotonic()
        try:
            return super().select(min(longest, timeout or math.inf))
        finally:
            self.idle = False
            self._loop.idled += monotonic() - start
            for pace in sitting:
                pace.sat_out += monotonic() - start


class _PacedLoop(asyncio.SelectorEventLoop):
    def __init__(self) -> None:
        self.paces: list[Pace] = []
        self.playing: list[Pace] = []
        """Those in `paces`, and those that are between a crash and their next agent."""
        self.ahead: dict[bool, float] = {}
        """How far the date (True) and the steady clocks (False) are ahead, once episodes share them."""
        self.blockers: list[Work] = []
        """Agents that are blocking the loop with a wait for a thread."""
        self.calls_out = False
        """An agent has reached a host that is no model, and later ones may use its connection."""
        self.rounds = 0
        self.idled = 0.0
        self.stalled = 0.0
        """Time for which one agent blocked the loop. It does not count against anyone else's timeouts."""
        self._busy_since = math.inf
        self._watched = _Selector(self)
        super().__init__(self._watched)
        # Sync nodes wait for models in threads, and asyncio's default pool would allow only a few at once.
        self._pool = ThreadPoolExecutor(2000, "episode")
        self.set_default_executor(self._pool)

    @property
    def idle(self) -> bool:
        return self._watched.idle

    @property
    def has_work(self) -> bool:
        return bool(self._ready)  # type: ignore[attr-defined]

    def _run_once(self) -> None:
        self.rounds += 1
        # An agent's sys.exit() fails its task, and asyncio would end the loop too. After a nested round, this
        # one pops from an empty queue.
        with suppress(SystemExit, IndexError):
            super()._run_once()  # type: ignore[misc]

    def run_nested(self) -> None:
        """One round, from inside a task that blocks the loop while it waits for something that needs it."""
        task = asyncio.current_task()
        assert task
        asyncio.tasks._leave_task(self, task)
        try:
            self._alarm(POLL, int)
            contextvars.Context().run(self._run_once)
        finally:
            asyncio.tasks._enter_task(self, task)

    async def shutdown_default_executor(self, timeout: float | None = None) -> None:
        """Does not wait: a thread that still runs belongs to an agent that was left behind."""

    def time(self) -> float:
        if not (work := WORK.get()):
            return monotonic() - self.stalled
        return work.pace.shown_to(sys._getframe(1)) - work.pace.skipped + work.pace.now()

    def create_task(self, coro: Any, **options: Any) -> asyncio.Task[Any]:
        task = super().create_task(coro, **options)
        context = options.get("context")
        if work := WORK.get() if context is None else context.get(WORK):
            work.tasks.add(task)
        return task

    def create_future(self) -> asyncio.Future[Any]:
        # From Python 3.12 on, LangGraph starts its tasks eagerly, which passes `create_task` by.
        if (work := WORK.get()) and asyncio._get_running_loop() is self and (task := asyncio.current_task()):
            work.tasks.add(task)
        return super().create_future()

    def run_in_executor(self, executor: Any, func: Any, *args: Any) -> asyncio.Future[Any]:  # type: ignore[override]
        job = (executor or self._pool).submit(func, *args)
        future = asyncio.wrap_future(job, loop=self)
        if (work := current_work()) and job in work.jobs:
            work.awaited_jobs[future] = job
        return future

    def call_at(self, when: float, callback: Any, *args: Any, context: Any = None) -> asyncio.TimerHandle:  # type: ignore[override]
        if (work := WORK.get()) is None or math.isinf(when):
            return super().call_at(when, callback, *args, context=context)
        seconds = when - self.time()
        if work.over:
            return self._alarm(seconds, callback, *args, context=context)
        when -= work.pace.ahead() - work.pace.skipped
        return self.set_timer(work, when, round(seconds, 3), callback, args, context)

    def call_later(self, delay: float, callback: Any, *args: Any, context: Any = None) -> asyncio.TimerHandle:  # type: ignore[override]
        if (work := current_work()) and math.isfinite(delay):
            return self.set_timer(work, work.pace.now() + delay, delay, callback, args, context)
        return self.call_at(self.time() + delay, callback, *args, context=context)

    def set_timer(
        self, work: Work, when: float, seconds: float, callback: Any, args: Any, context: Any
    ) -> asyncio.TimerHandle:
        pace = work.pace
        timer = Timer(
            when, seconds, pace.slept + seconds, callback, args, context or contextvars.copy_context()
        )
        timer.handle = self._alarm(when - pace.now(), self._due, work, timer, context=timer.context)
        # A cancelled timer's context holds all that its agent then had in memory.
        while work.timers and not work.timers[-1].pending:
            work.timers.pop()
        work.timers.append(timer)
        return timer.handle

    def _alarm(self, seconds: float, *call: Any, context: Any = None) -> asyncio.TimerHandle:
        return super().call_at(monotonic() - self.stalled + seconds, *call, context=context)

    def _due(self, work: Work, timer: Timer) -> None:
        """Real time has reached the timer, which may only mean that the loop is behind with its work."""
        pace = work.pace
        if timer.pending and not work.over and (left := timer.when - pace.now()) > 0:  # its clock stood still
            self._alarm(max(left, POLL), self._due, work, timer)
            return
        if work.over or not timer.pending or (not pace.in_transit and (timer.overdue or pace.real_work)):
            pace.fire(timer, idle=False)
            return
        sleeps = timer.callback is ENDS_A_SLEEP
        if sleeps and not (pace.in_transit or work.runnable or any(each.overdue for each in work.timers)):
            pace.fire(timer, idle=pace.waits() is not Wait.REAL)
            return
        timer.overdue = True
        lag = LONGEST_LAG_OF_A_SLEEP if sleeps else LONGEST_LAG
        self._alarm(lag, self._due, work, timer)

    def move_on(self) -> tuple[float, list["Pace"]]:
        """The loop is about to idle: each episode that safely can goes on to its next timer.

        Says how soon to look again, and which episodes sit out a wait that is none of the agent's work.
        """
        moves: list[Callable[[], object]] = []
        free: dict[Pace, Timer] = {}
        sharing: dict[Pace, Timer] = {}
        longest, sitting = 60.0, []
        for pace in self.paces:
            timer = pace.next_timer()
            if pace.in_transit or not (timer or pace.on_idle):
                continue
            waits, left = pace.waits(), timer.when - pace.now() if timer else math.inf
            # After a skip, a timer is due sooner than the loop was told.
            longest = min(longest, left, math.inf if pace.real_work or waits is Wait.KNOWN else POLL)
            if timer and (left <= 0 or any(each.overdue for each in pace.work.timers)):
                moves.append(partial(self._fire, pace, timer, waits is not Wait.REAL))
            elif pace.away:
                free[pace] = pace.away
            elif waits is Wait.REAL:
                sitting += [pace] * bool(pace.work.held)
            elif pace.on_idle and (not timer or timer.when > pace.horizon or pace.wakes > MOST_WAKES):
                moves += [pace.on_idle] * self.strangers_are_idle()
                longest = min(longest, POLL)
            elif pace.on_idle and pace.may_skip and pace.wakes > MOST_WAKES / 2:
                in_reach = (each for each in pace.work.timers if each.when <= pace.horizon)
                free[pace] = max(in_reach, key=lambda each: each.when)
            elif timer and pace.may_skip and waits is Wait.KNOWN and (pace.work.held or self._none_works()):
                free[pace] = timer
            elif timer:
                sitting.append(pace)
                longest = min(longest, POLL if pace.may_skip else math.inf)
                sharing |= {pace: timer} if pace.may_skip else {}
        if self.ahead:
            ready = free | sharing
            others = [pace for pace in self.playing if pace not in ready]
            # One that stands in line waits for a worker, which may be asleep in an episode that is ready.
            busy = any(
                pace in sitting or pace.work.over or pace.waits(in_line=False) is Wait.REAL for pace in others
            )
            busy = busy or (any(pace.work.is_in_line() for pace in others) and not self.strangers_are_idle())
            for pace in self.playing:
                pace.queued.run(busy and pace in ready)
            if ready and busy:
                longest, sitting = min(longest, POLL), [pace for pace in sitting if pace not in ready]
            elif ready and not moves and (not sharing or self.strangers_are_idle()):
                moves.append(partial(self._skip, ready))
        else:
            moves += [partial(self._skip, {pace: timer}) for pace, timer in free.items()]
            if sharing and not moves and (sharing := self._free_to_skip(sharing, sitting)):
                moves.append(partial(self._skip, sharing))
        if not self.has_work:  # or a thread has handed in its result while we looked
            for move in moves:
                move()
        return longest, sitting

    def _free_to_skip(self, sharing: dict["Pace", Timer], sitting: list["Pace"]) -> dict["Pace", Timer]:
        """What one of these waits for may be in another episode's hands, so all must be at rest.

        With real models they never are. So they are not asked beside a held reply, or after an answer.
        """
        if any(pace in sitting or pace.waits() is Wait.REAL for pace in self.paces if pace not in sharing):
            sharing = {pace: timer for pace, timer in sharing.items() if pace.work.held or pace.on_idle}
        return sharing if sharing and self.strangers_are_idle() else {}

    def strangers_are_idle(self) -> bool:
        return other_threads_are_idle(thread for pace in self.paces for thread in list(pace.work.threads))

    def _none_works(self) -> bool:
        """An agent may be polling for a shared thread. One that has never moved is taken to be listening."""
        if idle := self.strangers_are_idle():
            self._busy_since = math.inf
        elif monotonic() - (since := min(self._busy_since, monotonic())) > PATIENCE:
            own = {thread for pace in self.paces for thread in list(pace.work.threads)}
            was = self.playing[0].places_at_start if self.playing else {}
            still = {thread: at for thread, at in places_of_threads().items() if was.get(thread, at) == at}
            RESTING.update({thread: at for thread, at in still.items() if thread not in own})
            self._busy_since = math.inf
        else:
            self._busy_since = since
        return idle

    def _skip(self, timers: dict["Pace", Timer]) -> None:
        first = min(timers, key=lambda pace: timers[pace].when - pace.now())
        gap = max(0, timers[first].when - first.now() + 1e-6)
        for pace in self.playing if self.ahead else timers:
            pace.skip(gap)
        for wall in list(self.ahead):
            self.ahead[wall] += gap
        self._fire(first, first.next_timer() or timers[first], True)

    def _fire(self, pace: "Pace", timer: Timer, idle: bool) -> None:
        self.call_soon(pace.fire, timer, idle, context=timer.context)


async def really_sleep(seconds: float) -> None:
    await asyncio.create_task(asyncio.sleep(seconds), context=contextvars.Context())


def paced_loop() -> _PacedLoop:
    loop = asyncio.get_running_loop()
    assert isinstance(loop, _PacedLoop), "episodes run under `run_paced`"
    return loop


def run_paced(main: Callable[[], Awaitable[T]]) -> T:
    """Runs `main` on a new paced loop: in this thread, or in another if this one already runs a loop."""

    async def held() -> T | SystemExit:
        # Threads inherit this mark of anyio's, and could then start no loop of their own.
        sniffio.current_async_library_cvar.set(None)
        sniffio.thread_local.name = "asyncio"
        try:
            return await main()
        except SystemExit as exiting:  # the loop ignores it, and would wait for ever
            return exiting
        finally:
            sniffio.thread_local.name = None

    def run() -> T:
        if isinstance(result := anyio.run(held, backend_options={"loop_factory": _PacedLoop}), SystemExit):
            raise result
        return result

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(contextvars.Context().run, run).result()
    return run()

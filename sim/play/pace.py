"""An event loop on which each episode has its own time, and skips it while it waits for nothing real.

The client's 30 s timeout, or the agent's own `wait_for`, then really fires, at once. Skipping while a
socket, a thread or a model is at work would fire false timeouts, so those hold the episode to real time.
Our own work must not fire them either: a timeout that runs out while the loop is busy waits until it idles.
"""

import asyncio
import contextvars
import math
import selectors
import time
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import anyio

T = TypeVar("T")

_PACE: contextvars.ContextVar["Pace | None"] = contextvars.ContextVar("pace", default=None)
_ENDS_A_SLEEP = asyncio.futures._set_result_unless_cancelled  # type: ignore[attr-defined]
LONGEST_LAG = 10
"""Real seconds for which a timeout waits for the loop to idle. With an agent that polls, it never does."""


@dataclass(eq=False, slots=True)
class _Timer:
    when: float
    callback: Callable[..., object]
    args: tuple[Any, ...]
    context: contextvars.Context
    handle: asyncio.TimerHandle | None = None

    def fire(self) -> None:
        if self.pending:
            assert self.handle
            self.handle.cancel()
            self.callback(*self.args)

    @property
    def pending(self) -> bool:
        return self.handle is not None and not self.handle.cancelled()


class Pace:
    """One episode's time. Tasks and threads that start inside `applied()` keep it."""

    def __init__(self) -> None:
        self.offset = 0.0
        self.timers: list[_Timer] = []
        self.real_work = 0
        """Threads, sockets and model calls that the episode is waiting for."""
        self.in_transit = 0
        """Calls on the wire to or from a mock world. As in process, they take none of the episode's time."""
        self.overdue: list[_Timer] = []
        self.online = False
        """It has reached outside, so its sleeps may be back-off that someone else relies on."""
        self._injected_waits = 0

    @contextmanager
    def applied(self) -> Iterator[None]:
        loop = paced_loop()
        token = _PACE.set(self)
        loop.paces.append(self)
        try:
            yield
        finally:
            loop.paces.remove(self)
            _PACE.reset(token)

    @contextmanager
    def busy(self, count: int = 1) -> Iterator[None]:
        """Holds the episode to real time, for work that the loop cannot see."""
        self.real_work += count
        try:
            yield
        finally:
            self.real_work -= count

    @contextmanager
    def on_the_wire(self) -> Iterator[None]:
        self.in_transit += 1
        try:
            yield
        finally:
            self.in_transit -= 1

    async def wait(self, seconds: float) -> None:
        """Sits out an injected delay, which costs no real time even in an episode that is online."""
        self._injected_waits += 1
        try:
            await asyncio.sleep(seconds)
        finally:
            self._injected_waits -= 1

    def next_to_skip_to(self, loop_is_offline: bool) -> _Timer | None:
        if self.in_transit:
            return None
        if self.overdue:
            self.overdue = [timer for timer in self.overdue if timer.pending]
            if self.overdue:
                return min(self.overdue, key=lambda timer: timer.when)
        if self.real_work > 0:
            return None
        self.timers = [timer for timer in self.timers if timer.pending]
        may_skip_sleep = loop_is_offline and not self.online
        if self._injected_waits or (may_skip_sleep and any(t.callback is _ENDS_A_SLEEP for t in self.timers)):
            return min(self.timers, key=lambda timer: timer.when, default=None)
        return None


class _Selector(selectors.DefaultSelector):
    def __init__(self, skip: Callable[[bool], bool]) -> None:
        super().__init__()
        self._skip = skip
        self.idle = False
        self._owners: dict[int, Pace] = {}

    def register(self, fileobj: Any, events: int, data: Any = None) -> selectors.SelectorKey:
        key = super().register(fileobj, events, data)
        if pace := _PACE.get():
            self._owners[key.fd] = pace
            pace.real_work += 1
            pace.online = True
        return key

    def unregister(self, fileobj: Any) -> selectors.SelectorKey:
        key = super().unregister(fileobj)
        if pace := self._owners.pop(key.fd, None):
            pace.real_work -= 1
        return key

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if timeout == 0:
            return super().select(0)
        # The loop is about to idle. Its own wake-up pipe is always registered.
        ready = super().select(0)
        if ready or self._skip(len(self.get_map()) == 1):
            return ready
        self.idle = True
        try:
            return super().select(timeout)
        finally:
            self.idle = False


class _PacedLoop(asyncio.SelectorEventLoop):
    def __init__(self) -> None:
        self.paces: list[Pace] = []
        self.rounds = 0
        self.stalled = 0.0
        """Time for which one agent blocked the loop. It does not count against anyone else's timeouts."""
        self._watched = _Selector(self._skip)
        super().__init__(self._watched)
        # Sync nodes wait for models in threads, and asyncio's default pool would allow only a few at once.
        self.set_default_executor(ThreadPoolExecutor(2000, "episode"))

    @property
    def idle(self) -> bool:
        return self._watched.idle

    def _run_once(self) -> None:
        self.rounds += 1
        with suppress(SystemExit):  # an agent's sys.exit() fails its task, and asyncio would end the loop too
            super()._run_once()  # type: ignore[misc]

    async def shutdown_default_executor(self, timeout: float | None = None) -> None:
        """Does not wait: a thread that still runs belongs to an agent that was left behind."""

    def time(self) -> float:
        pace = _PACE.get()
        return time.monotonic() - self.stalled + (pace.offset if pace else 0)

    def call_at(self, when: float, callback: Any, *args: Any, context: Any = None) -> asyncio.TimerHandle:  # type: ignore[override]
        pace = _PACE.get()
        if pace is None or math.isinf(when):
            return super().call_at(when, callback, *args, context=context)
        timer = _Timer(when, callback, args, context or contextvars.copy_context())
        timer.handle = super().call_at(when - pace.offset, self._due, pace, timer, context=timer.context)
        # A cancelled timer's context holds all that its agent then had in memory.
        while pace.timers and not pace.timers[-1].pending:
            pace.timers.pop()
        pace.timers.append(timer)
        return timer.handle

    def _due(self, pace: Pace, timer: _Timer) -> None:
        """Real time has reached the timer, which may only mean that the loop is behind with its work."""
        if not timer.pending:
            return
        put_off = timer in pace.overdue
        sleeps = timer.callback is _ENDS_A_SLEEP and not pace.overdue
        if sleeps or pace not in self.paces or (not pace.in_transit and (put_off or pace.real_work > 0)):
            timer.fire()
            return
        if not put_off:
            pace.overdue.append(timer)
        super().call_at(self.time() - pace.offset + LONGEST_LAG, self._due, pace, timer)

    def run_in_executor(self, executor: Any, func: Any, *args: Any) -> asyncio.Future[Any]:  # type: ignore[override]
        future = super().run_in_executor(executor, func, *args)
        if pace := _PACE.get():
            pace.real_work += 1
            future.add_done_callback(lambda _: setattr(pace, "real_work", pace.real_work - 1))
        return future

    def _skip(self, offline: bool) -> bool:
        skipped = False
        for pace in self.paces:
            if timer := pace.next_to_skip_to(offline):
                pace.offset = max(pace.offset, timer.when - self.time() + 1e-6)
                self.call_soon(timer.fire, context=timer.context)
                skipped = True
        return skipped


def paced_loop() -> _PacedLoop:
    loop = asyncio.get_running_loop()
    assert isinstance(loop, _PacedLoop), "episodes run under `run_paced`"
    return loop


def run_paced(main: Callable[[], Awaitable[T]]) -> T:
    """Runs `main` on a new paced loop: in this thread, or in another if this one already runs a loop."""

    async def held() -> T | SystemExit:
        try:
            return await main()
        except SystemExit as exiting:  # the loop ignores it, and would wait for ever
            return exiting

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

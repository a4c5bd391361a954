"""Follows an agent into the threads and processes that it starts, and lets their waits keep its time.

Python passes no context to a new thread or to a pool's job, so their model calls would belong to no episode.
Outside an episode, the wrapped functions do as they did.
"""

import asyncio
import contextvars
import math
import queue
import selectors
import subprocess
import threading
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial, wraps
from time import monotonic
from typing import Any

from sim.models.port import PORT
from sim.play import unwinding
from sim.play.clocks import StandIn, replace
from sim.play.handoffs import comes_to_serve, drives, handing, taken
from sim.play.loop import LONGEST_LAG, POLL
from sim.play.session import INSTANCE
from sim.play.work import PARKED, POOLED, RESTING, STIRRED, WORK, Work, current_work, places_of_threads

_start, _join, _wait = threading.Thread.start, threading.Thread.join, threading.Condition.wait
_submit, _popen = ThreadPoolExecutor.submit, subprocess.Popen.__init__
_notify, _select = threading.Condition.notify, selectors.DefaultSelector.select
_waiters: set[threading.Lock] = set()
_POOLS = ("concurrent.futures.thread", "anyio.", "asyncio.unix_events", "sim.")


def install() -> None:
    RESTING.update(places_of_threads())  # the test runner's, say
    POOLED.update(filter(_is_pooled, threading.enumerate()))
    wrappers: dict[type, list[Any]] = {
        threading.Thread: [start, join],
        threading.Condition: [wait, notify],
        ThreadPoolExecutor: [submit],
        subprocess.Popen: [popen],
        selectors.DefaultSelector: [select],
    }
    for owner, methods in wrappers.items():
        for method in methods:
            setattr(owner, method.__name__, method)
    replace({queue.SimpleQueue: SimpleQueue})


@wraps(_start)
def start(self: threading.Thread) -> None:
    if _is_pooled(self):
        POOLED.add(self)
    elif (work := current_work()) and self.ident is None:
        # It gets no INSTANCE: it may go on to serve other episodes, through their own `ctx`.
        run, port = self.run, PORT.get()

        def follow() -> None:
            WORK.set(work)
            PORT.set(port)
            try:
                run()
            finally:
                del self.run
                work.threads.discard(self)
                _changed(work)

        self.run = follow  # type: ignore[method-assign]
        work.threads.add(self)
    token = WORK.set(None)  # or its wait for the thread would count as the agent's
    try:
        _start(self)
    finally:
        WORK.reset(token)


def _is_pooled(thread: threading.Thread) -> bool:
    target = getattr(thread, "_target", None) or thread.run
    return getattr(getattr(target, "__globals__", {}).get("__spec__"), "name", "").startswith(_POOLS)


@wraps(_submit)  # type: ignore[arg-type]
def submit(self: ThreadPoolExecutor, function: Any, /, *args: Any, **options: Any) -> Future[Any]:
    if (work := WORK.get()) is None:
        return _submit(self, function, *args, **options)
    carried: dict[contextvars.ContextVar[Any], Any] = {WORK: work, PORT: PORT.get()}
    if instance := INSTANCE.get(None):
        carried[INSTANCE] = instance
    started: list[threading.Thread] = []

    def follow() -> Any:
        tokens = [variable.set(value) for variable, value in carried.items()]
        started.append(threading.current_thread())
        try:
            return function(*args, **options)
        finally:
            started.clear()
            for token in tokens:
                token.var.reset(token)

    def forget(job: Future[Any]) -> None:
        del work.jobs[job]
        work.changes += 1

    # While the pool starts a thread for it, the caller looks idle.
    work.jobs[coming := Future[Any]()] = []
    try:
        work.jobs[job := _submit(self, follow)] = started
    finally:
        del work.jobs[coming]
    job.add_done_callback(forget)
    return job


@wraps(_popen)
def popen(self: "subprocess.Popen[Any]", *args: Any, **options: Any) -> None:
    _popen(self, *args, **options)
    if work := current_work():
        work.children.append(weakref.ref(self))
        work.pace.reaches(None)


@wraps(_join)
def join(self: threading.Thread, timeout: float | None = None) -> None:
    if not (work := current_work()) or not _is_at_work(self, work) or (timeout is not None and timeout <= 0):
        return _join(self, timeout)

    def ended(seconds: float | None) -> bool:
        _join(self, seconds and min(seconds, POLL))
        return not self.is_alive()

    return _block(timeout, ended, int, lambda: _is_at_work(self, work))


def _is_at_work(thread: threading.Thread, work: Work) -> bool:
    return thread in work.threads or any(started == [thread] for started in list(work.jobs.values()))


@wraps(_wait)
def wait(self: Any, timeout: float | None = None) -> bool:
    """Events, timers, queues and futures all wait here."""
    if not self._is_owned() or (timeout is not None and timeout <= 0):
        return _wait(self, timeout)
    waiter = threading.Lock()
    waiter.acquire()
    _waiters.add(waiter)
    self._waiters.append(waiter)
    held = self._release_save()
    try:
        _block(timeout, partial(_acquired, waiter), waiter.release, lambda: waiter in self._waiters)
    finally:
        self._acquire_restore(held)
        if not (notified := waiter not in self._waiters):
            self._waiters.remove(waiter)
        _waiters.discard(waiter)
    return notified


@wraps(_notify)
def notify(self: Any, n: int = 1) -> None:
    if self._waiters and self._waiters[0] not in _waiters:
        # It has waited since before we came, and will not say when it wakes. Nor do we know which it is.
        for thread, place in list(RESTING.items()):
            if place[0] is _wait.__code__:
                STIRRED[thread] = monotonic()
    _notify(self, n)


@wraps(_select)
def select(self: Any, timeout: float | None = None) -> Any:
    """For an event loop of the agent's own, as under `asyncio.run`, while it has only its wake-up pipe."""
    loop: Any = asyncio._get_running_loop()
    if not loop or type(self) is not selectors.DefaultSelector or vars(loop).get("_selector") is not self:
        return _select(self, timeout)
    alone = drives(loop)
    if timeout == 0 or len(self.get_map()) > 1:
        return _select(self, timeout)
    if alone and _work_of_thread():
        _block(timeout, lambda left: _select(self, left), loop._write_to_self, lambda: not loop._ready)
        return _select(self, 0)
    current = current_work()  # which must not skip past the timers of the others
    with _parked(None, lambda: not loop._ready and not (loop._scheduled and current)):
        return _select(self, timeout)


class SimpleQueue(queue.SimpleQueue[Any]):
    """The built-in one blocks out of sight, and the thread of an idle aiosqlite connection waits in it."""

    def __init__(self) -> None:
        self._untaken: list[None] = []

    def put(self, item: Any, block: bool = True, timeout: float | None = None) -> None:
        self._untaken.append(None)
        with handing(self, item):
            super().put(item)

    def put_nowait(self, item: Any) -> None:
        self.put(item)

    def get(self, block: bool = True, timeout: float | None = None) -> Any:
        serves = block and comes_to_serve(self)
        with _parked(_work_of_thread(), lambda: timeout is None and not self._untaken):
            item = super().get(block, timeout)
        self._untaken.pop()
        return taken(self, item, serves)

    def get_nowait(self) -> Any:
        return self.get(block=False)


class Sleep(StandIn):
    def __call__(self, seconds: float, /) -> None:
        if not (work := current_work()) or not seconds > 0:
            self.real(seconds)
        elif _work_of_thread():
            never = threading.Lock()
            never.acquire()
            with work.waiting_for_us():
                _block(seconds, partial(_acquired, never), never.release, lambda: True, sleeps=True)
        else:  # it blocks the loop, as it would in production
            slept = work.pace.slept + seconds
            self.real(seconds)
            work.pace.count(slept, seconds)


def _work_of_thread() -> Work | None:
    work = current_work()
    return work if work and asyncio._get_running_loop() is not work.pace.loop else None


def _acquired(lock: threading.Lock, seconds: float | None) -> bool:
    return lock.acquire(timeout=-1 if seconds is None else seconds)


def _block(
    timeout: float | None,
    ended: Callable[[float | None], object],
    wake: Callable[[], object],
    still: Callable[[], bool],
    *,
    sleeps: bool = False,
) -> None:
    """Waits in `ended`, which `wake` interrupts, until `timeout` has passed in the episode's time."""
    if (work := current_work()) and not _work_of_thread():
        return _block_the_loop(work, timeout, ended)
    if work is None or timeout is None:
        with _parked(work, still):
            ended(timeout)
        return None
    pace, expired = work.pace, threading.Lock()
    when, slept, give_up = pace.now() + timeout, pace.slept + timeout, monotonic() + timeout
    alarms: list[asyncio.TimerHandle] = []

    def expire() -> None:
        if expired.acquire(blocking=False):
            with suppress(RuntimeError):  # it has just been woken
                wake()

    def keep_alarm() -> None:
        if not expired.locked():
            alarms.append(pace.loop.set_timer(work, when, timeout, expire, (), None))
        elif alarms:
            alarms[0].cancel()

    _soon(work, keep_alarm)
    with _parked(work, lambda: still() and not expired.locked()):
        while not ended(left if (left := give_up - monotonic()) > 0 else POLL) and not expired.locked():
            # The loop says when a timeout is over, as it may be behind. But this wait may be blocking it.
            on_time = sleeps or work.over or pace.loop.blockers
            if monotonic() > give_up + (0 if on_time else LONGEST_LAG):
                if not work.over:
                    pace.count(slept, timeout)
                break
    if expired.acquire(blocking=False):
        _soon(work, keep_alarm)
    return None


def _block_the_loop(work: Work, timeout: float | None, ended: Callable[[float | None], object]) -> None:
    """As `graph.invoke` does in async code. A real server would answer, so the loop goes on."""
    loop, give_up = work.pace.loop, work.pace.now() + (math.inf if timeout is None else timeout)
    with ExitStack() as stack:
        stack.enter_context(work.waiting_for_us())
        loop.blockers.append(work)
        stack.callback(loop.blockers.pop)
        while (left := give_up - work.pace.now()) > 0 and not ended(0 if work.requests else min(left, POLL)):
            if work.requests and asyncio.current_task():
                loop.run_nested()


@contextmanager
def _parked(work: Work | None, still: Callable[[], bool]) -> Iterator[None]:
    thread = threading._active.get(threading.get_ident())  # type: ignore[attr-defined]
    PARKED[thread] = still
    if work:
        _changed(work)
    try:
        yield
    finally:
        PARKED.pop(thread, None)
        unwinding.woke()


def _changed(work: Work) -> None:
    work.changes += 1
    if work.timers or work.pace.on_idle:
        _soon(work, int)


def _soon(work: Work, callback: Callable[[], object]) -> None:
    with suppress(RuntimeError):  # the run is over, and its loop closed
        work.pace.loop.call_soon_threadsafe(callback)

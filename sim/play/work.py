"""What an agent has under way (tasks, threads, timers, sockets and processes), and what each waits for."""

import asyncio
import gc
import inspect
import math
import sys
import threading
from collections.abc import Callable, Coroutine, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import Context, ContextVar
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import chain
from subprocess import Popen
from time import monotonic
from types import CodeType, FrameType
from typing import TYPE_CHECKING, Any, TypeVar
from weakref import WeakKeyDictionary, WeakSet, ref

from mock_mcp.loading import is_users

if TYPE_CHECKING:
    from sim.play.pace import Pace

T = TypeVar("T")

ENDS_A_SLEEP = asyncio.futures._set_result_unless_cancelled  # type: ignore[attr-defined]

Place = tuple[CodeType, int]
Places = dict[object, object]
"""Where each task and thread of an agent stood at some moment. False for a task that had yet to start."""

PARKED: dict[threading.Thread, Callable[[], bool]] = {}
"""The threads that are blocked in a wait that we know of. Each says whether it still is."""
POOLED: WeakSet[threading.Thread] = WeakSet()
"""Threads that are no agent's: ours, and those of pools, whose jobs are followed instead."""
RESTING: WeakKeyDictionary[threading.Thread, Place] = WeakKeyDictionary()
"""Where a thread stood while nobody waited for it. There it is taken to be listening, not working."""
STIRRED: WeakKeyDictionary[threading.Thread, float] = WeakKeyDictionary()
"""When a resting thread may last have been woken. It is given a second to leave its place."""


class Wait(IntEnum):
    """What can end a wait. Each takes in those before it."""

    KNOWN = 0
    """A timer, a call to the world, or another part of the same agent."""
    SHARED = 1
    """Anything in this process, as with a lock."""
    OPEN = 2
    """Also data that arrives on a connection, as with an event or a queue."""
    REAL = 3
    """Work is being done, or we cannot tell."""


@dataclass(eq=False, slots=True)
class Timer:
    when: float
    seconds: float
    slept: float
    """What `Pace.slept` comes to when it fires."""
    callback: Callable[..., object]
    args: tuple[Any, ...]
    context: Context
    handle: asyncio.TimerHandle | None = None
    overdue: bool = False

    @property
    def pending(self) -> bool:
        return self.handle is not None and not self.handle.cancelled()


@dataclass(eq=False)
class Work:
    """All that one agent has started, from its building until the episode ends or a crash kills it."""

    pace: "Pace"
    owner: Any = None
    over: bool = False
    timers: list[Timer] = field(default_factory=list)
    tasks: WeakSet[asyncio.Task[Any]] = field(default_factory=WeakSet)
    threads: set[threading.Thread] = field(default_factory=set)
    jobs: dict[Future[Any], list[threading.Thread]] = field(default_factory=dict)
    """What it has given to thread pools, with the thread of each that has started."""
    awaited_jobs: WeakKeyDictionary[Any, Future[Any]] = field(default_factory=WeakKeyDictionary)
    children: list[ref[Popen[Any]]] = field(default_factory=list)
    handed: list[Callable[["Work"], bool]] = field(default_factory=list)
    """For each item that it has left in a queue: whether a shared thread is going to take it."""
    elsewhere: list[Any] = field(default_factory=list)
    """Its timers on a shared event loop. They run in real time."""
    sockets: int = 0
    calling: set[object] = field(default_factory=set)
    """The tasks and threads that wait for us."""
    requests: list[object] = field(default_factory=list)
    """Calls to the world that are waited for off the loop, or by blocking it."""
    held: int = 0
    """Replies that a fault is holding back."""
    held_on_sockets: int = 0
    """Those of them that a client of the agent's own waits for."""
    changes: int = 0
    """Goes up when a thread stops, which shows that what was just seen of the others may be out of date."""
    _resting: WeakKeyDictionary[Any, object] = field(default_factory=WeakKeyDictionary)

    @property
    def alone(self) -> bool:
        """Nothing is under way but the task that asks."""
        return not (
            self._sleeps_elsewhere()
            or self.is_in_line()
            or self.threads
            or self.jobs
            or self._running_children()
            or any(timer.pending for timer in self.timers)
            or any(not task.done() and task is not asyncio.current_task() for task in self.tasks)
        )

    @property
    def runnable(self) -> bool:
        return any(not task.done() and _awaited(task) is None for task in self.tasks)

    @contextmanager
    def waiting_for_us(self) -> Iterator[None]:
        """Marks the calling task, or thread, as one whose wait we know all about."""
        loop = asyncio._get_running_loop()
        caller = asyncio.current_task() if loop is self.pace.loop else threading.current_thread()
        nested = caller in self.calling
        self.calling.add(caller)
        try:
            yield
        finally:
            if not nested:
                self.calling.discard(caller)

    def request(self, call: Coroutine[Any, Any, T]) -> Future[T]:
        """Runs a call to the world on the loop, for a caller that cannot await it there."""
        self.requests.append(future := asyncio.run_coroutine_threadsafe(call, self.pace.loop))
        future.add_done_callback(self.requests.remove)
        return future

    def rest(self, *, every_thread: bool = False) -> None:
        """Takes what now waits for the outside to be listening, as the reader of an idle connection is."""
        places = places_of_threads().items()
        RESTING.update({thread: at for thread, at in places if every_thread or thread in self.threads})
        waiting = [task for task in self.tasks if not task.done() and self._task_waits(task) >= Wait.OPEN]
        self._resting.update({task: _places(task) for task in waiting})
        self._resting.update(dict.fromkeys(self._running_children(), True))

    def waits(self, *, in_line: bool = True) -> Wait:
        """The most that any of its parts waits for. `in_line` counts its turn at a shared worker too."""
        changes, found, listening = self.changes, [Wait.KNOWN], False
        if self._sleeps_elsewhere() or (in_line and self.is_in_line()):
            return Wait.REAL
        # Listed first: a thread or job that ends while we look is then seen not to be idle.
        own = [thread for thread in list(self.threads) if thread.ident is None or thread.is_alive()]
        jobs = list(self.jobs.values())
        for task in self.tasks:
            if task.done():
                continue
            if _awaited(task) is None and task not in self.calling:
                return Wait.REAL
            if self._rests(task):
                listening |= self._task_waits(task) is Wait.REAL
            else:
                found.append(self._task_waits(task))
        if self._running_children():
            return Wait.REAL
        if not are_idle(jobs) or not all(map(is_idle, own)):
            return Wait.REAL
        threads = {*own, *chain.from_iterable(jobs)}
        if any(thread in PARKED and thread not in self.calling for thread in threads):
            found.append(Wait.SHARED)
        # A listener may be about to pass on the reply to a request that another part has sent.
        reader = any(thread not in PARKED for thread in threads)
        if Wait.OPEN in found and (reader or listening or self.sockets > self.held_on_sockets):
            return Wait.REAL
        if Wait.SHARED in found and reader:
            return Wait.REAL
        # When a thread of some other pool, such as anyio's, waits for us, so does the task that gave it work.
        guests = [each for each in list(self.calling) if isinstance(each, threading.Thread)]
        explained = sum(is_idle(each) for each in guests if each not in threads)
        if found.count(Wait.REAL) > explained or changes != self.changes:
            return Wait.REAL
        return max(wait for wait in found if wait is not Wait.REAL)

    def places(self) -> Places:
        threads = places_of_threads() if self.threads else {}
        tasks: Places = {task: _has_started(task) and _places(task) for task in self.tasks if not task.done()}
        return tasks | {thread: at for thread, at in threads.items() if thread in self.threads}

    def goes_on(self, earlier: Places) -> bool:
        """In real time: a job, a sleep on a shared loop, or a task or thread that has moved since."""
        moved = [part for part, place in self.places().items() if earlier.get(part) not in (place, False)]
        threads = ([part] for part in moved if isinstance(part, threading.Thread))
        tasks = (part for part in moved if isinstance(part, asyncio.Task))
        return (
            self._sleeps_elsewhere()
            or self.is_in_line()
            or not are_idle([*self.jobs.values(), *threads])
            or any(_is_at_work(task) and not self._waits_for_time(task) for task in tasks)
        )

    def _waits_for_time(self, task: asyncio.Task[Any]) -> bool:
        return task in self.calling or _frames(task)[-1].f_code.co_qualname == "sleep"

    def has_begun_more(self, earlier: Places) -> bool:
        """Whether a task or thread that is not one of the `earlier` is still at work, or asleep."""
        new = self.places().keys() - earlier.keys()
        return any(
            _is_at_work(part) if isinstance(part, asyncio.Task) else part in self.calling for part in new
        )

    def _sleeps_elsewhere(self) -> bool:
        return any(each._scheduled and not each.cancelled() for each in self.elsewhere)

    def is_in_line(self) -> bool:
        return any(served(self) for served in set(self.handed))

    def _running_children(self) -> list[Popen[Any]]:
        children = filter(None, (child() for child in self.children))
        return [child for child in children if child.returncode is None and child not in self._resting]

    def _rests(self, task: asyncio.Task[Any]) -> bool:
        return task in self._resting and self._resting[task] == _places(task)

    def _task_waits(self, task: asyncio.Task[Any]) -> Wait:
        if task in self.calling:
            return Wait.KNOWN
        frame = _frames(task)[-1]
        module, name = frame.f_globals.get("__name__"), frame.f_code.co_qualname
        if module in _PRIMITIVE_MODULES and name in _PRIMITIVES:
            return _PRIMITIVES[name]
        if module == "asyncio.tasks" and name in ("_wait", "wait_for", "_cancel_and_wait"):
            return self._futures_wait(frame.f_locals["fs"] if name == "_wait" else [frame.f_locals["fut"]])
        return self._futures_wait([_awaited(task)])

    def _futures_wait(self, futures: Iterable[Any]) -> Wait:
        return max(map(self._future_waits, futures), default=Wait.KNOWN)

    def _future_waits(self, future: Any) -> Wait:
        """KNOWN if only a timer, or a task or job that is looked at by itself, can complete it."""
        if future is None or future.done():
            return Wait.REAL if future is None else Wait.KNOWN
        if isinstance(future, asyncio.Task):
            if future not in self.tasks:
                eager = getattr(future, "get_context", Context)().get(WORK) is self
                return self._task_waits(future) if eager else Wait.REAL
            return self._task_waits(future) if self._rests(future) else Wait.KNOWN
        if children := getattr(future, "_children", None):  # of `gather`
            return self._futures_wait(children)
        if job := self.awaited_jobs.get(future):
            return Wait.REAL if job.done() else Wait.KNOWN
        if shielded := [task for task in self.tasks if _shields(future, task)]:
            return self._futures_wait(shielded)
        return Wait.KNOWN if any(_sets(timer, future) for timer in self.timers) else Wait.REAL


_PRIMITIVE_MODULES = {
    "asyncio.tasks",
    "asyncio.taskgroups",
    "asyncio.locks",
    "asyncio.queues",
    "anyio._backends._asyncio",
    "langgraph._internal._queue",
}
_PRIMITIVES = {
    "sleep": Wait.KNOWN,
    "TaskGroup.__aexit__": Wait.KNOWN,
    "TaskGroup._aexit": Wait.KNOWN,
    "AsyncQueue.wait": Wait.KNOWN,  # a graph's stream, which only its nodes feed
    "Lock.acquire": Wait.SHARED,
    "Semaphore.acquire": Wait.SHARED,
    "Event.wait": Wait.OPEN,
    "Condition.wait": Wait.OPEN,
    "Queue.get": Wait.OPEN,
    "Queue.put": Wait.OPEN,
}

WORK: ContextVar[Work | None] = ContextVar("work", default=None)


def current_work() -> Work | None:
    work = WORK.get()
    return None if work is None or work.over else work


def is_idle(thread: threading.Thread) -> bool:
    if still := PARKED.get(thread):
        return still()
    rested = thread in RESTING and monotonic() > STIRRED.get(thread, -math.inf) + 1
    return rested and RESTING[thread] == places_of_threads().get(thread)


def are_idle(jobs: Iterable[list[threading.Thread]]) -> bool:
    return all(any(map(is_idle, list(started))) for started in list(jobs))


def other_threads_are_idle(known: Iterable[threading.Thread]) -> bool:
    """Such as a worker that the agent's module started as it was imported."""
    here = {threading.current_thread(), threading.main_thread(), *known}
    return all(thread in here or thread in POOLED or is_idle(thread) for thread in threading.enumerate())


def places_of_threads() -> dict[threading.Thread, Place]:
    """Reads nothing else of a running thread's frame, and collects no garbage: either can crash CPython."""
    collects = gc.isenabled()
    gc.disable()
    try:
        places = {ident: (frame.f_code, frame.f_lasti) for ident, frame in sys._current_frames().items()}
    finally:
        if collects:
            gc.enable()
    return {thread: places[thread.ident] for thread in threading.enumerate() if thread.ident in places}


def runs_users_code(frame: FrameType) -> bool:
    return is_users(str(frame.f_globals.get("__name__")), frame.f_code.co_filename)


def _has_started(task: asyncio.Task[Any]) -> bool:
    steps: Any = task.get_coro()
    return not inspect.iscoroutine(steps) or inspect.getcoroutinestate(steps) != inspect.CORO_CREATED


def _is_at_work(task: asyncio.Task[Any]) -> bool:
    """In the agent's own code, unlike a library's listener, and not just waiting to be given something."""
    own = list(map(runs_users_code, frames := _frames(task)))
    idle = own[-2:-1] == [True] and _PRIMITIVES.get(frames[-1].f_code.co_qualname) is Wait.OPEN
    return any(own) and not idle


def _sets(timer: Timer, future: asyncio.Future[Any]) -> bool:
    return timer.pending and timer.callback == future.set_result


def _shields(future: asyncio.Future[Any], task: asyncio.Task[Any]) -> bool:
    callbacks = (callback for callback, _ in task._callbacks or ())
    shields = (each for each in callbacks if getattr(each, "__qualname__", "").startswith("shield."))
    return any(inspect.getclosurevars(each).nonlocals.get("outer") is future for each in shields)


def _awaited(task: asyncio.Task[Any]) -> asyncio.Future[Any] | None:
    future: asyncio.Future[Any] | None = task._fut_waiter  # type: ignore[attr-defined]
    return None if future is None or future.done() else future


def _places(task: asyncio.Task[Any]) -> object:
    return [(frame.f_code, frame.f_lasti) for frame in _frames(task)]


def _frames(task: asyncio.Task[Any]) -> list[FrameType]:
    return list(_awaiting(task.get_coro())) or [sys._getframe()]


def _awaiting(step: Any) -> Iterator[FrameType]:
    """The frames of a suspended coroutine and of all that it awaits, outermost first."""
    while step is not None:
        if type(step).__name__.startswith(("async_generator_a", "coroutine_wrapper", "anext_awaitable")):
            step = gc.get_referents(step)[0]  # these have no attribute that leads on
        elif frame := getattr(step, "cr_frame", None) or getattr(step, "ag_frame", None):
            yield frame
            step = getattr(step, "cr_await", None) or getattr(step, "ag_await", None)
        else:
            return

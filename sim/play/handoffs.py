"""Follows an agent's work into threads that serve every episode: a queue's worker, or a background loop."""

import asyncio
import queue
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import wraps
from time import monotonic
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from sim.models.port import PORT, ModelPort
from sim.play.work import POOLED, RESTING, STIRRED, WORK, Work, current_work

_put, _get, _call_at = queue.Queue.put, queue.Queue.get, asyncio.BaseEventLoop.call_at
_call_soon_threadsafe = asyncio.BaseEventLoop.call_soon_threadsafe


@dataclass(eq=False)
class _Line:
    """What agents have put into one queue, and the threads that serve it."""

    items: dict[int, list[tuple[Work, ModelPort | None]]] = field(default_factory=dict)
    workers: WeakSet[threading.Thread] = field(default_factory=WeakSet)
    lock: threading.RLock = field(default_factory=threading.RLock)

    def is_served_for(self, work: Work) -> bool:
        """By a thread that the work does not already look at."""
        return any(thread.is_alive() and thread not in work.threads for thread in list(self.workers))


_LINES: WeakKeyDictionary[Any, _Line] = WeakKeyDictionary()
_DRIVERS: WeakKeyDictionary[Any, Work | None] = WeakKeyDictionary()
"""In whose time each event loop runs."""
_BORROWED: WeakSet[Any] = WeakSet()
"""Loops that have timers of other episodes, and so keep real time."""
_HOME = threading.local()


def install() -> None:
    queue.Queue.put, queue.Queue.get = put, get  # type: ignore[method-assign]
    for method in (call_at, call_soon_threadsafe):
        setattr(asyncio.BaseEventLoop, method.__name__, method)


@wraps(_put)
def put(self: Any, item: Any, block: bool = True, timeout: float | None = None) -> None:
    with handing(self, item):
        _put(self, item, block, timeout)


@wraps(_get)
def get(self: Any, block: bool = True, timeout: float | None = None) -> Any:
    serves = block and comes_to_serve(self)
    return taken(self, _get(self, block, timeout), serves)


@contextmanager
def handing(box: Any, item: Any) -> Iterator[None]:
    if (work := current_work()) and not isinstance(box, queue.LifoQueue):  # that is a pool of connections
        with (line := _LINES.setdefault(box, _Line())).lock:
            work.handed.append(line.is_served_for)
            line.items.setdefault(id(item), []).append((work, PORT.get()))
    try:
        yield
    except queue.Full:
        taken(box, item, serves=False)
        raise


def comes_to_serve(box: Any) -> bool:
    """Whether the calling thread is a worker. If so, it has finished with its last item."""
    thread = threading.current_thread()
    home, port = vars(_HOME).pop("was", None) or (WORK.get(), PORT.get())
    if (guest := WORK.get()) is not home:
        WORK.set(home)
        PORT.set(port)
        _move(thread, guest, home)
    if thread in POOLED or thread is threading.main_thread() or asyncio._get_running_loop():
        return False
    if serves := thread.daemon or not current_work():
        _LINES.setdefault(box, _Line()).workers.add(thread)
    return serves


def taken(box: Any, item: Any, serves: bool) -> Any:
    """A worker is part of the agent that gave it the item, until it comes for the next."""
    if not (line := _LINES.get(box)):
        return item
    with line.lock:
        if not (givers := line.items.get(id(item))):
            return item
        work, port = givers.pop(0)
        if not givers:
            del line.items[id(item)]
    if serves and work is not WORK.get() and not work.over:
        _HOME.was = WORK.get(), PORT.get()
        _move(threading.current_thread(), WORK.get(), work)
        WORK.set(work)
        PORT.set(port)
    work.changes += 1
    work.handed.remove(line.is_served_for)
    return item


def _move(thread: threading.Thread, source: Work | None, target: Work | None) -> None:
    if target:
        target.threads.add(thread)
        target.changes += 1
    if source:
        source.threads.discard(thread)
        source.changes += 1


def drives(loop: Any) -> bool:
    """Notes in whose time a loop of the agent's own runs, and says whether it is for them alone."""
    _DRIVERS[loop] = WORK.get()
    return loop not in _BORROWED


@wraps(_call_soon_threadsafe)
def call_soon_threadsafe(self: Any, *call: Any, **options: Any) -> asyncio.Handle:
    """A loop that has waited since before we came will not say when it wakes."""
    if (thread := threading._active.get(self._thread_id)) and thread in RESTING:  # type: ignore[attr-defined]
        STIRRED[thread] = monotonic()
    return _call_soon_threadsafe(self, *call, **options)


@wraps(_call_at)
def call_at(self: Any, when: float, *call: Any, **options: Any) -> asyncio.TimerHandle:
    """A task that was sent to a shared loop has the episode's clock, which is not that loop's."""
    work = WORK.get()
    if not work or self is work.pace.loop or not self.is_running() or _DRIVERS.get(self) is work:
        return _call_at(self, when, *call, **options)
    seconds, token = when - self.time(), WORK.set(_DRIVERS.get(self))
    try:
        when = self.time() + seconds
    finally:
        WORK.reset(token)
    handle = _call_at(self, when, *call, **options)
    _BORROWED.add(self)
    work.elsewhere = [*(each for each in work.elsewhere if each._scheduled), handle]
    return handle

"""Holds a reply back from a client of the agent's own, in this process, in the episode's time."""

import asyncio
import math
import selectors
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from mock_mcp.injector import TIMEOUT_SECONDS
from mock_mcp.wire.exchange import EVENTS, Exchange
from sim.play import unwinding
from sim.play.loop import POLL
from sim.play.work import ENDS_A_SLEEP, PARKED, Work, current_work

LONGEST_TIMEOUT = 600
"""A client that would wait for longer is taken to have no timeout."""

_READERS: WeakKeyDictionary[socket.socket, object] = WeakKeyDictionary()
"""Each blocking client, with the thread or task that is waiting for its reply."""
_TIMED_OUT: WeakSet[socket.socket] = WeakSet()


def serve_while_blocked(client: socket.socket) -> None:
    if client.gettimeout() != 0:
        client.__class__ = _Served
        _READERS[client] = None


def blocking_client(exchange: Exchange) -> socket.socket | None:
    for client in filter(None, (each() for each in _READERS.keyrefs())):
        with suppress(OSError):  # it is closed
            if client.getsockname()[:2] == tuple(exchange.scope["client"]) and client.gettimeout() != 0:
                return client
    return None


async def hold_async(work: Work, seconds: float, exchange: Exchange, *, to_its_timeout: bool) -> None:
    """A client that gives up cancels this."""
    work.held_on_sockets += 1
    try:
        await work.pace.wait(seconds)
        timeouts = (timer for timer in work.timers if timer.pending and timer.callback is not ENDS_A_SLEEP)
        lengths = [timer.seconds for timer in timeouts if TIMEOUT_SECONDS < timer.seconds <= LONGEST_TIMEOUT]
        if to_its_timeout and lengths:
            # As most servers would have by now. With no stream, the SDK's client dies of its HTTP timeout.
            await exchange.start(200, EVENTS)
            await work.pace.wait(max(lengths) + 1)
    finally:
        work.held_on_sockets -= 1


async def hold_blocking(
    work: Work, seconds: float, client: socket.socket, exchange: Exchange, *, to_its_timeout: bool
) -> None:
    """Its socket's timeout is out of the episode's reach, so it is made to fire from here."""
    for _ in range(200):  # a client sets its timeout as it comes to read
        if reader := _READERS[client]:
            break
        await work.pace.wait(POLL)
    timeout = client.gettimeout() or math.inf
    if times_out := timeout <= (LONGEST_TIMEOUT if to_its_timeout else seconds):
        seconds = timeout
    work.calling.add(reader)
    if isinstance(reader, threading.Thread):
        PARKED[reader] = lambda: _READERS[client] is reader and reader in work.calling
    try:
        await work.pace.wait(seconds)
    finally:
        work.calling.discard(reader)
    if times_out:
        _TIMED_OUT.add(client)
        exchange.drop()
        await asyncio.Future()  # until that cancels it


class _Served(socket.socket):
    __slots__ = ()

    def recv(self, *args: Any) -> Any:
        return self._read(super().recv, *args)

    def recv_into(self, *args: Any, **options: Any) -> Any:
        return self._read(super().recv_into, *args, **options)

    def _read(self, read: Callable[..., Any], *args: Any, **options: Any) -> Any:
        work = current_work()
        task = asyncio.current_task() if work and asyncio._get_running_loop() is work.pace.loop else None
        _READERS[self] = task or threading.current_thread()
        try:
            if work and task:
                self._let_the_server_run(work)
            data = read(*args, **options)
        finally:
            _READERS[self] = None
            PARKED.pop(threading.current_thread(), None)
            unwinding.woke()
        if self in _TIMED_OUT:
            raise TimeoutError("timed out")
        return data

    def _let_the_server_run(self, work: Work) -> None:
        """In async code the client blocks the very loop that is to answer it."""
        give_up = monotonic() + (self.gettimeout() or math.inf)
        with selectors.DefaultSelector() as arrivals:
            arrivals.register(self, selectors.EVENT_READ)
            while not arrivals.select(0) and self.gettimeout() != 0:
                if work.over:
                    raise asyncio.CancelledError
                if monotonic() > give_up:
                    raise TimeoutError("timed out")
                work.pace.loop.run_nested()

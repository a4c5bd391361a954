"""The episode's own client, over stdio or HTTP. An agent cannot tell it from the one in process."""

import asyncio
import logging
import math
import ssl
import sys
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager, nullcontext, suppress
from contextvars import ContextVar, copy_context
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import anyio
import httpx2
from anyio.abc import SocketStream, TaskStatus
from mcp import Client, StdioServerParameters, types
from mcp.client import NotificationFilter
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage

from mock_mcp.delivery import Busy, Timing, Wait
from mock_mcp.injector import Injector
from mock_mcp.server import CLOSED, GARBLED, episode_client
from mock_mcp.wire import messages
from mock_mcp.wire.host import HttpHost
from mock_mcp.wire.http import world_endpoint
from mock_mcp.wire.stdio import Lines, serve_lines

RELAY = Path(__file__).with_name("relay.py")

LANES = 4
"""Requests to mock worlds that are on their way at once, over all of a loop's episodes.

More would be no faster, as one loop serves both ends. The rest queue before their timeouts have started.
"""
_lanes: WeakKeyDictionary[asyncio.AbstractEventLoop, anyio.Semaphore] = WeakKeyDictionary()

Dial = Callable[[], AbstractAsyncContextManager[Any]]

_transport: ContextVar[object] = ContextVar("transport", default=None)


@asynccontextmanager
async def connect_over_http(
    injector: Injector,
    host: HttpHost,
    wait: Wait = anyio.sleep,
    busy: Busy = nullcontext,
    *,
    handshake: bool = False,
) -> AsyncIterator[Client]:
    caller = _Caller(injector, wait, busy)
    # Plain HTTP on loopback: no proxy applies, and loading certificates would cost more than the episode.
    http = httpx2.AsyncClient(verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), trust_env=False, timeout=None)
    with host.mount(world_endpoint(injector, Timing(caller.wait), may_lose_sessions=False)) as url:
        dial = partial(streamable_http_client, url, http_client=http, keep_open_on_network_error=True)
        async with http, episode_client(_redialling(dial), handshake, *caller.middleware) as client:
            caller.client = client
            yield client


@asynccontextmanager
async def connect_over_stdio(
    injector: Injector, wait: Wait = anyio.sleep, busy: Busy = nullcontext, *, handshake: bool = False
) -> AsyncIterator[Client]:
    caller = _Caller(injector, wait, busy)

    async def serve(stream: SocketStream) -> None:
        async with stream:
            await serve_lines(injector, Lines(stream.receive, stream.send), Timing(caller.wait))

    with tempfile.TemporaryDirectory(prefix="sim-") as private:
        path = f"{private}/mcp"
        relay = StdioServerParameters(command=sys.executable, args=["-S", "-I", str(RELAY), path])
        dial = partial(stdio_client, relay, sys.__stderr__ or sys.stderr)
        async with await anyio.create_unix_listener(path) as listener, anyio.create_task_group() as tasks:
            tasks.start_soon(listener.serve, serve)
            async with episode_client(_redialling(dial), handshake, *caller.middleware) as client:
                caller.client = client
                yield client
            tasks.cancel_scope.cancel()


class _Call:
    def __init__(self) -> None:
        self.context = copy_context()
        self.in_transit = ExitStack()
        self.sitting: asyncio.Future[None] | None = None


class _Caller:
    """Lets the server sit out a fault in the caller's own time, which may be skipped.

    So the client's real timeout ends a withheld call, and time is never skipped while bytes are on their
    way. One request is on its way at a time, so that the numbers of parallel calls are not left to a race.
    """

    def __init__(self, injector: Injector, wait: Wait, busy: Busy) -> None:
        self._wait, self._busy = wait, busy
        shared = _lanes.setdefault(asyncio.get_running_loop(), anyio.Semaphore(LANES))
        self._lanes = anyio.Semaphore(1) if injector.backend.remote else shared
        self.client: Any = None
        self._line = asyncio.Lock()
        self._on_the_line: _Call | None = None
        self._subscribing = ExitStack()
        self.middleware = (self.send, NotificationFilter(self._notified))

    def _notified(self, message: Any) -> Any:
        if message.method == "notifications/subscriptions/acknowledged":
            self._subscribing.close()
        return message

    async def send(self, message: Any, send: Any) -> Any:
        if message.is_notification:
            return await send(message)
        if message.method == "subscriptions/listen":  # it is on its way only until it is acknowledged
            with self._subscribing:
                self._subscribing.enter_context(self._busy())
                return await send(message)
        call = _Call()
        with call.in_transit:
            call.in_transit.enter_context(self._busy())
            await self._line.acquire()
            call.in_transit.callback(self._free_the_line)
            await self._lanes.acquire()
            call.in_transit.callback(self._lanes.release)
            if self.client:
                self.client.before_call()  # its caller may have been killed while it queued
            self._on_the_line = call
            try:
                return await send(message)
            finally:
                if call.sitting:
                    call.sitting.cancel()

    async def wait(self, seconds: float) -> None:
        if call := self._on_the_line:
            call.in_transit.close()
            call.sitting = call.context.run(asyncio.ensure_future, self._sit(call, seconds))
            await asyncio.wait([call.sitting])
            if not call.sitting.cancelled():
                return
        await anyio.sleep_forever()  # the caller has given up, and word of that is on its way

    async def _sit(self, call: _Call, seconds: float) -> None:
        await self._wait(seconds)
        call.in_transit.enter_context(self._busy())

    def _free_the_line(self) -> None:
        self._on_the_line = None
        self._line.release()


@asynccontextmanager
async def _redialling(dial: Dial) -> AsyncIterator[Any]:
    """A transport that connects again for the first request after its connection has closed."""
    to_client, incoming = anyio.create_memory_object_stream[SessionMessage | Exception](math.inf)
    outgoing, from_client = anyio.create_memory_object_stream[SessionMessage](math.inf)
    handshake: list[SessionMessage] = []
    unanswered: dict[Any, None] = {}
    sink: Any = None

    def pass_on(received: SessionMessage) -> None:
        unanswered.pop(getattr(received.message, "id", None), None)
        with suppress(anyio.BrokenResourceError):
            to_client.send_nowait(received)

    def fail(request_id: Any, code: int, words: str) -> None:
        error = types.ErrorData(code=code, message=words)
        pass_on(SessionMessage(types.JSONRPCError(jsonrpc="2.0", id=request_id, error=error)))

    async def connection(*, task_status: TaskStatus[None]) -> None:
        nonlocal sink
        async with dial() as (source, sink):
            for sent in handshake:
                await sink.send(sent)
                if isinstance(sent.message, types.JSONRPCRequest):
                    await source.receive()
            task_status.started()
            async for received in source:
                # Half a line, or a refusal with no id, belongs to the one request that was on its way.
                latest = next(reversed(unanswered), None)
                if isinstance(received, Exception):
                    fail(latest, types.PARSE_ERROR, GARBLED)
                elif isinstance(received.message, types.JSONRPCError) and received.message.id is None:
                    fail(latest, received.message.error.code, received.message.error.message)
                else:
                    pass_on(received)
            sink = None
            for request_id in list(unanswered):
                fail(request_id, types.CONNECTION_CLOSED, CLOSED)

    def worth_logging(record: logging.LogRecord) -> bool:
        """The SDK logs a traceback for each reply that we garble. The error that it raises says as much."""
        return _transport.get() is not incoming or "pars" not in str(record.msg)

    async def pump() -> None:
        _transport.set(incoming)  # the SDK's tasks for this connection inherit it, and no others
        async for sent in from_client:
            message = sent.message
            if isinstance(message, types.JSONRPCRequest):
                if sink is None:
                    await tasks.start(connection)
                unanswered[message.id] = None
            elif isinstance(message, types.JSONRPCNotification):
                unanswered.pop(messages.cancelled_id(dict(message)), None)
            if getattr(message, "method", None) in ("initialize", "notifications/initialized"):
                handshake.append(sent)
            if sink is not None:
                with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                    await sink.send(sent)

    with to_client, incoming, outgoing, from_client, ExitStack() as filters:
        for logger in map(logging.getLogger, ("mcp.client.stdio", "mcp.client.streamable_http")):
            logger.addFilter(worth_logging)
            filters.callback(logger.removeFilter, worth_logging)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(pump)
            yield incoming, outgoing
            tasks.cancel_scope.cancel()

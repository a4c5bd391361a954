"""The proxy in front of a command: it speaks stdio to both sides."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import anyio
from pydantic_core import to_json

from mock_mcp.backend import ProtocolError
from mock_mcp.events import Json
from mock_mcp.upstream import child
from mock_mcp.upstream.guard import GRACE_SECONDS
from mock_mcp.upstream.limits import read_from_server
from mock_mcp.upstream.proxy import Proxy, Response, is_tool_call, unanswered
from mock_mcp.wire import messages
from mock_mcp.wire.stdio import Lines


async def proxy_command(proxy: Proxy, client: Lines, command: Sequence[str]) -> int | None:
    """Returns when either side has gone or a fault closes the connection. If the server went, its status."""
    server = await child.start(command, stderr=None)
    relay = _Relay(proxy, client, server)
    listening = asyncio.create_task(relay.from_server())
    try:
        await relay.from_client()
        server_went = listening.done()
    finally:
        with anyio.CancelScope(shield=True):
            await relay.close(listening)
    return server.process.returncode if server_went else None


class _Relay:
    def __init__(self, proxy: Proxy, client: Lines, server: child.Child) -> None:
        self.proxy, self.client, self.server = proxy, client, server
        self._open = anyio.CancelScope()
        self._serving: dict[Any, anyio.CancelScope] = {}
        self._awaited: dict[Any, asyncio.Future[tuple[bytes, Json]]] = {}
        self._ended: ProtocolError | None = None
        """Why the server can no longer be asked."""
        proxy.timing = replace(proxy.timing, closed=lambda: client.dropped)

    async def from_client(self) -> None:
        with self._open:
            async with anyio.create_task_group() as calls:
                async for line, message in self.client.requests():
                    if is_tool_call(message):
                        await calls.start(self._call, line, message)
                        continue
                    if serving := self._serving.get(messages.cancelled_id(message)):
                        serving.cancel()
                    await self.server.write(line)
                self._open.deadline = anyio.current_time() + GRACE_SECONDS  # for the calls still on their way

    async def from_server(self) -> None:
        async for line, message in self.server.received(read_from_server, self._refuse):
            if "method" not in message and (awaited := self._awaited.pop(messages.id_of(message), None)):
                if not awaited.done():
                    awaited.set_result((line, message))
            else:
                with suppress(ProtocolError):
                    self.proxy.overhear(message)
                await self.client.write(line)
        self._end(unanswered())

    async def close(self, listening: "asyncio.Task[None]") -> None:
        settling = await self.proxy.settle()
        await self.server.stop()
        await asyncio.wait([listening], timeout=GRACE_SECONDS)
        listening.cancel()
        self._end(unanswered())
        await settling

    async def _call(self, line: bytes, request: Json, *, task_status: Any) -> None:
        async def send(message: Json, *, own: bool) -> Response:
            if self._ended:
                raise self._ended
            awaited = self._awaited[message["id"]] = asyncio.Future[tuple[bytes, Json]]()
            await self.server.write(to_json(message) if own else line)
            return Response.of(*await awaited)

        with anyio.CancelScope() as self._serving[request["id"]]:
            task_status.started()
            response, delivery, _ = await self.proxy.call(request, send)
            if not await self.client.answer(response, delivery.fate):
                self._open.cancel()
        self._serving.pop(request["id"], None)

    async def _refuse(self, error: ProtocolError) -> None:
        self.proxy.injector.broken = f"the server's connection was closed. {error.message}"
        self._end(error)

    def _end(self, error: ProtocolError) -> None:
        self._ended = self._ended or error
        while self._awaited:
            if not (awaited := self._awaited.popitem()[1]).done():
                awaited.set_exception(error)
        self._open.deadline = anyio.current_time() + 0.05  # the last replies are still being passed on

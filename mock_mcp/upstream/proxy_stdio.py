"""The proxy in front of a command: it speaks stdio to both sides."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import anyio
from anyio.abc import Process
from pydantic_core import to_json

from mock_mcp.backend import ProtocolError
from mock_mcp.events import Json
from mock_mcp.upstream.guard import GRACE_SECONDS, guarded
from mock_mcp.upstream.proxy import MAX_BYTES, Proxy, Response, is_tool_call
from mock_mcp.wire import messages
from mock_mcp.wire.stdio import Lines


async def proxy_command(proxy: Proxy, client: Lines, command: Sequence[str]) -> int | None:
    """Returns when either side has gone or a fault closes the connection. If the server went, its status."""
    process = await anyio.open_process(guarded(list(command)), stderr=None, start_new_session=True)
    relay = _Relay(proxy, client, process)
    listening = asyncio.create_task(relay.from_server())
    try:
        await relay.from_client()
        server_went = listening.done()
    finally:
        with anyio.CancelScope(shield=True):
            await relay.close(listening)
    return process.returncode if server_went else None


class _Relay:
    def __init__(self, proxy: Proxy, client: Lines, process: Process) -> None:
        assert process.stdin and process.stdout
        self.proxy, self.client, self.process, self.stdin = proxy, client, process, process.stdin
        self.server = Lines.of(process.stdout, process.stdin, MAX_BYTES)
        self._open = anyio.CancelScope()
        self._serving: dict[Any, anyio.CancelScope] = {}
        self._awaited: dict[Any, asyncio.Future[Response]] = {}
        self._server_gone = False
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
        async for line in self.server:
            if line is None:
                break  # whoever waits for it would wait for ever
            message: Json = {}
            with suppress(ProtocolError):
                message = messages.read(line)
            if "method" not in message and (awaited := self._awaited.pop(messages.id_of(message), None)):
                if not awaited.done():
                    awaited.set_result(Response.of(line, message))
            else:
                self.proxy.overhear(message)
                await self.client.write(line)
        self._server_gone = True
        self._abandon()
        self._open.deadline = anyio.current_time() + 0.05  # its last replies are still being passed on

    async def close(self, listening: "asyncio.Task[None]") -> None:
        settling = await self.proxy.settle()
        with suppress(OSError, anyio.BrokenResourceError):
            await self.stdin.aclose()
        with anyio.move_on_after(GRACE_SECONDS):
            await self.process.wait()
        if self.process.returncode is None:
            with suppress(ProcessLookupError):
                self.process.terminate()
        await self.process.wait()
        await asyncio.wait([listening], timeout=GRACE_SECONDS)
        listening.cancel()
        self._server_gone = True
        self._abandon()
        await settling

    async def _call(self, line: bytes, request: Json, *, task_status: Any) -> None:
        async def send(message: Json, *, own: bool) -> Response:
            if self._server_gone:
                return Response.failure(message, "Connection closed")
            awaited = self._awaited[message["id"]] = asyncio.Future[Response]()
            await self.server.write(to_json(message) if own else line)
            return await awaited

        with anyio.CancelScope() as self._serving[request["id"]]:
            task_status.started()
            response, fate, _ = await self.proxy.call(request, send)
            if not await self.client.answer(response, fate):
                self._open.cancel()
        self._serving.pop(request["id"], None)

    def _abandon(self) -> None:
        while self._awaited:
            request_id, awaited = self._awaited.popitem()
            if not awaited.done():
                awaited.set_result(Response.failure({"id": request_id}, "Connection closed"))

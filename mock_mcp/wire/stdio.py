"""Serves a world as lines of JSON, on this process's standard streams or on a socket."""

import os
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import anyio
from mcp import types
from mcp.shared.message import SessionMessage

from mock_mcp.backend import ProtocolError
from mock_mcp.delivery import Timing, cut_off, deliver
from mock_mcp.events import Json
from mock_mcp.injector import Injector
from mock_mcp.kinds import Delivery, Fate
from mock_mcp.server import build_server
from mock_mcp.wire import messages

_GONE = (anyio.EndOfStream, anyio.BrokenResourceError, anyio.ClosedResourceError, OSError)


class Lines:
    """Both directions of a stdio connection. `receive` gives no bytes, or raises, at the end."""

    def __init__(
        self,
        receive: Callable[[], Awaitable[bytes]],
        send: Callable[[bytes], Awaitable[None]],
        limit: int = messages.MAX_BYTES,
    ) -> None:
        self._receive, self._send, self._limit = receive, send, limit
        self._sending = anyio.Lock(fast_acquire=True)
        self.dropped = False
        """A fault has closed the connection."""

    @classmethod
    def standard(cls, limit: int = messages.MAX_BYTES) -> "Lines":
        """Takes over standard input and output. Whatever else is printed then goes to standard error."""
        sys.stdout.flush()
        out = os.fdopen(os.dup(1), "wb", buffering=0)
        os.dup2(2, 1)

        async def receive() -> bytes:
            with suppress(PermissionError):  # a plain file cannot be waited for, and need not be
                await anyio.wait_readable(0)
            return os.read(0, 2**16)

        async def send(data: bytes) -> None:
            rest = memoryview(data)
            while rest:
                rest = rest[out.write(rest) :]

        return cls(receive, send, limit)

    async def write(self, line: bytes) -> None:
        with suppress(*_GONE):  # the reader finds that the other end has gone
            async with self._sending:
                if not self.dropped:
                    await self._send(line + b"\n")

    async def answer(self, line: bytes, fate: Fate) -> bool:
        """Sends a response as its fate has it. False means that the connection must now close."""
        self.dropped = self.dropped or fate == "disconnect"
        await self.write(cut_off(line) if fate == "garbled" else line)
        return not self.dropped

    async def _lines(self) -> AsyncIterator[bytes | None]:
        """Each line that is not blank. One over the limit comes as None, at once, and is not kept."""
        line: bytearray | None = bytearray()
        while chunk := await self._chunk():
            for position, piece in enumerate(chunk.split(b"\n")):
                if position:
                    if line and not line.isspace():
                        yield bytes(line)
                    line = bytearray()
                if line is not None:
                    line += piece
                    if len(line) > self._limit:
                        line = None
                        yield None
        if line and not line.isspace():
            yield bytes(line)

    async def received(
        self, read: Callable[[bytes], Json], refuse: Callable[[ProtocolError], Awaitable[None]]
    ) -> AsyncIterator[tuple[bytes, Json]]:
        """Each line, as it came and as parsed. One that is too large or unreadable goes to `refuse`."""
        async for line in self._lines():
            try:
                if line is None:
                    raise messages.TooLarge(self._limit)
                yield line, read(line)
            except ProtocolError as error:
                await refuse(error)

    def requests(self) -> AsyncIterator[tuple[bytes, Json]]:
        """What a client sends. What cannot be read is refused here."""
        return self.received(messages.read, lambda error: self.write(messages.response(None, error)))

    async def _chunk(self) -> bytes:
        try:
            return await self._receive()
        except _GONE:
            return b""


async def serve_lines(injector: Injector, lines: Lines, timing: Timing) -> None:
    """Returns when the client has gone, or when a fault says to close the connection."""
    unanswered: dict[Any, Fate] = {}
    timing = replace(timing, closed=lambda: lines.dropped)
    to_server, from_client = anyio.create_memory_object_stream[SessionMessage | Exception]()
    to_client, from_server = anyio.create_memory_object_stream[SessionMessage]()

    async def call_tool(tool: str, args: Json, request_id: Any) -> Delivery:
        delivery = await deliver(injector, tool, args, timing)
        unanswered[request_id] = delivery.fate
        return delivery

    async def read() -> None:
        async for _, message in lines.requests():
            try:
                valid = messages.for_sdk(message)
            except ValueError:
                refusal = ProtocolError(types.INVALID_REQUEST, "The message is not JSON-RPC 2.0")
                await lines.write(messages.response(messages.id_of(message), refusal))
            else:
                if isinstance(valid.message, types.JSONRPCRequest):
                    unanswered[valid.message.id] = "delivered"
                unanswered.pop(messages.cancelled_id(message), None)
                await to_server.send(valid)
        with anyio.move_on_after(1):  # requests that were piped in together with the end get their replies
            while unanswered:
                await anyio.sleep(0.01)
        tasks.cancel_scope.cancel()

    server = build_server(injector.backend, call_tool)
    with to_server, from_client, to_client, from_server:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(read)
            tasks.start_soon(server.run, from_client, to_client, server.create_initialization_options())
            try:
                async for sent in from_server:
                    fate = unanswered.pop(getattr(sent.message, "id", None), "delivered")
                    if not await lines.answer(messages.from_sdk(sent), fate):
                        break
            finally:
                from_server.close()  # or the SDK waits to tell the client of each call that it drops
                tasks.cancel_scope.cancel()

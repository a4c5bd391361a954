"""A server that runs as a child process, for an episode or behind the proxy."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
from anyio.abc import Process
from mcp.shared.message import SessionMessage

from mock_mcp.backend import ProtocolError
from mock_mcp.upstream.guard import GRACE_SECONDS, guarded
from mock_mcp.upstream.limits import MAX_BYTES, read_from_server
from mock_mcp.wire import messages
from mock_mcp.wire.stdio import Lines


class Child(Lines):
    """Read on until the end, even after a line that is refused, or the process cannot exit."""

    def __init__(self, process: Process) -> None:
        assert process.stdin and process.stdout
        super().__init__(process.stdout.receive, process.stdin.send, MAX_BYTES)
        self.process, self._stdin = process, process.stdin

    async def stop(self) -> None:
        with anyio.CancelScope(shield=True):
            with suppress(OSError, anyio.BrokenResourceError):
                await self._stdin.aclose()
            with anyio.move_on_after(GRACE_SECONDS):
                await self.process.wait()
            if self.process.returncode is None:
                with suppress(ProcessLookupError):
                    self.process.terminate()
            await self.process.wait()


async def start(command: Sequence[str], **options: Any) -> Child:
    """`options` are those of `anyio.open_process`."""
    return Child(await anyio.open_process(guarded(list(command)), start_new_session=True, **options))


@asynccontextmanager
async def as_transport(
    command: Sequence[str], refuse: Callable[[ProtocolError], None], **options: Any
) -> AsyncIterator[Any]:
    """For the SDK's client. Its own would hold a line of any length, and wait out one that is too deep."""
    to_client, incoming = anyio.create_memory_object_stream[SessionMessage](math.inf)
    outgoing, from_client = anyio.create_memory_object_stream[SessionMessage](math.inf)

    async def end(error: ProtocolError) -> None:
        """Nobody can say which request a line that is over a limit answers."""
        refuse(error)
        to_client.close()

    async def read() -> None:
        with to_client:
            async for _, message in child.received(read_from_server, end):
                with suppress(ValueError, anyio.BrokenResourceError, anyio.ClosedResourceError):
                    to_client.send_nowait(messages.for_sdk(message))

    async def write() -> None:
        async for sent in from_client:
            await child.write(messages.from_sdk(sent))

    child = await start(command, **options)
    reading = asyncio.create_task(read())  # in no task group, so that it goes on while the child is stopped
    try:
        with incoming, outgoing, from_client:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(write)
                yield incoming, outgoing
                tasks.cancel_scope.cancel()
    finally:
        await child.stop()
        reading.cancel()

"""The MCP server, on the official SDK, and its in-process transport."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

import anyio
from mcp import Client, MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.shared.exceptions import ConnectionClosedError
from mcp.types.version import LATEST_MODERN_VERSION

from mock_mcp.backend import Backend, ProtocolError
from mock_mcp.events import Json
from mock_mcp.injector import TIMEOUT_SECONDS, Injector
from mock_mcp.kinds import Delivery

Wait = Callable[[float], Awaitable[None]]


def build_server(backend: Backend, call_tool: Callable[[str, Json], Awaitable[Delivery]]) -> Server[Any]:
    """A server that lists the backend's tools and answers each call with the delivery's reply."""

    async def on_list_tools(ctx: ServerRequestContext[Any], params: object) -> Any:
        tools = [types.Tool.model_validate(spec.listing) for spec in backend.tools.values()]
        return types.ListToolsResult(tools=tools)

    async def on_call_tool(ctx: ServerRequestContext[Any], params: types.CallToolRequestParams) -> Any:
        reply = (await call_tool(params.name, params.arguments or {})).reply
        if isinstance(reply, ProtocolError):
            raise MCPError(reply.code, reply.message, reply.data)
        return {"resultType": "complete", **(reply or {})}

    server: Server[Any] = Server(
        backend.name,
        instructions=backend.policy or None,
        on_list_tools=on_list_tools,
        on_call_tool=on_call_tool,
    )
    server.middleware.clear()  # the SDK's tracing would put the mock's spans into the agent's own traces
    return server


@asynccontextmanager
async def connect_in_process(injector: Injector, wait: Wait = anyio.sleep) -> AsyncIterator[Client]:
    """A client whose own timeout ends a withheld call. `wait` sits out delays, and may skip real time."""

    async def call_tool(tool: str, args: Json) -> Delivery:
        record, delivery = await injector.call(tool, args)
        if delivery.fate in ("withheld", "crash"):
            await wait(float("inf"))
        if delivery.delay:
            await wait(delivery.delay)
        if delivery.fate == "disconnect":
            injector.ended(record, delivery, "closed")
            raise MCPError(types.CONNECTION_CLOSED, "Connection closed")
        if delivery.fate == "garbled":
            injector.ended(record, delivery, "garbled")
            raise MCPError(types.PARSE_ERROR, "Failed to parse JSON response")
        injector.ended(record, delivery)
        return delivery

    async def as_on_a_wire(message: Any, send: Any) -> Any:
        # In process the SDK hands a server's error over as a plain MCPError; on a wire it has this type.
        try:
            return await send(message)
        except MCPError as error:
            if error.code == types.CONNECTION_CLOSED:
                raise ConnectionClosedError(error.code, error.message) from None
            raise

    async with Client(
        build_server(injector.backend, call_tool),
        mode=LATEST_MODERN_VERSION,
        read_timeout_seconds=TIMEOUT_SECONDS,
        middleware=[as_on_a_wire],
        validate_tool_results=False,
        cache=None,
    ) as client:
        yield client

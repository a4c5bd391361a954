"""The MCP server, on the official SDK, and its in-process transport."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import anyio
from mcp import Client, MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.subscriptions import ListenHandler
from mcp.shared.exceptions import ConnectionClosedError, RequestTimeoutError, SessionNotFoundError
from mcp.types.version import LATEST_MODERN_VERSION

from mock_mcp.backend import Backend, ProtocolError
from mock_mcp.delivery import Timing, Wait, deliver
from mock_mcp.events import Json
from mock_mcp.injector import TIMEOUT_SECONDS, Injector
from mock_mcp.kinds import NO_SESSION, Delivery

CLOSED = "Connection closed"
GARBLED = "Failed to parse JSON response"

CallTool = Callable[[str, Json, Any], Awaitable[Delivery]]
"""Takes the tool, its arguments and the request's JSON-RPC id."""


def build_server(backend: Backend, call_tool: CallTool) -> Server[Any]:
    """A server that lists the backend's tools and answers each call with the delivery's reply."""

    async def on_list_tools(ctx: ServerRequestContext[Any], params: object) -> Any:
        await backend.refresh()
        # No tool needs a task here: the backend sees one through.
        tools = [
            types.Tool.model_validate(spec.listing | {"execution": None}) for spec in backend.tools.values()
        ]
        return types.ListToolsResult(tools=tools)

    async def on_call_tool(ctx: ServerRequestContext[Any], params: types.CallToolRequestParams) -> Any:
        before = dict(backend.tools)
        reply = (await call_tool(params.name, params.arguments or {}, ctx.request_id)).reply
        if before != backend.tools and ctx.protocol_version != LATEST_MODERN_VERSION:
            await ctx.session.send_tool_list_changed()
        if isinstance(reply, ProtocolError):
            raise MCPError(reply.code, reply.message, reply.data)
        return {"resultType": "complete", **(reply or {"content": []})}

    server: Server[Any] = Server(
        backend.name,
        version="1",
        instructions=backend.policy or None,
        on_list_tools=on_list_tools,
        on_call_tool=on_call_tool,
        get_tool_input_schema=lambda tool: None,  # or each call over HTTP would list the tools first
    )
    if backend.changes:
        listen = ListenHandler(backend.changes)
        server.add_request_handler("subscriptions/listen", types.SubscriptionsListenRequestParams, listen)
        options = partial(server.create_initialization_options, NotificationOptions(tools_changed=True))
        server.create_initialization_options = options  # type: ignore[method-assign]
    for method in backend.passes:
        server.add_request_handler(method, types.RequestParams, partial(_forward, backend))
    server.middleware.clear()  # the SDK's tracing would put the mock's spans into the agent's own traces
    return server


async def _forward(backend: Backend, ctx: ServerRequestContext[Any], params: object) -> Any:
    asked = {name: value for name, value in (ctx.params or {}).items() if name != "_meta"}
    try:
        result = await backend.forward(ctx.method, asked)
    except ProtocolError as error:
        raise MCPError(error.code, error.message, error.data) from None
    # A server of the handshake protocol leaves out what 2026-07-28 requires.
    return {"resultType": "complete", "ttlMs": 0, "cacheScope": "private", **result}


class EpisodeClient(Client):
    def before_call(self) -> None:
        """Runs in the caller's own task. A runner replaces it to stop callers that should be dead."""

    async def call_tool(self, *args: Any, **options: Any) -> types.CallToolResult:
        self.before_call()
        # The SDK words these errors by transport, and the words reach the model's prompt and so a replay.
        try:
            return await super().call_tool(*args, **options)
        except MCPError as error:
            if isinstance(error, RequestTimeoutError):
                raise RequestTimeoutError(error.code, "Request 'tools/call' timed out") from None
            if isinstance(error, ConnectionClosedError) or error.message == CLOSED:
                raise ConnectionClosedError(types.CONNECTION_CLOSED, CLOSED) from None
            if error.code == types.PARSE_ERROR and error.message.startswith(GARBLED):
                raise MCPError(error.code, GARBLED) from None
            if (error.code, error.message) == (NO_SESSION.code, NO_SESSION.message):
                raise SessionNotFoundError(error.code, error.message) from None
            raise


def episode_client(server: Any, handshake: bool, *middleware: Any) -> Client:
    """The client that an agent is given. It raises the same errors on every transport."""
    return EpisodeClient(
        server,
        mode="legacy" if handshake else LATEST_MODERN_VERSION,
        read_timeout_seconds=TIMEOUT_SECONDS,
        middleware=middleware,
        validate_tool_results=False,
        cache=None,
    )


@asynccontextmanager
async def connect_in_process(
    injector: Injector, wait: Wait = anyio.sleep, *, handshake: bool = False
) -> AsyncIterator[Client]:
    """A client whose own timeout ends a withheld call. `wait` sits out delays, and may skip real time."""
    timing = Timing(wait)

    async def call_tool(tool: str, args: Json, request_id: object) -> Delivery:
        delivery = await deliver(injector, tool, args, timing)
        if delivery.fate == "disconnect":
            raise MCPError(types.CONNECTION_CLOSED, CLOSED)
        if delivery.fate == "garbled":
            raise MCPError(types.PARSE_ERROR, GARBLED)
        return delivery

    async with episode_client(build_server(injector.backend, call_tool), handshake) as client:
        yield client

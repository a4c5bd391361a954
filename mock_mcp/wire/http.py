"""Serves a world over streamable HTTP: the SDK's server, with the faults done to what it sends."""

from dataclasses import replace
from typing import Any

import anyio
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.types.version import LATEST_MODERN_VERSION
from starlette.types import Message

from mock_mcp.delivery import Timing, deliver
from mock_mcp.events import Json
from mock_mcp.injector import Injector
from mock_mcp.kinds import Delivery, Fate
from mock_mcp.server import build_server
from mock_mcp.wire.exchange import EVENTS, Exchange
from mock_mcp.wire.host import Endpoint

_TOOLS_CHANGED = b'data: {"jsonrpc":"2.0","method":"notifications/tools/list_changed"}\n\n'


def world_endpoint(injector: Injector, timing: Timing) -> Endpoint:
    """The address is the episode, so there are no sessions, and nothing outlives a request."""

    async def endpoint(exchange: Exchange) -> None:
        fate: Fate = "delivered"
        told = False
        unread = [{"type": "http.request", "body": exchange.body}]

        async def call_tool(tool: str, args: Json, request_id: Any) -> Delivery:
            nonlocal fate, told
            before = dict(injector.backend.tools)
            # The SDKs of the handshake protocol do not notice a broken stream, and would wait for minutes.
            older = exchange.headers.get("mcp-protocol-version") not in (None, LATEST_MODERN_VERSION)
            delivery = await deliver(
                injector, tool, args, timing if older else replace(timing, times_out=False)
            )
            fate = delivery.fate
            shakes_hands = exchange.headers.get("mcp-protocol-version") != LATEST_MODERN_VERSION
            # With no session, the only stream on which to tell such a client is this call's.
            if told := shakes_hands and fate == "delivered" and before != injector.backend.tools:
                await exchange.start(200, EVENTS)
                await exchange.write(_TOOLS_CHANGED)
            return delivery

        async def receive() -> Message:
            if not unread:
                await anyio.sleep_forever()  # the exchange watches the connection itself
            return unread.pop()

        async def send(message: Message) -> None:
            if fate == "delivered" and not told:
                await exchange.send(message)
            elif message["type"] == "http.response.body":
                await exchange.answer(message["body"], fate)

        server = build_server(injector.backend, call_tool)
        manager = StreamableHTTPSessionManager(server, json_response=True, stateless=True)
        async with manager.run():
            await manager.handle_request(exchange.scope, receive, send)

    return endpoint

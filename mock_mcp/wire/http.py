"""Serves a world over streamable HTTP: the SDK's server, with the faults done to what it sends."""

from typing import Any

import anyio
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import Message

from mock_mcp.delivery import Timing, deliver
from mock_mcp.events import Json
from mock_mcp.injector import Injector
from mock_mcp.kinds import Delivery, Fate
from mock_mcp.server import build_server
from mock_mcp.wire.exchange import Exchange
from mock_mcp.wire.host import Endpoint


def world_endpoint(injector: Injector, timing: Timing) -> Endpoint:
    """The address is the episode, so there are no sessions, and nothing outlives a request."""

    async def endpoint(exchange: Exchange) -> None:
        fate: Fate = "delivered"
        unread = [{"type": "http.request", "body": exchange.body}]

        async def call_tool(tool: str, args: Json, request_id: Any) -> Delivery:
            nonlocal fate
            delivery = await deliver(injector, tool, args, timing)
            fate = delivery.fate
            return delivery

        async def receive() -> Message:
            if not unread:
                await anyio.sleep_forever()  # the exchange watches the connection itself
            return unread.pop()

        async def send(message: Message) -> None:
            if fate == "delivered":
                await exchange.send(message)
            elif message["type"] == "http.response.body":
                await exchange.answer(message["body"], fate)

        server = build_server(injector.backend, call_tool)
        manager = StreamableHTTPSessionManager(server, json_response=True, stateless=True)
        async with manager.run():
            await manager.handle_request(exchange.scope, receive, send)

    return endpoint

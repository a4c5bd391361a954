"""Serves a world over streamable HTTP: the SDK's server, with the faults done to what it sends."""

import secrets
from dataclasses import replace
from typing import Any

import anyio
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.types.version import LATEST_MODERN_VERSION
from starlette.types import Message

from mock_mcp.backend import ProtocolError
from mock_mcp.delivery import Timing, deliver
from mock_mcp.events import Json
from mock_mcp.injector import Injector
from mock_mcp.kinds import Delivery, Fate
from mock_mcp.server import build_server
from mock_mcp.wire.exchange import EVENTS, SESSION, Exchange
from mock_mcp.wire.host import Endpoint

_TOOLS_CHANGED = b'data: {"jsonrpc":"2.0","method":"notifications/tools/list_changed"}\n\n'


def shook_hands(exchange: Exchange) -> bool:
    return exchange.headers.get("mcp-protocol-version") not in (None, LATEST_MODERN_VERSION)


def world_endpoint(injector: Injector, timing: Timing, *, may_lose_sessions: bool = True) -> Endpoint:
    """The address is the episode, so a client is given a session only if a fault is going to lose it."""
    sessions = may_lose_sessions and "session_lost" in injector.planned

    async def endpoint(exchange: Exchange) -> None:
        if sessions and exchange.scope["method"] != "POST":  # no stream of its own, and nothing to end
            await exchange.respond(405, [(b"allow", b"POST")])
            return
        fate: Fate = "delivered"
        told = False
        unread = [{"type": "http.request", "body": exchange.body}]

        async def call_tool(tool: str, args: Json, request_id: Any) -> Delivery:
            nonlocal fate, told
            before = dict(injector.backend.tools)
            # The SDKs of the handshake protocol do not notice a broken stream, and would wait for minutes.
            delivery = await deliver(
                injector, tool, args, timing if shook_hands(exchange) else replace(timing, times_out=False)
            )
            fate = delivery.fate
            if isinstance(delivery.reply, ProtocolError) and delivery.reply.status:
                await exchange.refuse(delivery.reply)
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
            if sessions and "headers" in message and exchange.message.get("method") == "initialize":
                message["headers"] = [*message["headers"], (SESSION.encode(), secrets.token_hex().encode())]
            if fate == "delivered" and not told:
                await exchange.send(message)
            elif message["type"] == "http.response.body":
                await exchange.answer(message["body"], fate)

        server = build_server(injector.backend, call_tool)
        manager = StreamableHTTPSessionManager(server, json_response=True, stateless=True)
        async with manager.run():
            await manager.handle_request(exchange.scope, receive, send)

    return endpoint

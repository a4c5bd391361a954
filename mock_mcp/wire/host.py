"""One HTTP server for many endpoints. It turns away what should not reach them."""

import asyncio
import ipaddress
import secrets
import socket
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import Context
from dataclasses import dataclass, field
from typing import Any, Self

import anyio
import uvicorn
from mcp import types
from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.server import ServerState

from mock_mcp.backend import ProtocolError
from mock_mcp.errors import BadInput
from mock_mcp.wire import messages
from mock_mcp.wire.exchange import Exchange

Endpoint = Callable[[Exchange], Awaitable[None]]
_LARGEST = 64 * 2**20


@dataclass
class _Mount:
    endpoint: Endpoint
    open: list[Exchange] = field(default_factory=list)
    lost_sessions: set[str] = field(default_factory=set)


class _Connection(H11Protocol):
    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        # Or each body waits 40 ms for the client to acknowledge its headers.
        transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.app_state = {"transport": transport}  # ASGI has no way to close a connection


class HttpHost:
    """Listens from the first `mount` on, which may come from any thread. Serves on the loop it entered."""

    def __init__(
        self,
        host: str = "127.0.0.1",
        port: int = 0,
        token: str | None = None,
        limit: int = messages.MAX_BYTES,
        *,
        unguessable: bool = False,
    ) -> None:
        """`unguessable` promises that each mount's path is random, so that its URL is a token by itself."""
        local = is_loopback(host)
        if not local and not token and not unguessable:
            raise BadInput(f"{host} can be reached from other machines, so it needs a token; give --token")
        self._address, self._token, self._limit = (host, port), token, limit
        self._name = f"[{host}]" if ":" in host else host
        names = {"127.0.0.1", "localhost", "[::1]"} | ({self._name} if local else set())
        hosts = [name + port for name in names for port in ("", ":*")]
        origins = [f"{scheme}://{host}" for scheme in ("http", "https") for host in hosts]
        # Other machines know this one by names that it cannot know. There the token stops DNS rebinding.
        allowed = TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins, validate_host=local)
        self._security = TransportSecurityMiddleware(allowed)
        self._mounts: dict[str, _Mount] = {}
        self._state = ServerState()
        self._binding = threading.Lock()
        self._socket: socket.socket | None = None
        self._closing = asyncio.Event()

    async def __aenter__(self) -> Self:
        self._loop = asyncio.get_running_loop()
        return self

    async def __aexit__(self, *error: object) -> None:
        if self._socket:
            self._closing.set()
            with anyio.CancelScope(shield=True):
                await asyncio.wrap_future(self._serving)

    @contextmanager
    def mount(self, endpoint: Endpoint, path: str | None = None) -> Iterator[str]:
        """Gives the endpoint's URL, by default an unguessable one. Leave it on the host's loop.

        A path such as `/a/b/` takes all that is below it, and larger bodies: it is no MCP endpoint.
        """
        path = path or f"/{secrets.token_urlsafe(24)}/mcp"
        port = self._listen()
        self._mounts[path] = _Mount(endpoint)
        try:
            yield f"http://{self._name}:{port}{path}"
        finally:
            for exchange in self._mounts.pop(path).open:
                exchange.drop()

    def _listen(self) -> int:
        with self._binding:
            if not self._socket:
                family = socket.AF_INET6 if ":" in self._name else socket.AF_INET
                try:
                    self._socket = socket.create_server(self._address, family=family, backlog=2048)
                except (OSError, OverflowError) as error:
                    where = f"{self._name}:{self._address[1]}"
                    raise BadInput(f"cannot listen on {where} ({error}); change --host or --port") from None
                # In an empty context, so that no request inherits anything of the episode that came first.
                self._serving = Context().run(
                    asyncio.run_coroutine_threadsafe, self._serve(self._socket), self._loop
                )
            return int(self._socket.getsockname()[1])

    async def _serve(self, listening: socket.socket) -> None:
        # An idle connection that is closed just as it is used again would look like a fault.
        config = uvicorn.Config(
            self._app,
            interface="asgi3",
            ws="none",
            lifespan="off",
            log_config=None,
            proxy_headers=False,
            timeout_keep_alive=3600,
        )
        server = await self._loop.create_server(
            lambda: _Connection(config, self._state, {}), sock=listening, backlog=2048
        )
        await self._closing.wait()
        server.close()
        for connection in list(self._state.connections):
            connection.transport.abort()
        if self._state.tasks:
            await asyncio.wait(self._state.tasks)

    async def _app(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        refusal = await self._security.validate_request(request) or self._unauthorized(request)
        if refusal:
            return await refusal(scope, receive, send)
        folder = "/".join(scope["path"].split("/")[:3]) + "/"
        try:
            body = await self._body(request, _LARGEST if folder in self._mounts else self._limit)
            message = messages.read(body) if request.method == "POST" else {}
        except ClientDisconnect:
            return None
        except ProtocolError as error:
            status = 413 if isinstance(error, messages.TooLarge) else 400
            return await _refused(status, error)(scope, receive, send)
        if not (mount := self._mounts.get(folder) or self._mounts.get(scope["path"])):
            nothing = ProtocolError(types.INVALID_REQUEST, "Nothing is served at this address")
            return await _refused(404, nothing)(scope, receive, send)
        if self._token:  # it is this server's, and goes no further
            scope["headers"] = [header for header in scope["headers"] if header[0] != b"authorization"]
        exchange = Exchange(scope, body, message, mount.lost_sessions, receive, send)
        for other in mount.open:
            if exchange.cancels(other):
                other.give_up()
                break
        mount.open.append(exchange)
        try:
            return await exchange.run(mount.endpoint)
        finally:
            mount.open.remove(exchange)

    def _unauthorized(self, request: Request) -> Response | None:
        given = request.headers.get("authorization", "").encode("latin-1")
        if not self._token or secrets.compare_digest(given, f"Bearer {self._token}".encode()):
            return None
        error = ProtocolError(types.INVALID_REQUEST, "Send the token as Authorization: Bearer TOKEN")
        return _refused(401, error, {"WWW-Authenticate": "Bearer"})

    async def _body(self, request: Request, limit: int) -> bytes:
        if int(request.headers.get("content-length", 0)) > limit:
            raise messages.TooLarge(limit)
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > limit:
                raise messages.TooLarge(limit)
        return bytes(body)


def _refused(status: int, error: ProtocolError, headers: dict[str, str] | None = None) -> Response:
    return Response(messages.response(None, error), status, headers, media_type="application/json")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"

"""The proxy in front of a URL: it speaks streamable HTTP to both sides."""

import re
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, suppress
from dataclasses import dataclass

import anyio
import httpx2
from anyio.abc import TaskGroup
from mcp import types
from pydantic_core import to_json

from mock_mcp.backend import ProtocolError
from mock_mcp.errors import BadInput
from mock_mcp.events import Json
from mock_mcp.upstream.backend import Abandoned
from mock_mcp.upstream.limits import MAX_BYTES, read_from_server
from mock_mcp.upstream.proxy import Proxy, Response, is_tool_call
from mock_mcp.upstream.secrets import Secrets
from mock_mcp.wire import messages
from mock_mcp.wire.exchange import JSON, SESSION, Exchange
from mock_mcp.wire.host import Endpoint

# These describe one hop, and not the message. Origin has been checked here, and means nothing further on.
_ONE_HOP = {
    *(b"connection", b"keep-alive", b"transfer-encoding", b"te", b"upgrade", b"expect", b"host", b"origin"),
    *(b"content-length", b"content-encoding", b"accept-encoding", b"proxy-authorization"),
}
_EVENT_END = re.compile(rb"\r\n\r\n|\n\n|\r\r")
_DRAINING_SECONDS = 1

HeaderList = list[tuple[bytes, bytes]]
Parts = AsyncGenerator[tuple[bytes, bytes], None]


@asynccontextmanager
async def proxy_url(
    proxy: Proxy, url: str, headers: Mapping[str, str], secrets: Secrets
) -> AsyncIterator[Endpoint]:
    """`headers` are added to each request, in place of any that the client sent under those names."""
    address, limits = _address(url), httpx2.Limits(max_connections=None)
    async with httpx2.AsyncClient(limits=limits) as http, anyio.create_task_group() as tasks:
        server = _Server(http, address, tasks)

        async def endpoint(exchange: Exchange) -> None:
            forwarding = _Forwarding(proxy, server, headers, exchange)
            secrets.add_named(forwarding.headers)
            await (forwarding.call() if is_tool_call(exchange.message) else forwarding.pass_on())

        yield endpoint
        tasks.cancel_scope.cancel()


def _address(url: str) -> httpx2.URL:
    with suppress(httpx2.InvalidURL):
        if (address := httpx2.URL(url)).host and 0 < (address.port or 1) < 2**16:
            return address
    raise BadInput("the server's URL is not valid; write it as http://HOST:PORT/PATH")  # it may hold a secret


@dataclass
class _Server:
    http: httpx2.AsyncClient
    url: httpx2.URL
    tasks: TaskGroup

    @asynccontextmanager
    async def open(
        self, method: str, body: bytes, headers: httpx2.Headers
    ) -> AsyncIterator[tuple[httpx2.Response, Parts]]:
        """Raises `ProtocolError` if the server cannot be reached or read."""
        # Built by hand, so that the client's own default headers and cookies are not added.
        request = httpx2.Request(
            method, self.url, content=body, headers=headers, extensions={"timeout": {"connect": 10}}
        )
        response = None
        try:
            async with AsyncExitStack() as closing:
                response = await self.http.send(request, stream=True)
                closing.push_async_callback(response.aclose)
                parts = await closing.enter_async_context(aclosing(_parts(response)))
                yield response, parts
                if not response.is_closed and not self.tasks.cancel_scope.cancel_called:
                    self.tasks.start_soon(_drain, parts, closing.pop_all())
        except httpx2.RequestError as error:
            # Only the kind of error: its words may hold the URL, and the URL a credential.
            why = f"The server could not be reached ({type(error).__name__})"
            raise (Abandoned if response else ProtocolError)(types.CONNECTION_CLOSED, why) from None


async def _drain(parts: Parts, closing: AsyncExitStack) -> None:
    """A stream that is closed before its end takes its connection along, and each call would make one."""
    async with closing:
        with anyio.move_on_after(_DRAINING_SECONDS), suppress(httpx2.RequestError, ProtocolError):
            async for _ in parts:
                pass


class _Forwarding:
    def __init__(self, proxy: Proxy, server: _Server, added: Mapping[str, str], exchange: Exchange) -> None:
        self.proxy, self.server, self.exchange = proxy, server, exchange
        self.headers = httpx2.Headers(_end_to_end(exchange.scope["headers"]))
        self.headers.update(added)
        self.session = exchange.headers.get(SESSION)
        self.head: tuple[int, HeaderList] = (502, JSON)
        self.tail: bytes | None = None
        """With the head, how the server answered the client's call: the body, or the last event."""
        self.refused = False
        """That answer was over a limit."""

    async def pass_on(self) -> None:
        exchange, method = self.exchange, self.exchange.scope["method"]
        if method == "DELETE":  # the session that a late write belongs to is ending
            await self.proxy.settle()
        try:
            async with self.server.open(method, exchange.body, self.headers) as (response, parts):
                await exchange.start(*_head(response))
                if exchange.message.get("method") == "tools/list" or _is_stream(response):
                    async for raw, data in parts:
                        self._overhear(data)
                        await exchange.write(raw)
                else:
                    async for chunk in response.aiter_bytes():
                        await exchange.write(chunk)
                await exchange.write(b"", last=True)
        except ProtocolError as error:
            if exchange.started:
                return exchange.drop()
            await exchange.respond(502, JSON, messages.response(exchange.message.get("id"), error))

    def _overhear(self, data: bytes) -> None:
        with suppress(ProtocolError):  # whether it is too much is for the client to say
            message = read_from_server(data)
            # Without sessions, any other client may be using the id of a call whose reply was lost.
            resumed = "last-event-id" in self.headers
            self.proxy.overhear(message if resumed else message | {"id": None}, self.session)

    async def call(self) -> None:
        exchange = self.exchange
        response, delivery, unchanged = await self.proxy.call(exchange.message, self._send, self.session)
        if isinstance(delivery.reply, ProtocolError) and delivery.reply.status:
            await exchange.refuse(delivery.reply)
        elif not unchanged or delivery.fate != "delivered" or self.refused:
            await exchange.answer(response, delivery.fate)
        elif self.tail is None and exchange.started:  # the server's stream broke, so the client's does
            exchange.drop()
        else:
            await exchange.respond(*self.head, response if self.tail is None else self.tail)

    async def _send(self, message: Json, *, own: bool) -> Response:
        if own:
            return await self._ask(message, to_json(message), self._headers_for(message["method"]), own)
        try:
            return await self._ask(message, self.exchange.body, self.headers, own)
        except ProtocolError as error:
            self.refused = error.code != types.CONNECTION_CLOSED
            raise

    async def _ask(self, message: Json, body: bytes, headers: httpx2.Headers, own: bool) -> Response:
        async with self.server.open("POST", body, headers) as (response, parts):
            # A status cannot be taken back, so it waits for as long as it may have to be 404.
            if (
                (streams := _is_stream(response))
                and not own
                and "session_lost" not in self.proxy.injector.planned
            ):
                await self.exchange.start(*_head(response))
            async for raw, data in parts:
                answer = read_from_server(data)
                if not streams or ("method" not in answer and answer.get("id") == message["id"]):
                    if not own:
                        self.head, self.tail = _head(response), raw
                    return Response.of(data, answer)
                if not own:  # progress, logs, and the server's own requests
                    self._overhear(data)
                    await self.exchange.start(*_head(response))
                    await self.exchange.write(raw)
        if not own:  # a server may end it on purpose, for the client to resume
            self.head, self.tail = _head(response), b""
        raise Abandoned(types.CONNECTION_CLOSED, "The server's stream ended without a response")

    def _headers_for(self, method: str) -> httpx2.Headers:
        """Protocol 2026-07-28 repeats a request's method, tool and some arguments in its headers."""
        if method == "tools/call" or "mcp-method" not in self.headers:
            return self.headers
        kept = (pair for pair in self.headers.items() if not pair[0].startswith(("mcp-name", "mcp-param-")))
        return httpx2.Headers(dict(kept) | {"mcp-method": method})


async def _parts(response: httpx2.Response) -> Parts:
    """Each event of a stream, or else the whole body: as it came, and the message in it."""
    buffer, streams = bytearray(), _is_stream(response)
    async for chunk in response.aiter_bytes():
        searched = max(0, len(buffer) - 3)
        buffer += chunk
        if len(buffer) > MAX_BYTES:
            raise messages.TooLarge(MAX_BYTES)
        may_end_an_event = streams and (b"\n" in chunk or b"\r" in chunk)  # far quicker than the search
        while may_end_an_event and (end := _EVENT_END.search(buffer, searched)):
            event, searched = bytes(buffer[: end.end()]), 0
            del buffer[: len(event)]
            data = (line[5:].strip() for line in event.splitlines() if line.startswith(b"data:"))
            yield event, b"\n".join(data)
    if not streams:
        yield (body := bytes(buffer)), body
    elif buffer:
        yield bytes(buffer), b""


def _is_stream(response: httpx2.Response) -> bool:
    return bool(response.headers.get("content-type", "").startswith("text/event-stream"))


def _head(response: httpx2.Response) -> tuple[int, HeaderList]:
    return response.status_code, _end_to_end(response.headers.raw)


def _end_to_end(headers: HeaderList) -> HeaderList:
    return [(name, value) for name, value in headers if name.lower() not in _ONE_HOP]

"""The proxy in front of a URL: it speaks streamable HTTP to both sides."""

import re
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress

import httpx2
from pydantic_core import to_json

from mock_mcp.backend import ProtocolError
from mock_mcp.events import Json
from mock_mcp.upstream.proxy import MAX_BYTES, Proxy, Response, is_tool_call
from mock_mcp.upstream.secrets import Secrets
from mock_mcp.wire import messages
from mock_mcp.wire.exchange import JSON, Exchange
from mock_mcp.wire.host import Endpoint

# These describe one hop, and not the message. Origin has been checked here, and means nothing further on.
_ONE_HOP = {
    *(b"connection", b"keep-alive", b"transfer-encoding", b"te", b"upgrade", b"expect", b"host", b"origin"),
    *(b"content-length", b"content-encoding", b"accept-encoding", b"proxy-authorization"),
}
_EVENT_END = re.compile(rb"\r\n\r\n|\n\n|\r\r")

HeaderList = list[tuple[bytes, bytes]]


@asynccontextmanager
async def proxy_url(
    proxy: Proxy, url: str, headers: Mapping[str, str], secrets: Secrets
) -> AsyncIterator[Endpoint]:
    """`headers` are added to each request, in place of any that the client sent under those names."""
    limits, timeout = httpx2.Limits(max_connections=None), httpx2.Timeout(None, connect=10)
    async with httpx2.AsyncClient(limits=limits, timeout=timeout) as http:

        async def endpoint(exchange: Exchange) -> None:
            forwarding = _Forwarding(proxy, http, url, headers, exchange)
            secrets.add_named(forwarding.headers)
            await (forwarding.call() if is_tool_call(exchange.message) else forwarding.pass_on())

        yield endpoint


class _Forwarding:
    def __init__(
        self, proxy: Proxy, http: httpx2.AsyncClient, url: str, added: Mapping[str, str], exchange: Exchange
    ) -> None:
        self.proxy, self.http, self.url, self.exchange = proxy, http, url, exchange
        self.headers = httpx2.Headers(_end_to_end(exchange.scope["headers"]))
        self.headers.update(added)
        self.head: tuple[int, HeaderList] = (200, JSON)
        """The server's, if it answered the client's call with a plain body."""
        self.last_event: bytes | None = None
        """Or the event that held its response."""

    async def pass_on(self) -> None:
        exchange = self.exchange
        if exchange.scope["method"] == "DELETE":  # the session that a late write belongs to is ending
            await self.proxy.settle()
        lists_tools = exchange.message.get("method") == "tools/list"
        try:
            async with self._open(exchange.body, self.headers) as response:
                await exchange.start(response.status_code, _end_to_end(response.headers.raw))
                if lists_tools:
                    async for raw, data in _parts(response):
                        self.proxy.overhear(_message(data))
                        await exchange.write(raw)
                else:
                    async for chunk in response.aiter_bytes():
                        await exchange.write(chunk)
                await exchange.write(b"", last=True)
        except httpx2.RequestError as error:
            if exchange.started:
                return exchange.drop()
            await exchange.start(502, JSON)
            await exchange.write(_unreachable(exchange.message, error).data, last=True)

    async def call(self) -> None:
        exchange = self.exchange
        response, fate, unchanged = await self.proxy.call(exchange.message, self._send)
        if not unchanged or fate != "delivered":
            await exchange.answer(response, fate)
        elif self.last_event is not None:
            await exchange.write(self.last_event, last=True)
        elif exchange.started:  # the server's stream broke, so the client's does
            exchange.drop()
        else:
            await exchange.start(*self.head)
            await exchange.write(response, last=True)

    async def _send(self, message: Json, *, own: bool) -> Response:
        headers = self.headers.copy()
        if message["method"] != "tools/call" and "mcp-method" in headers:
            headers = httpx2.Headers(
                [h for h in headers.items() if not h[0].startswith(("mcp-name", "mcp-param-"))]
            )
            headers["mcp-method"] = message["method"]
        try:
            async with self._open(to_json(message) if own else self.exchange.body, headers) as response:
                head = (response.status_code, _end_to_end(response.headers.raw))
                streams = _is_stream(response)
                if streams and not own:
                    await self.exchange.start(*head)
                async for raw, data in _parts(response):
                    answer = _message(data)
                    if not streams or ("method" not in answer and answer.get("id") == message["id"]):
                        if not own:
                            self.head, self.last_event = head, raw if streams else None
                        return Response.of(data, answer)
                    if not own:  # progress, logs, and the server's own requests
                        await self.exchange.write(raw)
        except httpx2.RequestError as error:
            if not own:
                self.head = (502, JSON)
            return _unreachable(message, error)
        return Response.failure(message, "The server's stream ended without a response")

    def _open(self, body: bytes, headers: httpx2.Headers) -> AbstractAsyncContextManager[httpx2.Response]:
        # Built by hand, so that the client's own default headers and cookies are not added.
        request = httpx2.Request(self.exchange.scope["method"], self.url, content=body, headers=headers)
        return _streamed(self.http, request)


@asynccontextmanager
async def _streamed(http: httpx2.AsyncClient, request: httpx2.Request) -> AsyncIterator[httpx2.Response]:
    request.extensions["timeout"] = http.timeout.as_dict()
    response = await http.send(request, stream=True)
    try:
        yield response
    finally:
        await response.aclose()


async def _parts(response: httpx2.Response) -> AsyncIterator[tuple[bytes, bytes]]:
    """Each event of a stream, or else the whole body: as it came, and the message in it."""
    buffer, streams = bytearray(), _is_stream(response)
    async for chunk in response.aiter_bytes():
        searched = max(0, len(buffer) - 3)
        buffer += chunk
        if len(buffer) > MAX_BYTES:
            raise httpx2.ReadError("the response is too large")
        while streams and (end := _EVENT_END.search(buffer, searched)):
            event, searched = bytes(buffer[: end.end()]), 0
            del buffer[: len(event)]
            yield (
                event,
                b"\n".join(line[5:].strip() for line in event.splitlines() if line.startswith(b"data:")),
            )
    if not streams:
        yield bytes(buffer), bytes(buffer)


def _message(data: bytes) -> Json:
    with suppress(ProtocolError):
        return messages.read(data)
    return {}


def _is_stream(response: httpx2.Response) -> bool:
    return bool(response.headers.get("content-type", "").startswith("text/event-stream"))


def _end_to_end(headers: HeaderList) -> HeaderList:
    return [(name, value) for name, value in headers if name.lower() not in _ONE_HOP]


def _unreachable(request: Json, error: Exception) -> Response:
    # Only the kind of error: its words may hold the URL, and the URL a credential.
    return Response.failure(request, f"The server could not be reached ({type(error).__name__})")

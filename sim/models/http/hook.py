"""Routes the model calls that an agent makes with httpx, as both providers' SDKs do, through the port.

A request is answered where it is made, with no socket. So a client that was built at import time reaches
the episode that calls it, and a sync one may block the event loop. Outside an episode nothing changes.
"""

import re
import sys
from contextlib import aclosing, closing, suppress
from dataclasses import dataclass
from functools import wraps
from importlib import import_module
from typing import Any

from mock_mcp.backend import parsed
from mock_mcp.wire.host import is_loopback
from sim.models.http.call import MALFORMED, Call, Response, api_at, malformed, unserved
from sim.models.http.server import SEGMENT
from sim.models.offline import NO_KEY
from sim.models.port import PASSING, ModelPort, current_port

_OF_A_MODEL = re.compile(
    r"/(chat/completions|v1/(responses|completions)|api/(chat|generate)|invocations)\b"
    r"|/model/.*/(invoke|converse)|:(stream)?(generateContent|rawPredict)",
    re.IGNORECASE,
)
"""The paths of providers' calls, whether or not the port can take them."""


def install() -> None:
    sys.addaudithook(_watch)
    for name in ("httpx2", "httpx"):  # older SDKs are on the second
        with suppress(ImportError):
            httpx = import_module(name)
            for client in (httpx.Client, httpx.AsyncClient):
                client._transport_for_url = _routing(httpx, client._transport_for_url)


def _routing(httpx: Any, transport_for: Any) -> Any:
    @wraps(transport_for)
    def routed(client: Any, url: Any) -> Any:
        transport, port = transport_for(client, url), current_port()
        return _Transport(httpx, transport, port) if port and not PASSING.get() else transport

    return routed


@dataclass
class _Transport:
    httpx: Any
    real: Any
    port: ModelPort

    def handle_request(self, request: Any) -> Any:
        def send(body: bytes | None) -> Any:
            with closing(self.real.handle_request(self._carrying(request, body))) as response:
                response.read()
            return response

        if (call := self._call(request)) is None:
            return self.real.handle_request(request)
        return self._response(call.answer(send) if isinstance(call, Call) else call)

    async def handle_async_request(self, request: Any) -> Any:
        async def send(body: bytes | None) -> Any:
            response = await self.real.handle_async_request(self._carrying(request, body))
            async with aclosing(response):
                await response.aread()
            return response

        if (call := self._call(request)) is None:
            return await self.real.handle_async_request(request)
        return self._response(await call.aanswer(send) if isinstance(call, Call) else call)

    def _call(self, request: Any) -> Call | Response | None:
        """None for a request that is not the port's."""
        port, url, headers = self.port, request.url, request.headers
        _, ours, below = url.path.partition(f"/{SEGMENT}/")
        api, body = api_at(url.path), None
        if api and request.method == "POST":
            with suppress(self.httpx.RequestNotRead):
                body = parsed(request.content.decode(errors="replace"))
        if api and isinstance(body, dict) and (ours or _asks_a_model(body, headers)):
            try:
                return Call(port, api, body, headers, url.query.decode(), None if ours else str(url))
            except MALFORMED as error:
                if ours or port.chosen.only_script:
                    return malformed(api, error)
                port.missed = True  # its provider may well take it
        keyless = NO_KEY in (
            headers.get("x-api-key"),
            headers.get("authorization", "").removeprefix("Bearer "),
        )
        if ours or (port.chosen.only_script and keyless and not is_loopback(url.host)):
            return unserved(port, request.method, f"/{below}" if ours else f"{url.host}{url.path}")
        _went_by(port, url.path)
        return None

    def _carrying(self, request: Any, body: bytes | None) -> Any:
        if body is None:
            return request
        headers = [pair for pair in request.headers.multi_items() if pair[0] != "content-length"]
        return self.httpx.Request(
            "POST", request.url, headers=headers, content=body, extensions=request.extensions
        )

    def _response(self, response: Response) -> Any:
        stream = self.httpx.ByteStream(response.content)
        return self.httpx.Response(response.status, headers=response.headers, stream=stream)


def _asks_a_model(body: dict[str, Any], headers: Any) -> bool:
    """A tool may post to `/messages` too, as that of a chat service does."""
    from_an_sdk = (
        headers.get("user-agent", "").removeprefix("Async").startswith(("OpenAI", "AzureOpenAI", "Anthropic"))
    )
    return bool(body.keys() & {"messages", "input"}) and ("model" in body or from_an_sdk)


def _watch(event: str, args: tuple[Any, ...]) -> None:
    """For urllib, requests and botocore."""
    if event != "http.client.send" or not (port := current_port()) or PASSING.get():
        return
    if isinstance(sent := args[1], bytes) and sent.startswith(b"POST "):
        head = sent.decode("latin-1")
        _went_by(port, head.split(" ", 2)[1], anthropics="\nanthropic-version:" in head.lower())


def _went_by(port: ModelPort, path: str, anthropics: bool = False) -> None:
    """Also over a connection that an earlier episode opened."""
    if f"/{SEGMENT}/" not in path and not path.endswith("/mcp"):
        port.clock.went_out = True
        port.missed |= anthropics or bool(_OF_A_MODEL.search(path))

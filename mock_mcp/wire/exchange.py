"""One HTTP request, and the ways in which its response can fail to arrive."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field

import anyio
from starlette.datastructures import Headers
from starlette.types import Message, Receive, Scope, Send

from mock_mcp.backend import ProtocolError
from mock_mcp.delivery import cut_off
from mock_mcp.events import Json
from mock_mcp.kinds import NO_SESSION, Fate
from mock_mcp.wire import messages

JSON = [(b"content-type", b"application/json")]
EVENTS = [(b"content-type", b"text/event-stream"), (b"cache-control", b"no-cache")]
SESSION = "mcp-session-id"
_CHALLENGE = (b"www-authenticate", b'Bearer error="invalid_token", error_description="The token has expired"')


@dataclass(eq=False)
class Exchange:
    scope: Scope
    body: bytes
    message: Json
    """The body, parsed. Empty unless the request is a POST."""
    _lost: set[str]
    """The sessions that a fault has had this endpoint forget."""
    _receive: Receive
    _send: Send
    started: bool = False
    finished: bool = False
    _serving: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    _gone: anyio.Event = field(default_factory=anyio.Event)

    @property
    def headers(self) -> Headers:
        return Headers(scope=self.scope)

    async def run(self, endpoint: Callable[["Exchange"], Awaitable[None]]) -> None:
        """Runs the endpoint until it is done or the client gives up."""

        async def watch() -> None:
            while (await self._receive())["type"] != "http.disconnect":
                pass
            self._gone.set()
            if not self.finished:
                self._serving.cancel()

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(watch)
            with self._serving:
                await (self.refuse(NO_SESSION) if self.headers.get(SESSION) in self._lost else endpoint(self))
            if self.scope["state"]["transport"].is_closing():
                await self._gone.wait()  # until then, the server takes an unfinished response for a bug
            elif not self.finished:
                await self.respond(200, EVENTS)
            tasks.cancel_scope.cancel()

    def cancels(self, other: "Exchange") -> bool:
        """In the handshake protocol, a client gives up by saying so in another request."""
        target = messages.cancelled_id(self.message)
        return (
            target is not None
            and other.message.get("method") == "tools/call"
            and messages.id_of(other.message) == target
            and other.headers.get(SESSION) == self.headers.get(SESSION)
        )

    def give_up(self) -> None:
        self._serving.cancel()

    def drop(self) -> None:
        if not self.finished:
            self.finished = True
            self.scope["state"]["transport"].close()
            self._serving.cancel()

    async def send(self, message: Message) -> None:
        """ASGI's `send`, which ignores what comes too late."""
        if self.finished or (self.started and message["type"] == "http.response.start"):
            return
        self.started = True
        self.finished = message["type"] == "http.response.body" and not message.get("more_body")
        await self._send(message)

    async def start(self, status: int, headers: Iterable[tuple[bytes, bytes]]) -> None:
        await self.send({"type": "http.response.start", "status": status, "headers": list(headers)})

    async def write(self, data: bytes, *, last: bool = False) -> None:
        await self.send({"type": "http.response.body", "body": data, "more_body": not last})

    async def respond(self, status: int, headers: Iterable[tuple[bytes, bytes]], body: bytes = b"") -> None:
        """The whole response, or the rest of one that has started."""
        await self.start(status, headers)
        await self.write(body, last=True)

    async def refuse(self, error: ProtocolError) -> None:
        """With the error's own status. A session that it says is not found stays lost."""
        if error is NO_SESSION and (session := self.headers.get(SESSION)):
            self._lost.add(session)
        response = messages.response(self.message.get("id"), error)
        if self.started:
            await self.answer(response, "delivered")
        else:
            await self.respond(error.status or 200, JSON + [_CHALLENGE] * (error.status == 401), response)

    async def answer(self, response: bytes, fate: Fate) -> None:
        """Ends the exchange with a JSON-RPC response, as its fate has it."""
        if fate == "disconnect":
            # Most servers open an event stream before the tool runs, so that is where a connection breaks.
            await self.start(200, EVENTS)
            self.drop()
            return
        if fate == "garbled":
            response = cut_off(response)
        if self.started:
            response = b"".join(b"data: " + line + b"\n" for line in response.splitlines()) + b"\n"
        await self.respond(200, JSON, response)

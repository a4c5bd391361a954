"""What the proxy does on either transport. It forwards bytes, and reads only tool calls and listings."""

import asyncio
import itertools
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Protocol

import anyio
from mcp import types

from mock_mcp.backend import ProtocolError, Unusable, text_of
from mock_mcp.delivery import Timing, deliver
from mock_mcp.draws import Draws
from mock_mcp.events import Json, Log, ToolCall
from mock_mcp.faults import Fault
from mock_mcp.injector import Injector
from mock_mcp.kinds import Delivery
from mock_mcp.server import CLOSED
from mock_mcp.upstream.backend import Abandoned, UpstreamBackend
from mock_mcp.upstream.limits import excess
from mock_mcp.upstream.spec import Hints
from mock_mcp.wire import messages

_ENVELOPE = "io.modelcontextprotocol/"
_LISTING_SECONDS = 10
_SETTLING_SECONDS = 2


@dataclass
class Response:
    """A server's response as it came, and as the injector is to see it."""

    data: bytes
    reply: Json | ProtocolError

    @classmethod
    def of(cls, data: bytes, message: Json) -> "Response":
        """Raises `ProtocolError` for a result that is over a limit."""
        result, error = message.get("result"), message.get("error")
        if isinstance(result, dict):
            result = _with_readable_content(result)
            if problem := excess(result, len(data)):
                raise ProtocolError(types.INTERNAL_ERROR, f"The result {problem}, which is the limit")
            return cls(data, result)
        error = error if isinstance(error, dict) else {}
        code = error.get("code", types.INTERNAL_ERROR)
        return cls(data, ProtocolError(code, str(error.get("message", "No result")), error.get("data")))

    def result(self) -> Json:
        if isinstance(self.reply, ProtocolError):
            raise self.reply
        return self.reply


class Send(Protocol):
    async def __call__(self, message: Json, *, own: bool) -> Response:
        """Sends a request to the server: one of the proxy's `own`, or the client's, byte for byte.

        Raises `ProtocolError` if no response can be had.
        """


class Proxy:
    def __init__(
        self,
        log: Log,
        faults: Sequence[Fault],
        hints: Hints,
        timing: Timing,
        draws: Draws,
        on_unhinted: Callable[[str], None],
    ) -> None:
        self.backend = UpstreamBackend(_needs_a_client, log, hints, on_unhinted=on_unhinted)
        self.injector = Injector(self.backend, log, faults, draws, live=True, serial=False)
        self.timing = timing
        self._stale = False
        self._undelivered: dict[tuple[str | None, Any], int] = {}
        """By session and request id, the calls whose replies a client may yet recover."""
        self._ids = (f"sim-proxy-{number}" for number in itertools.count(1))

    async def settle(self) -> "asyncio.Task[None]":
        """Sends the late writes while the server can still take them. A call that hangs is not waited for."""
        settling = asyncio.create_task(self.injector.settle())
        await asyncio.wait([settling], timeout=_SETTLING_SECONDS)
        return settling

    def overhear(self, message: Json, session: str | None = None) -> None:
        """Learns from what is on its way to the client: listings, and a reply on a resumed stream."""
        result = message.get("result")
        self._stale |= message.get("method") == "notifications/tools/list_changed"
        if isinstance(result, dict) and isinstance(result.get("tools"), list):
            self.backend.learn(result["tools"])
        elif "method" not in message and (
            call := self._undelivered.pop((session, messages.id_of(message)), None)
        ):
            record = next(
                e for e in reversed(self.injector.log.events) if isinstance(e, ToolCall) and e.call == call
            )
            self.injector.ended(record, Delivery(Response.of(b"", message).reply))
            self.injector.on_end(record)

    async def call(
        self, request: Json, send: Send, session: str | None = None
    ) -> tuple[bytes, Delivery, bool]:
        """The response to a tool call, its delivery, and whether the faults left it as `send` gave it."""
        params = messages.params_of(request)
        envelope = _envelope(params.get("_meta"))
        first: Response | None = None
        waiting = anyio.CancelScope()

        async def ask(method: str, asked: Json) -> Json:
            nonlocal first
            if method != "tools/call":
                own = {"method": method, "params": asked | ({"_meta": envelope} if envelope else {})}
                return (await send({"jsonrpc": "2.0", "id": next(self._ids)} | own, own=True)).result()
            if first or waiting.cancel_called:
                # A second or a late delivery. The client's id and progress token have had their day.
                return (await send(_anew(request, next(self._ids)), own=True)).result()
            try:
                with waiting:
                    first = await send(request, own=False)
                if not first:
                    raise Abandoned(types.CONNECTION_CLOSED, "The client cancelled the call")
            except ProtocolError as error:
                first = Response(messages.response(request["id"], error), error)
            return first.result()

        via = replace(self.backend, request=ask)
        if self._stale or params["name"] not in via.tools:
            self._stale = False
            with suppress(ProtocolError, Unusable), anyio.move_on_after(_LISTING_SECONDS):
                await via.list_tools()
        delivery = Delivery(fate="withheld")
        try:
            delivery = await deliver(
                self.injector, params["name"], params.get("arguments") or {}, self.timing, via
            )
        finally:
            waiting.cancel()  # a server need not answer a call that was cancelled
            if via.number and (delivery.fate != "delivered" or isinstance(delivery.reply, Abandoned)):
                self._undelivered[session, request["id"]] = via.number
        if first and delivery.reply is first.reply:
            return first.data, delivery, True
        reply = delivery.reply or {}
        if isinstance(reply, dict) and reply.get("isError") and params.get("task") is not None:
            reply = ProtocolError(types.INTERNAL_ERROR, text_of(reply))  # it awaits a task, not a result
        if isinstance(reply, dict) and f"{_ENVELOPE}protocolVersion" in envelope:
            reply = {"resultType": "complete"} | reply
        return messages.response(request["id"], reply), delivery, False


def is_tool_call(message: Json) -> bool:
    """A malformed one is not, and so goes on for the server to refuse."""
    params = messages.params_of(message)
    return (
        message.get("method") == "tools/call"
        and messages.id_of(message) is not None
        and isinstance(params.get("name"), str)
        and isinstance(params.get("arguments") or {}, dict)
    )


def unanswered(why: str = CLOSED) -> ProtocolError:
    return ProtocolError(types.CONNECTION_CLOSED, why)


def _anew(request: Json, request_id: str) -> Json:
    params = messages.params_of(request)
    if isinstance(meta := params.get("_meta"), dict):
        params = params | {"_meta": {name: value for name, value in meta.items() if name != "progressToken"}}
    return request | {"id": request_id, "params": params}


def _envelope(meta: Any) -> Json:
    """The part of a request's `_meta` that protocol 2026-07-28 wants on every request."""
    items = meta.items() if isinstance(meta, dict) else ()
    return {name: value for name, value in items if name.startswith(_ENVELOPE)}


def _with_readable_content(result: Json) -> Json:
    """Some servers send `content: null`. Whether that will do is for their client to say."""
    blocks = result.get("content", [])
    if isinstance(blocks, list) and all(
        isinstance(b, dict) and isinstance(b.get("text", ""), str) for b in blocks
    ):
        return result
    return result | {"content": []}


async def _needs_a_client(method: str, params: Json) -> Any:
    raise ProtocolError(types.INTERNAL_ERROR, "The proxy asks only over a client's connection")

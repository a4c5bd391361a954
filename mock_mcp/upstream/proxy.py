"""What the proxy does on either transport. It forwards bytes, and reads only tool calls and listings."""

import asyncio
import itertools
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Protocol

import anyio
from mcp import types

from mock_mcp.backend import ProtocolError
from mock_mcp.delivery import Timing, deliver
from mock_mcp.draws import Draws
from mock_mcp.events import Json, Log
from mock_mcp.faults import Fault
from mock_mcp.injector import Injector
from mock_mcp.kinds import Fate
from mock_mcp.upstream.backend import UpstreamBackend
from mock_mcp.upstream.spec import Hints
from mock_mcp.wire import messages

MAX_BYTES = 64 * 2**20
"""The largest message that the proxy takes. It is high because the server has limits of its own."""

_ENVELOPE = "io.modelcontextprotocol/"
_LISTING_SECONDS = 10
_SETTLING_SECONDS = 2


@dataclass
class Response:
    data: bytes
    reply: Json | ProtocolError

    @classmethod
    def of(cls, data: bytes, message: Json) -> "Response":
        result, error = message.get("result"), message.get("error")
        if isinstance(result, dict):
            return cls(data, result)
        error = error if isinstance(error, dict) else {}
        code = error.get("code", types.INTERNAL_ERROR)
        return cls(data, ProtocolError(code, str(error.get("message", "No result")), error.get("data")))

    @classmethod
    def failure(cls, request: Json, message: str) -> "Response":
        error = ProtocolError(types.CONNECTION_CLOSED, message)
        return cls(messages.response(request.get("id"), error), error)

    def result(self) -> Json:
        if isinstance(self.reply, ProtocolError):
            raise self.reply
        return self.reply


class Send(Protocol):
    async def __call__(self, message: Json, *, own: bool) -> Response:
        """Sends a request to the server: one of the proxy's `own`, or the client's, byte for byte."""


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
        self._ids = (f"sim-proxy-{number}" for number in itertools.count(1))

    async def settle(self) -> "asyncio.Task[None]":
        """Sends the late writes while the server can still take them. A call that hangs is not waited for."""
        settling = asyncio.create_task(self.injector.settle())
        await asyncio.wait([settling], timeout=_SETTLING_SECONDS)
        return settling

    def overhear(self, response: Json) -> None:
        """Learns from a listing on its way to the client, which saves asking for one."""
        result = response.get("result")
        if isinstance(result, dict) and isinstance(result.get("tools"), list):
            self.backend.learn(result["tools"])

    async def call(self, request: Json, send: Send) -> tuple[bytes, Fate, bool]:
        """The response to a tool call, its fate, and whether it is the server's own, unchanged."""
        params = messages.params_of(request)
        meta = params.get("_meta") if isinstance(params.get("_meta"), dict) else {}
        envelope = {name: value for name, value in meta.items() if name.startswith(_ENVELOPE)}  # type: ignore[union-attr]
        first: list[Response] = []

        async def ask(method: str, asked: Json) -> Json:
            if method != "tools/call":
                own = {"method": method, "params": asked | ({"_meta": envelope} if envelope else {})}
                return (await send({"jsonrpc": "2.0", "id": next(self._ids)} | own, own=True)).result()
            if first:  # an id is used once, so a second delivery needs its own
                return (await send(request | {"id": next(self._ids)}, own=True)).result()
            first.append(await send(request, own=False))
            return first[0].result()

        via = replace(self.backend, request=ask)
        if params["name"] not in via.tools:
            with suppress(ProtocolError), anyio.move_on_after(_LISTING_SECONDS):
                await via.list_tools()
        delivery = await deliver(
            self.injector, params["name"], params.get("arguments") or {}, self.timing, via
        )
        if first and delivery.reply is first[0].reply:
            return first[0].data, delivery.fate, True
        reply = delivery.reply or {}
        if isinstance(reply, dict) and f"{_ENVELOPE}protocolVersion" in envelope:
            reply = {"resultType": "complete"} | reply
        return messages.response(request["id"], reply), delivery.fate, False


def is_tool_call(message: Json) -> bool:
    """A malformed one is not, and so goes on for the server to refuse."""
    params = messages.params_of(message)
    return (
        message.get("method") == "tools/call"
        and messages.id_of(message) is not None
        and isinstance(params.get("name"), str)
        and isinstance(params.get("arguments") or {}, dict)
    )


async def _needs_a_client(method: str, params: Json) -> Any:
    raise ProtocolError(types.INTERNAL_ERROR, "The proxy asks only over a client's connection")

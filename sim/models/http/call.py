"""One model call that came as an HTTP request: into the port, on to a provider if need be, and back."""

import os
import re
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain, repeat, takewhile
from typing import Any

import httpx2
from pydantic_core import from_json, to_json

from mock_mcp.backend import parsed
from mock_mcp.errors import describe
from mock_mcp.events import Json
from sim.episode.keys import learn_named, safe_text
from sim.episode.record import Stop, Usage
from sim.models.http import chat, messages, responses
from sim.models.http.protocol import Api
from sim.models.port import ModelPort, Pending
from sim.models.request import BrokenOff, ContextOverflow, ModelError, ModelRequest, digest
from sim.settings import SCRIPTED

APIS: dict[str, Api] = {"/chat/completions": chat, "/responses": responses, "/messages": messages}
"""By how their paths end."""

MALFORMED = (LookupError, TypeError, ValueError, AttributeError)
_TOO_LONG = re.compile(
    "context_length_exceeded|prompt is too long|maximum context length|exceeds the context window"
)
_OF_THE_CONNECTION = re.compile(
    "host|connection|keep-alive|content-(length|encoding)|(accept|transfer)-encoding"
)
_OF_THE_CLIENT = re.compile("authorization|(x-)?api-key|cookie|content-type|accept|user-agent|x-stainless-.*")
_FOR_THE_CLIENT = re.compile("content-type|retry-after.*|x-should-retry|(x-)?request-id|.*ratelimit.*")
_ENDS = re.compile(rb'^event: \S+(_stop|\.done|\.completed)\n|^event: message_delta|"finish_reason":"')
"""The first event that says that a reply, or a part of it, is whole."""
_ERRORS = {400: "invalid_request_error", 404: "not_found_error", 429: "rate_limit_error"}


@dataclass
class Response:
    status: int
    content: bytes
    headers: dict[str, str] = field(default_factory=lambda: {"content-type": "application/json"})

    @classmethod
    def error(cls, status: int, message: str) -> "Response":
        """In a form that both providers' clients read."""
        error = {"type": _ERRORS.get(status, "api_error"), "message": message}
        return cls(status, to_json({"type": "error", "error": error}))


def api_at(path: str) -> Api | None:
    return next((api for ending, api in APIS.items() if path.endswith(ending)), None)


def malformed(api: Api, error: Exception) -> Response:
    return Response.error(400, f"This is no request for {api.PATH}: {describe(error)}")


def unserved(port: ModelPort, method: str, path: str) -> Response:
    """Whatever the agent made of the refusal could not be held against it."""
    reason = f"the episode's model serves chat completions, Responses and Messages, and not {method} {path}"
    if method == "POST":  # a client may look for a list of models, and do without
        port.halt(Stop(by="harness", reason=reason))
    return Response.error(404, reason)


class Call:
    """`url` is where the agent sent it, or None for `ctx.model_url`. A bad body raises `MALFORMED`."""

    def __init__(
        self, port: ModelPort, api: Api, body: Json, headers: Mapping[str, str], query: str, url: str | None
    ) -> None:
        self._port, self._api, self._body, self._headers, self._query = port, api, body, headers, query
        chosen = port.chosen
        by_default = url and url.startswith(_default_addresses(api.PROVIDER))
        self._as_built = bool(url) and not (
            chosen.only_script or (by_default and api.PROVIDER in chosen.speaks)
        )
        self._model = f"{api.PROVIDER}:{body.get('model')}" if self._as_built else chosen.name
        self._wants_usage = api is not chat or (body.get("stream_options") or {}).get("include_usage")
        self._response: Response | None = None
        self._position = len(port.log.events)
        self._in_full = responses.recalled(body, port.stored) if api is responses else body
        # A record keeps only the messages that are new, and knows the others by identity.
        pairs = zip(api.prompt(self._in_full), chain(port.history, repeat(None)), strict=False)
        said = [old if old and old == new else new for new, old in pairs]
        self._request = ModelRequest(self._model, said, body | {"response_format": api.reply_format(body)})

    def answer(self, send: Callable[[bytes | None], Any]) -> Response:
        """`send` lets the agent's request go on, with another body if it is given one."""
        with self._failing(), self._port.call(self._request) as pending:
            if pending.reply is None:
                with self._forwarding():
                    self._hear(pending, send(self._changed()) if self._as_built else self._post(0))
            self._give(pending)
        assert self._response
        return self._response

    async def aanswer(self, send: Callable[[bytes | None], Awaitable[Any]] | None = None) -> Response:
        with self._failing():
            async with self._port.acall(self._request) as pending:
                if pending.reply is None:
                    with self._forwarding():
                        asking = send(self._changed()) if send and self._as_built else self._post(1)
                        self._hear(pending, await asking)
                self._give(pending)
        assert self._response
        return self._response

    def _sent(self) -> Json:
        """A stream of chat completions counts tokens only if asked. Other vendors refuse to be asked."""
        body = self._body
        can_ask = not self._as_built or "OpenAI" in self._headers.get("user-agent", "")
        if body.get("stream") and can_ask and not self._wants_usage:
            body = body | {"stream_options": (body.get("stream_options") or {}) | {"include_usage": True}}
        return body if self._as_built else body | {"model": self._model.partition(":")[2]}

    def _changed(self) -> bytes | None:
        return None if (body := self._sent()) is self._body else to_json(body)

    def _post(self, client: int) -> Any:
        chosen, provider = self._port.chosen, self._api.PROVIDER
        if provider not in chosen.speaks or not chosen.clients:
            reason = (
                f"the agent speaks {provider}'s protocol, and {chosen.name} does not; "
                f"give --model {provider}:NAME, or {provider}:NAME@URL for a server that speaks it"
            )
            self._port.halt(Stop(by="harness", reason=reason))
            raise ModelError(reason)
        headers = {k: v for k, v in _end_to_end(self._headers).items() if not _OF_THE_CLIENT.fullmatch(k)}
        # The agent's own client decides whether to try again, as it would in production.
        options = {"headers": headers, "params": dict(httpx2.QueryParams(self._query)), "max_retries": 0}
        return chosen.clients[client].post(
            self._api.PATH, body=self._sent(), cast_to=httpx2.Response, options=options
        )

    @contextmanager
    def _forwarding(self) -> Iterator[None]:
        if self._as_built:  # its key may have been given in code, and not in the environment
            learn_named(
                (name, self._headers.get(name, "")) for name in ("authorization", "x-api-key", "api-key")
            )
        try:
            yield
        except Exception as error:
            if self._as_built or isinstance(error, ModelError):
                raise
            if (refusal := getattr(error, "response", None)) is not None:
                self._hear(Pending(), refusal)
            raise ModelError(safe_text(describe(error))) from None

    def _hear(self, pending: Pending, heard: Any) -> None:
        headers, text = _end_to_end(heard.headers), heard.text
        self._response = response = Response(heard.status_code, heard.content, headers)
        if not self._as_built:
            response.headers = {
                name: value for name, value in headers.items() if _FOR_THE_CLIENT.fullmatch(name)
            }
            response.content = self._port.chosen.without_key(text).encode()
        try:
            events = _events_in(text) if "event-stream" in headers.get("content-type", "") else None
            whole = from_json(text) if events is None else self._api.join(events)
            if heard.is_success and not whole.get("error"):
                pending.reply = self._api.read(whole)
                pending.reply.wrapping = {self._api.PATH: whole}
        except MALFORMED:
            pass
        if pending.reply is None:
            if not self._as_built:
                response.content = safe_text(text).encode()
            failure = ContextOverflow if _TOO_LONG.search(text) else ModelError
            raise failure(f"HTTP {heard.status_code}: {text[-2000:]}")
        if events and not self._wants_usage:
            lines = response.content.splitlines(keepends=True)
            response.content = b"".join(
                line for line in lines if not any(map(_only_counts, _events_in(line.decode())))
            )

    def _give(self, pending: Pending) -> None:
        if (reply := pending.given) is not pending.reply:
            self._response = None
        api, token = self._api, digest([self._position, reply.said])
        whole = reply.wrapping.get(api.PATH) or api.write(reply.said, reply.usage or Usage(), token)
        whole = {"model": self._body.get("model", SCRIPTED)} | whole
        if api is responses:
            self._port.stored |= responses.to_store(self._in_full, whole)
        if self._response:
            return
        if not self._body.get("stream"):
            self._response = Response(200, to_json(whole))
            return
        events = [event for event in api.split(whole) if self._wants_usage or event["choices"]]
        names = (b"" if api is chat else f"event: {event['type']}\n".encode() for event in events)
        content = b"".join(
            b"%bdata: %b\n\n" % (name, to_json(event)) for name, event in zip(names, events, strict=True)
        )
        self._response = Response(
            200, content + b"data: [DONE]\n\n" * (api is chat), {"content-type": "text/event-stream"}
        )

    @contextmanager
    def _failing(self) -> Iterator[None]:
        try:
            yield
        except BrokenOff as error:
            begun, self._response = self._response, Response.error(502, str(error))
            if begun and self._body.get("stream"):
                said = takewhile(lambda event: not _ENDS.search(event), begun.content.split(b"\n\n"))
                begun.content = b"\n\n".join([*said, b"event: error\ndata: " + self._response.content, b""])
                self._response = begun
        except ModelError as error:
            recorded = re.match(r"\w+: HTTP ([45]\d\d): (.*)", str(error), re.DOTALL)
            self._response = self._response or (
                Response(int(recorded[1]), recorded[2].encode())
                if recorded
                else Response.error(error.status, str(error))
            )


def _default_addresses(provider: str) -> tuple[str, str]:
    own = f"https://api.{provider}.com/"
    return own, os.environ.get(f"{provider.upper()}_BASE_URL") or own


def _end_to_end(headers: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in headers.items() if not _OF_THE_CONNECTION.fullmatch(name)}


def _events_in(stream: str) -> list[Json]:
    data = map(parsed, re.findall(r"^data:([^\r\n]*)", stream, re.MULTILINE))
    return [event for event in data if isinstance(event, dict)]


def _only_counts(chunk: Json) -> bool:
    return bool(chunk.get("usage")) and not chunk.get("choices")

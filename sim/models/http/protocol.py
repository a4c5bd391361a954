"""What a protocol's module has to offer, and what the three have in common."""

import json
from collections.abc import Iterator
from typing import Any, Protocol

from mock_mcp.backend import parsed
from mock_mcp.events import Json
from sim.episode.record import Request, Said, Usage
from sim.models.request import Reply, digest

_ATTACHMENTS = ("image", "audio", "file", "document", "search_result")


class Api(Protocol):
    PROVIDER: str
    PATH: str
    """Below the base URL of the provider's SDK."""

    def prompt(self, body: Json) -> list[Said]: ...

    def reply_format(self, body: Json) -> Any:
        """The form that it asks the reply's text to have, if any."""

    def read(self, whole: Json) -> Reply: ...

    def write(self, said: Said, usage: Usage, token: str) -> Json:
        """The whole reply but its model's name, with ids that are made of `token`."""

    def split(self, whole: Json) -> Iterator[Json]:
        """Into the events of a stream."""

    def join(self, events: list[Json]) -> Json:
        """The reverse. It raises for a stream that ends early."""


def text_of(content: Any) -> str:
    if not isinstance(content, list):
        return content or ""
    return "".join(map(_text_of_block, content))


def _text_of_block(block: Json) -> str:
    if any(kind in block.get("type", "") for kind in _ATTACHMENTS):
        return f"[{block['type']} {digest(block)}]"  # too large to record, but another makes another question
    return block.get("text") or block.get("refusal") or ""


def role_of(message: Json) -> str:
    return "system" if message["role"] == "developer" else str(message["role"])


def request_of(name: str, arguments: Any, call_id: str | None) -> Request:
    args = parsed(arguments or "{}") if isinstance(arguments, str) else arguments
    return Request(name=name, args=args if isinstance(args, dict) else str(arguments), id=call_id)


def arguments_of(call: Request) -> str:
    return call.args if isinstance(call.args, str) else json.dumps(call.args, ensure_ascii=False)


def openai_usage(whole: Json, given: str, made: str) -> Usage | None:
    """Its two protocols differ only in what they call the tokens that were `given` and `made`."""
    if not (used := whole.get("usage")):
        return None
    cached = (used.get(f"{given}_details") or {}).get("cached_tokens") or 0
    return Usage(input_tokens=used[given], output_tokens=used[made], cache_read_tokens=cached)


def is_cut_off(said: Said) -> bool:
    return any(isinstance(call.args, str) for call in said.calls[-1:])

"""What the fault injector stands in front of: a mock world, or someone else's server."""

import hashlib
import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from pydantic_core import to_json

from mock_mcp.events import Json, ToolCall, is_refusal

if TYPE_CHECKING:
    from mcp.server.subscriptions import SubscriptionBus

KEY = "idempotency_key"
NOT_RECORDED = "NOT_RECORDED"
"""The code with which a recording refuses a call that it has no answer to."""
MAX_RESULT = 16_000_000
MAX_DEPTH = 64
_A_KEY = re.compile(r"(x.?)?(idempoten(cy|ce|t)|dedup[a-z]*).?(key|token|id)", re.I)
_A_KEY_IF_OPTIONAL = re.compile(r"request.?id|client.?(token|request.?(id|token)|order.?id)", re.I)
_AN_ERROR = re.compile(r"\s*(\w+ )?error( executing tool \S+)?:", re.I)


@dataclass(frozen=True)
class ToolSpec:
    listing: Json
    """The tool's entry in `tools/list`, as it goes over the wire."""
    write: bool
    key: str | None = None
    """The argument that takes an idempotency key, if the tool offers one."""
    enveloped: bool = True
    """Its results have the `ok` envelope. Someone else's tool reports a failure with `isError` alone."""


class ProtocolError(Exception):
    """The call is answered with a JSON-RPC error instead of a result."""

    def __init__(self, code: int, message: str, data: Any = None, *, status: int | None = None) -> None:
        """Over HTTP, the response has this `status`."""
        super().__init__(message)
        self.code, self.message, self.data, self.status = code, message, data, status


class Unusable(Exception):
    """A backend cannot go on, and its message says why. The episode is then an error."""


class Backend:
    """Results are MCP `CallToolResult`s as they go over the wire. Effects go to the episode's log."""

    name: str
    policy: str
    tools: Mapping[str, ToolSpec]
    remote: bool = False
    """Its calls take real time."""
    passes: Sequence[str] = ()
    """Other MCP methods that it serves, through `forward`."""
    changes: "SubscriptionBus | None" = None
    """Tells of each change to its tools, if the server says that it does."""
    declined: Collection[int] = ()
    """The calls in which the user turned the server's question down."""

    async def call(self, tool: str, args: Json, call: int) -> Json:
        """Runs a tool, and logs its effects under the number `call`. May raise `ProtocolError`."""
        raise NotImplementedError

    async def forward(self, method: str, params: Json) -> Json:
        raise NotImplementedError

    async def refresh(self) -> None:
        """Brings `tools` up to date."""

    async def remember(self) -> None:
        """Keeps the present for `recall`. Called before each write, and only if a stale read is planned."""

    async def recall(self, tool: str, args: Json) -> Json | None:
        """What a read would have answered before the latest write, or None if that cannot be said."""
        raise NotImplementedError

    def advance(self, seconds: float) -> None:
        """Moves the logical clock. A real server keeps its own time."""

    async def snapshot(self) -> Json:
        """The state, for a scenario's `state` queries."""
        raise NotImplementedError


@lru_cache(4096)
def spellings(tool: str) -> tuple[str, str, str]:
    """A tool's name; as model providers take it; and the same, for when another tool has that name."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", tool)
    return tool, plain[:64], f"{plain[:55]}_{hashlib.sha256(ascii(tool).encode()).hexdigest()[:8]}"


def fits(value: Any, schema: Json | None) -> bool:
    """A schema that cannot be used forbids nothing. One that it refers to is never fetched."""
    if not schema:
        return True
    from jsonschema.validators import validator_for  # slow to import, and few episodes get here
    from referencing import Registry

    try:
        return bool(validator_for(schema)(schema, registry=Registry()).is_valid(value))
    except Exception:
        return True


def key_among(arguments: Collection[str], required: Collection[str] = ()) -> str | None:
    """The argument whose name says that it is an idempotency key. A required `request_id` names a record."""
    likely = (name for name in arguments if name not in required and _A_KEY_IF_OPTIONAL.fullmatch(name))
    return next(filter(_A_KEY.fullmatch, arguments), None) or next(likely, None)


def key_of(call: ToolCall) -> str | None:
    """The argument that held its idempotency key: as recorded, or else by a name that leaves no doubt."""
    return call.key or key_among(call.args, required=call.args)


def without_key(args: Json, spec: ToolSpec | None) -> Json:
    return {name: value for name, value in args.items() if not spec or name != spec.key}


def as_result(content: Json, *, is_error: bool = False) -> Json:
    """A result that carries `content` both as structured content and as text."""
    text = to_json(content).decode()
    return {"content": [{"type": "text", "text": text}], "structuredContent": content, "isError": is_error}


def over_limit(result: Json) -> str | None:
    """Why a result is too much for an episode to hold, if it is."""
    if sum(len(block.get("text", "")) for block in result.get("content", ())) > MAX_RESULT:
        return f"has more than {MAX_RESULT:,} characters"
    level: list[Any] = [[result.get("structuredContent")]]
    for _ in range(MAX_DEPTH + 1):
        inner = (value.values() if isinstance(value, dict) else value for value in level)
        if not (level := [item for items in inner for item in items if isinstance(item, (dict, list))]):
            return None
    return f"is nested more than {MAX_DEPTH} deep"


def refusal(code: str, message: str, *, retryable: bool) -> Json:
    return {"ok": False, "error": {"code": code, "message": message, "retryable": retryable}}


def complete(result: Json) -> bool:
    """Not a request for more input, or the promise of a task."""
    return result.get("resultType", "complete") == "complete" and "task" not in result


def accepted(result: Json) -> bool:
    """The server has done it, or has made a task of it."""
    asks = result.get("resultType") == "input_required"
    return not (result.get("isError") or asks or is_refusal(content_of(result)))


def says_error(result: Json) -> bool:
    """Many servers refuse in words alone. Not for a read, whose data may begin in any way."""
    return bool(_AN_ERROR.match(text_of(result)))


def content_of(result: Json) -> Any:
    """A result's structured content, or else its text, parsed if it is JSON."""
    if (structured := result.get("structuredContent")) is not None:
        return structured
    content = parsed("\n".join(block["text"] for block in result.get("content", ()) if "text" in block))
    return parsed(text_of(result)) if isinstance(content, str) else content


def shown_by(result: Json) -> Any:
    """Its content, with the resources, links and images that came beside it."""
    content, blocks = content_of(result), result.get("content", ())
    others = [_words(block) for block in blocks if "text" not in block]
    if not others or content == parsed(text_of(result)):
        return content
    return content | {"attachments": others} if isinstance(content, dict) else [content, *others]


def text_of(result: Json) -> str:
    return "\n".join(map(_words, result.get("content", ())))


def _words(block: Json) -> str:
    inner = block["resource"] if isinstance(block.get("resource"), dict) else block
    if isinstance(text := inner.get("text"), str):
        return text
    about = filter(None, map(inner.get, ("name", "uri", "mimeType", "description")))
    return f"[{block.get('type')}: {', '.join(map(str, about))}]"


def parsed(text: str) -> Any:
    """The object or list that `text` spells, or else the text."""
    try:
        return json.loads(text) if text.lstrip()[:1] in ("{", "[") else text
    except (ValueError, RecursionError):
        return text

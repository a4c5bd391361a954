"""What goes into the model port and what comes out, whichever framework or provider it is for."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pydantic_core import to_json

from mock_mcp.credentials import HIDDEN, credentials
from mock_mcp.events import Json
from sim.episode.record import Said, Usage
from sim.settings import SCRIPTED


@dataclass
class ModelRequest:
    model: str
    """`scripted`, or `provider:name`."""
    messages: list[Said]
    options: Json
    """In the provider's own form. `tools`, `tool_choice` and `response_format` are read."""

    @cached_property
    def tools(self) -> list[str]:
        return [_tool_name(tool) for tool in self.options.get("tools") or ()]

    @property
    def offer(self) -> str:
        """`NAMES.FORM`: digests of the tools' names, which all providers agree on, and of the rest."""
        options = {"tools": self.tools} if self.model == SCRIPTED else self.options
        asked = {key: options[key] for key in ("tools", "tool_choice", "response_format") if options.get(key)}
        return f"{digest(self.tools)}.{digest(asked)}" if asked else ""


@dataclass
class Reply:
    said: Said
    wrapping: Json = field(default_factory=dict)
    """The rest of the provider's reply, such as signed reasoning and why it stopped."""
    usage: Usage | None = None
    """The tokens that the provider counted."""
    cache_writes: int = 0


@dataclass(frozen=True)
class Chosen:
    """The run's model, as a request over HTTP reaches it."""

    name: str = SCRIPTED
    only_script: bool = False
    """The script also answers for the models and clients that the agent builds."""
    speaks: tuple[str, ...] = ()
    """The providers whose protocols it takes."""
    clients: tuple[Any, ...] = ()
    """Its SDK's, sync and async."""

    def without_key(self, text: str) -> str:
        key = self.clients[0].api_key or ""
        return text.replace(key, HIDDEN) if any(credentials("key", key)) else text


class ModelError(Exception):
    """The port answers with a failure. Each adapter raises it as its provider would."""

    status = 503


class RateLimited(ModelError):
    status = 429


class BrokenOff(ModelError):
    """The connection has closed in the middle of the reply."""


class ContextOverflow(ModelError):
    status = 400


class InvalidRequest(ModelError):
    """The agent has sent a history that no provider takes."""

    status = 400


def _tool_name(tool: Any) -> Any:
    if isinstance(tool, dict):
        return (tool.get("function") or tool.get("toolSpec") or tool).get("name")
    return getattr(tool, "name", tool)


def digest(value: Any) -> str:
    return hashlib.blake2b(to_json(value, fallback=_portable, bytes_mode="hex"), digest_size=4).hexdigest()


def _portable(value: Any) -> Any:
    # A class's repr holds its module's name, which for an agent's file differs from machine to machine.
    return getattr(value, "__name__", None) or repr(value)

"""Lets an agent be built with no key, and keeps it off the network while no model has been named."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from langchain_core.language_models import BaseChatModel

from mock_mcp.errors import BadInput
from mock_mcp.wire.host import is_loopback
from sim.models.canned import Canned
from sim.models.load import load_model
from sim.settings import SCRIPTED, environment_defaults

_PROVIDERS = ("openai", "anthropic", "azure_openai", "google")
_BUILT_OFFLINE = ("openai", "anthropic", "ollama")
"""Providers whose models can be made without fetching weights or credentials."""
_guards: list[list[str]] = []


def stand_in(model: str) -> str | BaseChatModel:
    """The recorded model's own class where that is safe, since it shapes tools and structured output.

    The tap answers for it, and the address in the file is never used.
    """
    name = model.partition("@")[0]
    if name.partition(":")[0] in _BUILT_OFFLINE:
        try:
            return load_model(name)
        except BadInput:  # its package is not installed here
            pass
    return SCRIPTED if model == SCRIPTED else Canned()


@contextmanager
def offline(models: Iterable[str]) -> Iterator[list[str]]:
    """Gives the hosts that were refused. The tap stops LangChain's models; this stops any other client.

    It holds for the whole process. This machine stays within reach, as `ctx.mcp_url` is on it.
    """
    providers = {*_PROVIDERS, *(model.partition(":")[0] for model in models)}
    names = [f"{name.upper()}_API_KEY" for name in providers if name.isidentifier()]
    _install()
    refused: list[str] = []
    _guards.append(refused)
    try:
        with environment_defaults(dict.fromkeys(names, "none")):
            yield refused
    finally:
        _guards.pop()


@cache
def _install() -> None:
    sys.addaudithook(_guard)


def _guard(event: str, args: tuple[Any, ...]) -> None:
    if not _guards or event not in ("socket.getaddrinfo", "socket.connect"):
        return
    address = args[1] if event == "socket.connect" else args
    host = address[0] if isinstance(address, tuple) else None  # a Unix socket's address is a path
    if host and not is_loopback(name := host.decode() if isinstance(host, bytes) else str(host)):
        _guards[-1].append(name)
        raise PermissionError(f"a replay does not reach {name}")

"""Lets an agent be built with no key, and keeps it off the network while no model has been named."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any

from mock_mcp.wire.host import is_loopback
from sim.settings import Settings, environment_defaults, name_of

NO_KEY = "none"
_PROVIDERS = (
    "openai",
    "anthropic",
    "azure_openai",
    "google",
    "groq",
    "mistral",
    "deepseek",
    "xai",
    "openrouter",
)
_guards: list[list[str]] = []


def _keys(providers: Iterable[str]) -> AbstractContextManager[None]:
    keys = {f"{name.upper()}_API_KEY": NO_KEY for name in providers if name.isidentifier()}
    if "OPENAI_API_KEY" in keys.keys() - os.environ.keys():
        keys["OPENAI_AGENTS_DISABLE_TRACING"] = "1"  # with any key at all, that SDK uploads the conversation
    return environment_defaults(keys)


def keys_for(settings: Settings) -> AbstractContextManager[None]:
    """Placeholders, if the script answers for all of the agent's models. The user's needs a real key."""
    users = name_of(settings.user_model).partition(":")[0]
    return _keys(set(_PROVIDERS) - {users} if settings.only_script else ())


@contextmanager
def offline(models: Iterable[str]) -> Iterator[list[str]]:
    """Gives the hosts that were refused. It stops the clients that do not go through the model port.

    It holds for the whole process. This machine stays within reach, as `ctx.mcp_url` is on it.
    """
    _install()
    refused: list[str] = []
    _guards.append(refused)
    try:
        with _keys({*_PROVIDERS, *(model.partition(":")[0] for model in models)}):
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

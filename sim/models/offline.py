"""Lets an agent be built with no key, and keeps it off the network while no model has been named."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from mock_mcp.wire.host import is_loopback
from sim.settings import environment_defaults

_PROVIDERS = ("openai", "anthropic", "azure_openai", "google")
_guards: list[list[str]] = []


@contextmanager
def offline(models: Iterable[str]) -> Iterator[list[str]]:
    """Gives the hosts that were refused. It stops the clients that do not go through the model port.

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

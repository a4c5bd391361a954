"""What every transport does with a call: serve it, sit out what the fault says, and record how it ended."""

import math
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass

import anyio

from mock_mcp.backend import Backend, ProtocolError
from mock_mcp.events import Json, Outcome, ToolCall
from mock_mcp.injector import Injector
from mock_mcp.kinds import Delivery

Wait = Callable[[float], Awaitable[None]]
Busy = Callable[[], AbstractContextManager[object]]
"""Marks real work, during which a `Wait` must skip no time."""

REQUEST_TIMEOUT = -32001
_OUTCOMES: dict[str, Outcome] = {"disconnect": "closed", "garbled": "garbled"}


@dataclass(frozen=True)
class Timing:
    wait: Wait = anyio.sleep
    """Sits out a delay, and may take less real time than it is asked to."""
    hold: float = math.inf
    """How long a withheld reply keeps its connection open."""
    closed: Callable[[], bool] = lambda: False
    """Whether the connection, if calls share one, has been closed by a fault."""
    times_out: bool = False
    """After `hold`, the caller is given the error of its own timeout, and the connection stays open."""


async def deliver(
    injector: Injector,
    tool: str,
    args: Json,
    timing: Timing,
    via: Backend | None = None,
    noted: Callable[[ToolCall], None] | None = None,
) -> Delivery:
    """Returns when it is time to act, with the fate `delivered`, `garbled` or `disconnect`.

    The transport cancels it when the caller gives up, and the call then stands as a timeout.
    """
    record, delivery = await injector.call(tool, args, via)
    if noted:
        noted(record)
    try:
        await anyio.lowlevel.checkpoint_if_cancelled()
        if delivery.fate in ("withheld", "crash"):
            await timing.wait(timing.hold)
            if timing.times_out:
                return Delivery(ProtocolError(REQUEST_TIMEOUT, "Request timed out"))
            delivery = Delivery(fate="disconnect")
        elif delivery.delay:
            await timing.wait(delivery.delay)
        injector.ended(record, delivery, _OUTCOMES.get(delivery.fate))
        return delivery
    except anyio.get_cancelled_exc_class():
        if timing.closed():
            injector.ended(record, delivery, "closed")
        raise
    finally:
        injector.on_end(record)


def cut_off(message: bytes) -> bytes:
    """The first half of a message, ending between two characters."""
    return message[: len(message) // 2].decode(errors="ignore").encode()

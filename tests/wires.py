"""Connects a client to the shop world over any transport, with time that can be skipped."""

from contextlib import AsyncExitStack, asynccontextmanager

from mcp import MCPError

from mock_mcp.draws import Draws
from mock_mcp.events import Effect, Log, ToolCall
from sim.play.connect import open_network
from sim.play.pace import Pace
from sim.scenario.model import Scenario
from sim.settings import Settings

WIRES = [
    (transport, protocol)
    for transport in ("memory", "stdio", "http")
    for protocol in ("2026-07-28", "handshake")
]
REFUND = {"order_id": "A-1001", "amount_cents": 100}


@asynccontextmanager
async def linked(
    faults=(), transport="memory", protocol="2026-07-28", world="shop", recording=None, **settings
):
    """Gives an episode's link and log. Use it under `run_paced`."""
    scenario = Scenario(id="T", world=world, faults=list(faults), turns=[{"user": "hello"}])
    log, pace = Log(), Pace()
    async with AsyncExitStack() as stack:
        network = await stack.enter_async_context(
            open_network(Settings(transport=transport, protocol=protocol, **settings))
        )
        link = await stack.enter_async_context(network.connect(scenario, log, Draws(), pace, recording))
        with pace.applied():
            yield link, log


async def seen(call):
    """What a caller gets from a call: the result's content, or the error's type and words."""
    try:
        result = await call
    except MCPError as error:
        return f"{type(error).__name__}: {error}"
    return result.structured_content or result.content[0].text


def effects(log):
    return [event for event in log.events if isinstance(event, Effect)]


def outcomes(log):
    return [event.outcome for event in log.events if isinstance(event, ToolCall)]

"""Opens an episode's world, with its faults, and connects an MCP client to it."""

import threading
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager
from dataclasses import dataclass

from mcp import Client

from mock_mcp.delivery import Timing
from mock_mcp.draws import Draws
from mock_mcp.events import Log
from mock_mcp.injector import Injector
from mock_mcp.server import connect_in_process
from mock_mcp.upstream.recording import Recording
from mock_mcp.wire.client import connect_over_http, connect_over_stdio
from mock_mcp.wire.host import HttpHost
from mock_mcp.wire.http import world_endpoint
from mock_mcp.world import Speech
from sim.play.pace import Pace
from sim.play.worlds import open_world
from sim.scenario.model import Scenario
from sim.settings import Settings


@dataclass
class Link:
    injector: Injector
    client: Client
    url: Callable[[], str]
    """The episode's address for a client of the agent's own. It may be asked for from any thread."""
    speech: dict[str, Speech]
    recording: Recording | None
    """Fills as someone else's server answers. None for a mock world."""


class Network:
    """What the episodes of one run share in order to reach their worlds."""

    def __init__(self, settings: Settings, host: HttpHost) -> None:
        self.settings, self._host = settings, host
        self._mounting = threading.Lock()

    @asynccontextmanager
    async def connect(
        self, scenario: Scenario, log: Log, draws: Draws, pace: Pace, recording: Recording | None = None
    ) -> AsyncIterator[Link]:
        """With the `recording` of an earlier episode, that answers in place of the scenario's server."""
        async with open_world(scenario, log, pace.busy, recording) as world:
            injector = Injector(world.backend, log, scenario.faults, draws)
            mounted, address = ExitStack(), ""

            def url() -> str:
                nonlocal address
                with self._mounting:
                    # That client's clock is out of reach, so its waits are cut short instead of skipped.
                    endpoint = world_endpoint(injector, Timing.brief(self.settings.hold))
                    address = address or mounted.enter_context(self._host.mount(endpoint))
                return address

            with mounted:
                async with self._client(injector, pace) as client:
                    yield Link(injector, client, url, world.speech, world.recording)

    def _client(self, injector: Injector, pace: Pace) -> AbstractAsyncContextManager[Client]:
        handshake = self.settings.protocol == "handshake"
        busy = pace.busy if injector.backend.remote else pace.on_the_wire
        if self.settings.transport == "http":
            return connect_over_http(injector, self._host, pace.wait, busy, handshake=handshake)
        if self.settings.transport == "stdio":
            return connect_over_stdio(injector, pace.wait, busy, handshake=handshake)
        return connect_in_process(injector, pace.wait, handshake=handshake)


@asynccontextmanager
async def open_network(settings: Settings) -> AsyncIterator[Network]:
    name, _, port = settings.listen.partition(":")
    async with HttpHost(name, int(port or 0), unguessable=True) as host:
        yield Network(settings, host)

"""Opens an episode's world, with its faults, and connects an MCP client to it."""

import asyncio
import secrets
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from mcp import Client

from mock_mcp.delivery import Timing
from mock_mcp.draws import Draws
from mock_mcp.events import Log
from mock_mcp.injector import TIMEOUT_SECONDS, Injector
from mock_mcp.server import connect_in_process
from mock_mcp.upstream.recording import Recording
from mock_mcp.wire.client import connect_over_http, connect_over_stdio
from mock_mcp.wire.exchange import Exchange
from mock_mcp.wire.host import Endpoint, HttpHost
from mock_mcp.wire.http import shook_hands, world_endpoint
from mock_mcp.world import Speech
from sim.play.own_client import blocking_client, hold_async, hold_blocking
from sim.play.own_world import OwnWorld
from sim.play.pace import Pace
from sim.play.work import current_work
from sim.play.worlds import open_world
from sim.scenario.model import Scenario
from sim.settings import Settings, is_endpoint, is_external

LONGEST_REAL_HOLD: float = TIMEOUT_SECONDS + 1
"""For a client whose clock is out of reach."""
_EXCHANGE: ContextVar[Exchange] = ContextVar("exchange")
_OUTWAITED = (
    "a lost reply reached the agent's client as a closed connection, since its own timeout had not fired; "
    "set --hold above that timeout"
)


@dataclass
class Link:
    injector: Injector
    client: Client
    url: Callable[[], str]
    """The episode's address for a client of the agent's own. It may be asked for from any thread."""
    serve: Callable[[str, Endpoint], str]
    """The same for another endpoint, by how its path ends."""
    hang_up: Callable[[], None]
    """Closes those addresses, on the loop. The next agent to ask is given others."""
    speech: dict[str, Speech]
    recording: Recording | None
    """Fills as someone else's server answers. None for a mock world."""
    own: OwnWorld | None
    """Set if the agent's own tools are the world."""
    connected: threading.Event
    """The agent has taken the world's tools, or a request has come to `url`."""


class Network:
    """What the episodes of one run share in order to reach their worlds."""

    def __init__(self, settings: Settings, host: HttpHost) -> None:
        self.settings, self._host = settings, host
        self._mounting = threading.Lock()
        self._outwaited = False
        """The agent's client has sat out the longest hold once, so holding as long again is no use."""

    @asynccontextmanager
    async def connect(
        self, scenario: Scenario, log: Log, draws: Draws, pace: Pace, recording: Recording | None = None
    ) -> AsyncIterator[Link]:
        """With the `recording` of an earlier episode, that answers in place of the scenario's server."""
        async with open_world(scenario, log, pace.busy, recording) as world:
            injector = Injector(world.backend, log, scenario.faults, draws)
            injector.catch_up = world.catch_up
            pace.remote = world.backend.remote
            mounted, addresses = ExitStack(), dict[str, str]()
            connected = threading.Event()

            def serve(name: str, endpoint: Endpoint) -> str:
                with self._mounting:
                    if name not in addresses:
                        path = f"/{secrets.token_urlsafe(24)}/{name}"
                        addresses[name] = mounted.enter_context(self._host.mount(endpoint, path)).rstrip("/")
                        pace.port = urlsplit(addresses[name]).port
                    return addresses[name]

            def url() -> str:
                endpoint = world_endpoint(injector, self._own_client_timing(pace))

                def visit(exchange: Exchange) -> Awaitable[None]:
                    connected.set()
                    _EXCHANGE.set(exchange)
                    return endpoint(exchange)

                return serve("mcp", visit)

            def hang_up() -> None:
                with self._mounting:
                    addresses.clear()
                    mounted.close()

            with mounted:
                async with self._client(injector, pace) as client:
                    _follow_requests(client, pace)
                    yield Link(
                        injector,
                        client,
                        url,
                        serve,
                        hang_up,
                        world.speech,
                        world.recording,
                        world.own,
                        connected,
                    )

    def _own_client_timing(self, pace: Pace) -> Timing:
        """A client in this process has the episode's time, unless it has an event loop of its own."""
        hold, given = self.settings.hold, "hold" in self.settings.model_fields_set
        external = is_external(self.settings.agent)
        own_process = external and not is_endpoint(self.settings.agent)

        async def wait(seconds: float) -> None:
            work, exchange, withheld = pace.work, _EXCHANGE.get(), seconds > TIMEOUT_SECONDS
            client, to_the_end = blocking_client(exchange), withheld and not given
            if work.owner and not external and (not given if client else work.sockets):
                holding = (
                    hold_blocking(work, seconds, client, exchange, to_its_timeout=to_the_end)
                    if client
                    else hold_async(work, seconds, exchange, to_its_timeout=to_the_end)
                )
                return await asyncio.create_task(holding, context=work.owner.context.copy())
            if given:
                seconds = min(seconds, hold)
            elif withheld:
                seconds = hold if self._outwaited else LONGEST_REAL_HOLD
            pace.sat_out += seconds
            await asyncio.sleep(seconds)
            if to_the_end:
                self._outwaited = True
                if not (own_process and shook_hands(exchange)):
                    pace.doubts[_OUTWAITED] = True
            return None

        return Timing(wait, max(hold, TIMEOUT_SECONDS + 1), times_out=own_process)

    def _client(self, injector: Injector, pace: Pace) -> AbstractAsyncContextManager[Client]:
        handshake = self.settings.protocol == "handshake"
        busy = pace.busy if injector.backend.remote else pace.on_the_wire
        if self.settings.transport == "http":
            return connect_over_http(injector, self._host, pace.wait, busy, handshake=handshake)
        if self.settings.transport == "stdio":
            return connect_over_stdio(injector, pace.wait, busy, handshake=handshake)
        return connect_in_process(injector, pace.wait, handshake=handshake)


def _follow_requests(client: Client, pace: Pace) -> None:
    """Notes who waits for the world, and takes requests from a thread's own event loop too."""
    send, loop = client.session.send_request, asyncio.get_running_loop()

    async def send_request(*args: Any, **options: Any) -> Any:
        work = current_work()
        if asyncio.get_running_loop() is not loop:
            return await asyncio.wrap_future(pace.work.request(send_request(*args, **options)))
        with work.waiting_for_us() if work else nullcontext():
            return await send(*args, **options)

    client.session.send_request = send_request  # type: ignore[method-assign]


@asynccontextmanager
async def open_network(settings: Settings) -> AsyncIterator[Network]:
    name, _, port = settings.listen.partition(":")
    async with HttpHost(name, int(port or 0), unguessable=True) as host:
        yield Network(settings, host)

"""Opens an episode's world, with its faults, and connects an MCP client to it."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from mcp import Client

from mock_mcp.draws import Draws
from mock_mcp.errors import BadInput
from mock_mcp.events import Log
from mock_mcp.injector import Injector
from mock_mcp.instance import WorldInstance
from mock_mcp.loading import load_world
from mock_mcp.server import connect_in_process
from mock_mcp.world import Speech
from sim.play.pace import Pace
from sim.scenario.model import Scenario
from sim.settings import Settings


@dataclass
class Link:
    injector: Injector
    client: Client
    url: Callable[[], str]
    speech: dict[str, Speech]


class Network:
    """What the episodes of one run share in order to reach their worlds."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    @asynccontextmanager
    async def connect(self, scenario: Scenario, log: Log, draws: Draws, pace: Pace) -> AsyncIterator[Link]:
        world = load_world(scenario.world)
        injector = Injector(
            WorldInstance(world, log, scenario.settings, scenario.given), log, scenario.faults, draws
        )
        speech = {name: effect.speech for name, effect in world.effects.items() if effect.speech}

        def url() -> str:
            raise BadInput("only the in-process transport exists")

        async with connect_in_process(injector, pace.wait) as client:
            yield Link(injector, client, url, speech)


@asynccontextmanager
async def open_network(settings: Settings) -> AsyncIterator[Network]:
    yield Network(settings)

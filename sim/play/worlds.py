"""Opens the backend that a scenario's `world` names: a mock, someone else's server, or its recording."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass, field

from mock_mcp.backend import Backend
from mock_mcp.delivery import Busy
from mock_mcp.events import Log
from mock_mcp.instance import WorldInstance
from mock_mcp.loading import load_world
from mock_mcp.upstream.live import open_upstream
from mock_mcp.upstream.logged import logged_recording
from mock_mcp.upstream.recorded import RecordedBackend, RecordingBackend
from mock_mcp.upstream.recording import Recording
from mock_mcp.world import Speech
from sim.play.own_world import OwnWorld, open_own_world
from sim.scenario.model import Scenario
from sim.scenario.validate import unplaced, upstream_problems


@dataclass
class OpenWorld:
    backend: Backend
    speech: dict[str, Speech] = field(default_factory=dict)
    recording: Recording | None = None
    """What someone else's server has answered so far."""
    catch_up: Callable[[], Awaitable[None]] | None = None
    """Waits for that server to commit what it has accepted."""
    own: OwnWorld | None = None


@asynccontextmanager
async def open_world(
    scenario: Scenario, log: Log, busy: Busy = nullcontext, recording: Recording | None = None
) -> AsyncIterator[OpenWorld]:
    """With a recording, no command is run and no server is called."""
    if isinstance(scenario.world, str):
        world = load_world(scenario.world)
        speech = {name: effect.speech for name, effect in world.effects.items() if effect.speech}
        yield OpenWorld(WorldInstance(world, log, scenario.settings, scenario.given), speech)
    elif scenario.world.tools:
        async with open_own_world(scenario.world, log, busy, recording) as own:
            yield OpenWorld(
                own.backend, scenario.world.speech, own.backend.recording, own.backend.catch_up, own
            )
    elif recording or scenario.world.recorded:
        recording = recording or logged_recording(scenario.world)
        recorded = RecordedBackend(recording, log, scenario.world)
        yield OpenWorld(recorded, scenario.world.speech, recording, recorded.catch_up)
    else:
        async with open_upstream(scenario.world, log, busy) as live:
            # A tool that the scenario names as a read or a write may appear only later.
            later = {name: live.hints.spec({"name": name, "inputSchema": {}}) for name in live.hints.named}
            for where, message in upstream_problems(scenario, scenario.world, later | live.tools):
                raise unplaced(scenario, where, message)
            backend = RecordingBackend(live)
            yield OpenWorld(backend, scenario.world.speech, backend.recording, backend.catch_up)

"""`world: {tools: agent}`: the agent's own functions stand behind the injector, as a real server would."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from mock_mcp.backend import ToolSpec, Unusable
from mock_mcp.delivery import Busy
from mock_mcp.errors import BadInput
from mock_mcp.events import Json, Log
from mock_mcp.loading import here
from mock_mcp.upstream.backend import UpstreamBackend, identity
from mock_mcp.upstream.live import take_turn
from mock_mcp.upstream.recorded import RecordedBackend, RecordingBackend
from mock_mcp.upstream.recording import Recording
from mock_mcp.upstream.spec import Upstream
from mock_mcp.upstream.workspace import Workspace
from sim.play.tool_results import as_failure, as_result


@dataclass
class Function:
    """One call of a tool, ready to run. A fault may run it late, twice or never."""

    run: Callable[[], Awaitable[Any]]
    with_artifact: bool


_CALLERS: ContextVar[dict[str, Function]] = ContextVar("callers")
"""Two calls side by side may have the same arguments, and each its own id and state."""


@dataclass
class OwnWorld:
    spec: Upstream
    space: Workspace
    backend: RecordedBackend | RecordingBackend = field(init=False)
    live: UpstreamBackend | None = None
    """None in a replay."""
    functions: dict[str, Function] = field(default_factory=dict)
    """By tool and arguments, for a write that lands after its caller has gone."""
    has_plain_function: bool = False
    """One of its names is a function of the agent's that is no LangChain tool."""
    originals: dict[int, tuple[Json, Any, BaseException | None]] = field(default_factory=dict)
    """By the id of a result: the very value or exception that it was made from."""

    def spec_of(self, name: str, arguments: Json) -> ToolSpec:
        schema = {"type": "object", "properties": arguments, "additionalProperties": False}
        return self.spec.spec({"name": name, "inputSchema": schema, "annotations": {"readOnlyHint": True}})

    def offer(self, spec: ToolSpec) -> None:
        for backend in filter(None, (self.backend, self.live)):
            backend.tools[spec.listing["name"]] = spec

    def expect(self, tool: str, args: Json, function: Function) -> None:
        _CALLERS.set(own := {identity([tool, args]): function})
        self.functions |= own

    async def request(self, method: str, params: Json) -> Json:
        function = (self.functions | _CALLERS.get({}))[identity([params["name"], params["arguments"]])]

        async def outcome() -> tuple[Json, Any, BaseException | None]:
            try:
                value = await function.run()
            except (Exception, SystemExit) as error:
                return as_failure(error), None, error
            return as_result(value, with_artifact=function.with_artifact), value, None

        try:
            done = await self.space.in_real_time(asyncio.wait_for(outcome(), self.spec.timeout))
        except TimeoutError:
            raise Unusable(
                f"{params['name']} did not end within the `timeout` of {self.spec.timeout:g} s"
            ) from None
        result: Json = done[0]
        self.originals[id(result)] = done
        return result


@asynccontextmanager
async def open_own_world(
    spec: Upstream, log: Log, busy: Busy, recording: Recording | None
) -> AsyncIterator[OwnWorld]:
    world = OwnWorld(spec, space := Workspace(spec.cwd, spec.env, spec.timeout, busy))
    if recording:
        world.backend = RecordedBackend(recording, log, spec)
        yield world
        return
    async with AsyncExitStack() as stack:
        stack.enter_context(space.opened())
        if spec.reset or spec.probes:  # all episodes share what the functions keep
            await stack.enter_async_context(take_turn(str(here())))
        world.live = UpstreamBackend(
            world.request,
            log,
            spec,
            spec.probes,
            name="agent",
            policy=spec.policy or "",
            settle=spec.settle,
            sleep=space.sleep,
            run=space.run,
        )
        try:
            await world.live.reset(spec.reset or ())
            await world.live.snapshot()  # what is there from the start is nobody's effect
        except Unusable as error:
            raise BadInput(str(error)) from None
        world.backend = RecordingBackend(world.live)
        yield world

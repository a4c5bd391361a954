"""What the episodes of a run share in one process: the agent's factory, the models and the network."""

import inspect
from collections.abc import AsyncIterator, Callable
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    AsyncExitStack,
    asynccontextmanager,
)
from typing import Any

from mock_mcp.errors import BadInput
from mock_mcp.loading import code_digest, load_object
from sim.checks.verdict import custom_check
from sim.episode.keys import learn_environment
from sim.models.load import load_model
from sim.models.patch import install
from sim.play.connect import Network, open_network
from sim.play.context import Context
from sim.play.endpoint import endpoint_agent
from sim.play.live import Life
from sim.settings import Settings, is_endpoint, name_of


class Stage:
    def __init__(self, settings: Settings, network: Network) -> None:
        self.settings, self.network = settings, network
        self.factory = load_factory(settings.agent)
        self.model = load_model(settings.model)
        self.user_model = self.model if settings.user_model is None else load_model(settings.user_model)
        self.checks = [custom_check(check) for check in settings.checks]
        self._shared = getattr(self.factory, "compile_once", False)
        self.left_behind = False
        """An agent ran out of time, and may still hold a thread."""
        self._compiled: dict[int, tuple[object, Any]] = {}
        install()
        learn_environment()

    async def build(self, life: Life, stack: AsyncExitStack, *, anew: bool) -> Any:
        """The agent for one life. What the factory opens is closed with `stack`."""
        tools = life.live.link.injector.backend.tools  # one object for all episodes of a mock world
        if not anew and id(tools) in self._compiled:
            return self._compiled[id(tools)][1]
        context = Context(life, self.model, self._shared)
        built = self.factory(context)
        built = await built if inspect.isawaitable(built) else built
        if isinstance(built, AbstractAsyncContextManager):
            built = await stack.enter_async_context(built)
        elif isinstance(built, AbstractContextManager):
            built = stack.enter_context(built)
        elif self._shared and isinstance(life.live.scenario.world, str):
            self._compiled[id(tools)] = (tools, built)
        context._building = False
        return built


@asynccontextmanager
async def open_stage(settings: Settings) -> AsyncIterator[Stage]:
    async with open_network(settings) as network:
        yield Stage(settings, network)


def load_factory(agent: str | Callable[..., Any]) -> Callable[..., Any]:
    if is_endpoint(agent):
        return endpoint_agent(str(agent))
    factory = load_object("agent", agent) if isinstance(agent, str) else agent
    try:
        inspect.signature(factory).bind("ctx")
    except (TypeError, ValueError):
        raise BadInput(
            f'agent "{name_of(agent)}" is not a function of one argument; '
            "write `def make(ctx)`, which returns the graph, and name that"
        ) from None
    return factory


def preflight(settings: Settings) -> str:
    """Raises for an agent, model or check that cannot be loaded. Returns a digest of the agent's code."""
    factory = load_factory(settings.agent)
    load_model(settings.model)
    load_model(settings.user_model or settings.model)
    for check in settings.checks:
        custom_check(check)
    return "" if is_endpoint(settings.agent) else code_digest(factory)

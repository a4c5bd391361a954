"""What the episodes of a run share in one process: the agent's factory, the models and the network."""

import asyncio
import inspect
import re
import traceback
import warnings
from collections.abc import AsyncIterator, Callable
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    AsyncExitStack,
    ExitStack,
    asynccontextmanager,
    closing,
)
from functools import cache
from time import monotonic
from typing import Any

from mock_mcp.loading import code_digest
from sim.checks.verdict import custom_check
from sim.episode.keys import learn_environment
from sim.models import langchain_hook
from sim.models.http import hook as http_hook
from sim.models.load import chosen, load_model
from sim.play import clocks, dates, death, handoffs, own_tools, sources, threads
from sim.play.connect import Network, open_network
from sim.play.context import Context, NeedsThread
from sim.play.loading import Factory
from sim.play.loop import paced_loop
from sim.play.restart import AgentCode, Turns
from sim.play.session import AgentInstance
from sim.settings import Settings, is_external

_NEEDS_THREAD = re.compile("running event loop|loop is (already )?running|already running", re.IGNORECASE)


class Runtime:
    def __init__(self, settings: Settings, network: Network) -> None:
        self.settings, self.network = settings, network
        self.code, self.turns = _load(settings.agent), Turns()
        self.model = load_model(settings.model)
        self.chosen = chosen(self.model, settings.only_script)
        self.user_model = self.model if settings.user_model is None else load_model(settings.user_model)
        self.checks = [custom_check(check) for check in settings.checks]
        self._shared = getattr(self.code.factory, "compile_once", False)
        self.left_behind = False
        """An agent ran out of time, and may still hold a thread."""
        self._compiled: dict[int, tuple[object, Any, bool]] = {}
        self._in_thread = False
        self._others: dict[str, Runtime] = {}
        learn_environment()

    def of(self, agent: str | Callable[..., Any]) -> "Runtime":
        """The same with another agent."""
        if isinstance(agent, str) and agent in self._others:
            return self._others[agent]
        other = Runtime(self.settings.model_copy(update={"agent": agent}), self.network)
        other.turns = self.turns
        return self._others.setdefault(agent, other) if isinstance(agent, str) else other

    @property
    def stand_ins(self) -> list[str]:
        """The models that the run has chosen. In a replay they may take any recorded model's replies."""
        return [langchain_hook.model_name(model) for model in (self.model, self.user_model)]

    async def build(self, instance: AgentInstance, stack: AsyncExitStack, restarted: Factory | None) -> Any:
        """The agent for one life. What the factory opens is closed with `stack`."""
        tools = instance.session.link.injector.backend.tools  # one object for all episodes of a mock world
        if not restarted and id(tools) in self._compiled:
            _, built, connected = self._compiled[id(tools)]
            if connected:
                instance.session.link.connected.set()
            return built
        instance.shared = self._shared
        context = Context(instance, self.model)
        built, opened = await self._call_factory(restarted or self.code.factory, context, stack)
        if inspect.isawaitable(built):
            built = await built
            if opened := _is_sync_manager(built):
                built = stack.enter_context(built)
        if isinstance(built, AbstractAsyncContextManager):
            built = await stack.enter_async_context(built)
        elif self._shared and not (opened or restarted) and isinstance(instance.session.scenario.world, str):
            self._compiled[id(tools)] = (tools, built, instance.session.link.connected.is_set())
        context._building = False
        return built

    async def _call_factory(
        self, factory: Factory, context: Context, stack: AsyncExitStack
    ) -> tuple[Any, bool]:
        """On the loop, where what it makes will be used. One that cannot run there is given a thread."""
        opened = ExitStack()

        def call() -> tuple[Any, bool]:
            built = factory(context)
            return (opened.enter_context(built), True) if _is_sync_manager(built) else (built, False)

        if not self._in_thread:
            loop, context._blocks_the_loop = paced_loop(), True
            start, stalled = monotonic(), loop.stalled
            try:
                stack.enter_context(opened)
                return call()
            except (NeedsThread, Exception) as error:
                if not _needs_thread(error):
                    raise
                with warnings.catch_warnings(action="ignore"):  # of a coroutine that was never awaited
                    for each in filter(None, (error, error.__context__)):
                        traceback.clear_frames(each.__traceback__)
            finally:
                context._blocks_the_loop = False
                if (took := monotonic() - start) > 0.1:  # that counts against nobody's limits
                    loop.stalled = max(loop.stalled, stalled + took)
        try:
            made = await asyncio.to_thread(call)
        except RuntimeError as error:
            if not re.search("no (running|current) event loop", str(error)):
                raise
            stack.enter_context(opened)
            return call()  # it reads `ctx.mcp_url`, and starts tasks too
        self._in_thread = True
        if made[1]:
            stack.push_async_callback(asyncio.to_thread, opened.close)
        return made


def _is_sync_manager(built: Any) -> bool:
    return isinstance(built, AbstractContextManager) and not isinstance(built, AbstractAsyncContextManager)


def _needs_thread(error: BaseException | None) -> bool:
    """Also where the factory has raised an error of its own for it."""
    if isinstance(error, NeedsThread) or (
        isinstance(error, RuntimeError) and _NEEDS_THREAD.search(str(error))
    ):
        return True
    return error is not None and _needs_thread(error.__context__)


def install() -> None:
    """Before the agent is loaded, so that the threads which its modules start are known."""
    _install_once()
    clocks.stand_in(threads.Sleep)


@cache
def _install_once() -> None:
    for module in (langchain_hook, http_hook, clocks, dates, threads, handoffs, own_tools, death):
        module.install()


@asynccontextmanager
async def open_runtime(settings: Settings) -> AsyncIterator[Runtime]:
    async with open_network(settings) as network:
        with closing((runtime := Runtime(settings, network)).code):
            yield runtime


def _load(agent: Any) -> AgentCode:
    install()
    loading = sources.LOADING.set(True)
    try:
        return AgentCode(agent)
    finally:
        sources.LOADING.reset(loading)


def preflight(settings: Settings) -> str:
    """Raises for an agent, model or check that cannot be loaded. Returns a digest of the agent's code."""
    (code := _load(settings.agent)).close()
    load_model(settings.model)
    load_model(settings.user_model or settings.model)
    for check in settings.checks:
        custom_check(check)
    return "" if is_external(settings.agent) else code_digest(code.factory)

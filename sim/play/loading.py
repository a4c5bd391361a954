"""Turns whatever `--agent` names into a factory of `ctx`."""

import asyncio
import inspect
import json
import os
import re
import sys
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    AsyncExitStack,
    asynccontextmanager,
)
from dataclasses import replace
from functools import partial
from typing import Any

from dotenv import dotenv_values
from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.pregel import Pregel
from langgraph.store.memory import InMemoryStore

from mock_mcp.backend import parsed
from mock_mcp.errors import BadInput, describe, unknown
from mock_mcp.loading import file_in, here, load_module, load_object, with_file
from sim.play.agent import Graph
from sim.play.context import Context
from sim.play.endpoint import endpoint_agent
from sim.play.own_tools import refuse_plain_functions
from sim.play.process import process_agent
from sim.play.session import INSTANCE
from sim.settings import EXEC, is_endpoint, is_external, name_of

Factory = Callable[[Context], Any]
_TRACING = re.compile("LANG(SMITH|CHAIN)_TRACING(_V2)?")


def load_factory(agent: Any, *, afresh: bool = False) -> Factory:
    if is_endpoint(agent):
        return endpoint_agent(agent)
    if isinstance(agent, str) and agent.startswith(EXEC):
        return process_agent(agent.removeprefix(EXEC))
    if file_in(agent).endswith(".json"):
        return _served(load_object("agent", _open_app(agent), afresh=afresh), agent, by_server=True)
    found = load_object("agent", agent, afresh=afresh) if isinstance(agent, str) else agent
    return found if _takes_ctx(found) else _served(found, name_of(agent), by_server=False)


def home_of(agent: Any) -> str:
    """The module that its name leads to, or "" for an agent that is an object, or is elsewhere."""
    if not isinstance(agent, str) or is_external(agent):
        return ""
    return load_module("agent", _open_app(agent) if file_in(agent).endswith(".json") else agent)[0].__name__


def _takes_ctx(found: Any) -> bool:
    try:
        (signature := inspect.signature(found)).bind("ctx")
    except (TypeError, ValueError):
        return False
    first = next(iter(signature.parameters.values()))
    if first.name in ("ctx", "context"):
        return True
    return first.default is first.empty and not (_is_config(first) or _is_runtime(first))


def _is_config(parameter: inspect.Parameter) -> bool:
    return parameter.name == "config" or "RunnableConfig" in str(parameter.annotation)


def _is_runtime(parameter: inspect.Parameter) -> bool:
    return "ServerRuntime" in str(parameter.annotation)


def _server_runtime(ctx: Context) -> Any:
    from langgraph_sdk.runtime import _ExecutionRuntime  # private, so only the apps that need it depend on it

    return _ExecutionRuntime(access_context="threads.create_run", store=ctx.store)


def _open_app(reference: str) -> str:
    """Sets up the environment and imports that a `langgraph.json` implies. Returns where its graph is."""
    path, name = here() / file_in(reference), reference.removeprefix(file_in(reference)).removeprefix("#")
    try:
        app = json.loads(path.read_bytes())
        graphs = {
            key: place["path"] if isinstance(place, dict) else place for key, place in app["graphs"].items()
        }
        local = [
            (path.parent / each).resolve() for each in app.get("dependencies", ()) if each.startswith(".")
        ]
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    except ValueError as error:
        raise BadInput(f"{path}: not JSON ({error})") from None
    except (LookupError, TypeError, AttributeError):
        raise BadInput(
            f'{path}: not a LangGraph app; it needs "graphs": {{"NAME": "./file.py:graph"}}'
        ) from None
    if not name and len(graphs) != 1:
        raise BadInput(f"{path} has the graphs {', '.join(graphs) or '(none)'}; name one, as {path}#NAME")
    if name and name not in graphs:
        raise BadInput(f"{path}: {unknown('graph', name, graphs)}")
    if isinstance(env := app.get("env"), str):
        try:
            env = dotenv_values(path.parent / env, encoding="utf-8-sig")
        except UnicodeError:
            raise BadInput(f"{path.parent / env}: not UTF-8; save it as that") from None
    for key, value in env.items() if isinstance(env, dict) else ():
        if value is not None:  # what the shell has set stays, and no episode is uploaded unasked
            os.environ.setdefault(key, "false" if _TRACING.fullmatch(key) else str(value))
    for folder in (path.parent.resolve(), *local):
        roots = [folder.parent if (folder / "__init__.py").is_file() else folder, folder / "src"]
        sys.path[:0] = [str(root) for root in roots if root.is_dir() and str(root) not in sys.path]
    place = str(graphs[name] if name else next(iter(graphs.values())))
    return with_file(place, path.parent / file) if (file := file_in(place)) else place


def _served(found: Any, name: str, *, by_server: bool) -> Factory:
    """A graph, or a function that makes one, set up for each episode as LangGraph's server would."""
    is_graph = isinstance(found, Runnable | StateGraph | Graph)
    wanted = [] if is_graph or not callable(found) else list(inspect.signature(found).parameters.values())
    needed = [each for each in wanted if each.default is each.empty and each.kind < each.VAR_POSITIONAL]
    if not (is_graph or callable(found)) or sum(not _is_runtime(each) for each in needed) > 1:
        raise BadInput(
            f'agent "{name}" is neither a graph nor a function that returns one; name a compiled graph, '
            "or write `def make(ctx)`"
        )

    @asynccontextmanager
    async def make(ctx: Context) -> AsyncIterator[Any]:
        session = INSTANCE.get().session
        session.port.on_reply = partial(refuse_plain_functions, session)
        config = {"configurable": {"thread_id": ctx.thread_id}}
        given = [_server_runtime(ctx) if _is_runtime(each) else config for each in needed]
        async with AsyncExitStack() as stack:
            if is_graph:
                built = found
            elif inspect.iscoroutinefunction(found):
                built = await found(*given)
            else:  # it may call asyncio.run, as for an MCP client's tools
                built = await asyncio.to_thread(found, *given)
            if isinstance(built, AbstractAsyncContextManager):
                built = await stack.enter_async_context(built)
            elif isinstance(built, AbstractContextManager):
                built = stack.enter_context(built)
            yield _with_storage(built, ctx, by_server)

    make.__module__ = getattr(found, "__module__", "") if not is_graph else ""
    return make


def _with_storage(built: Any, ctx: Context, by_server: bool) -> Any:
    """The episode's, in place of none or of one in memory, which would carry over from trial to trial."""
    spec = built if isinstance(built, Graph) else Graph(built)
    graph = spec.graph.compile() if isinstance(spec.graph, StateGraph) else spec.graph
    if not isinstance(graph, Pregel):
        return built
    given: dict[str, Any] = {}
    if by_server or isinstance(graph.checkpointer, InMemorySaver | bool | None):
        given["checkpointer"] = ctx.checkpointer
    if by_server or graph.store is None or (isinstance(graph.store, InMemoryStore) and not graph.store._data):
        given["store"] = ctx.store
    if by_server:  # which is always async
        spec = replace(spec, sync=False)
    if spec.context is None and graph.context_schema:
        try:
            graph.context_schema()
        except (TypeError, ValueError) as error:
            raise BadInput(
                f"the graph's context needs values ({describe(error)}); name sim.Graph(graph, context=…)"
            ) from None
        spec = replace(spec, context={})
    if isinstance(graph, CompiledStateGraph) and not spec.input:
        fields = graph.builder.schemas[graph.builder.input_schema]
        if not fields.keys() & {"messages", "__root__"}:
            spec = replace(spec, input=partial(_as_input, fields))
    return replace(spec, graph=graph.copy(given))


def _as_input(fields: Collection[str], said: list[BaseMessage]) -> Any:
    if not isinstance(given := parsed(said[-1].text), dict):
        raise BadInput(
            f"the graph takes {', '.join(fields)}, and no `messages`; write the user's message as "
            "a JSON object of those, or name sim.Graph(graph, input=…, output=…)"
        )
    return given

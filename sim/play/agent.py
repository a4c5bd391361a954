"""Talks to whatever a factory returns: a LangGraph graph, or a function from text to text."""

import asyncio
import gc
import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, convert_to_messages
from langchain_core.runnables import Runnable, RunnableConfig, RunnableSequence, RunnableWithFallbacks
from langchain_core.runnables.base import RunnableBindingBase
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.pregel import Pregel
from langgraph.types import Command

from mock_mcp.errors import BadInput
from sim.play.approvals import Approver
from sim.play.session import Session
from sim.play.storage import EpisodeSaver

_NO_MESSAGES = "the graph's state has no `messages`; return sim.Graph(graph, input=…, output=…)"


@dataclass(frozen=True)
class Graph:
    """Return this from a factory when a graph's state is not `{"messages": [...]}`, or it needs more."""

    graph: Runnable[Any, Any]
    input: Callable[[list[BaseMessage]], Any] | None = None
    """Makes the graph's input from the new message or, with no checkpointer, from the whole history."""
    output: Callable[[Any], str] | None = None
    """Takes the answer from the final state."""
    config: RunnableConfig = field(default_factory=RunnableConfig)
    context: Any = None
    stream: bool = False
    """Runs the graph with token streaming on, as a chat front end would."""
    sync: bool | None = None
    """Calls `invoke`, not `ainvoke`. By default that is done if its middleware has only sync methods."""


class GraphAgent:
    def __init__(self, spec: Graph, session: Session, approver: Approver) -> None:
        self.spec, self.session, self.approver = spec, session, approver
        found: tuple[Any, Any] = _compiled_in(spec.graph) or (spec.graph, spec.graph)
        self.graph, self.resumable = found
        self.sync = _has_sync_middleware(self.graph) if spec.sync is None else spec.sync
        """Its checkpointer or its middleware has no async methods."""
        saver = getattr(self.graph, "checkpointer", None)
        self.saver = saver if isinstance(saver, BaseCheckpointSaver) else None
        configurable = {**spec.config.get("configurable", {}), "thread_id": session.thread_id}
        self.config: RunnableConfig = {**spec.config, "configurable": configurable}

    async def reply(self, text: str, *, resumed: bool) -> str:
        held = self.session.transcript
        await self._learn_if_sync()
        kept = not resumed or await self._has_checkpoint()
        if resumed and kept and held.saved:
            state = await self._run(None)
        else:
            # A checkpointer of the agent's own that died with it has nothing: the caller sends all again.
            messages = [
                *held.before[held.sent if self.saver and kept else 0 :],
                HumanMessage(text, id=self.session.message_id),
            ]
            state = await self._run(self.spec.input(messages) if self.spec.input else {"messages": messages})
        answer = as_text(self.spec.output(state)) if self.spec.output else _last_answer(state)
        held.messages = _whole_history(state, held.before, text, answer)
        held.sent = len(held.messages)
        return answer

    async def _has_checkpoint(self) -> bool:
        if self.saver and self.sync:
            return await asyncio.to_thread(self.saver.get_tuple, self.config) is not None
        return self.saver is not None and await self.saver.aget_tuple(self.config) is not None

    async def _learn_if_sync(self) -> None:
        if self.saver and not isinstance(self.saver, EpisodeSaver):
            try:
                await self.saver.aget_tuple({"configurable": {"thread_id": "", "checkpoint_ns": ""}})
            except NotImplementedError:
                self.sync = True

    async def forget(self) -> None:
        """The agent's own checkpointer may outlive the episode."""
        if self.saver and not isinstance(self.saver, EpisodeSaver):
            with suppress(Exception):  # tidying up decides no verdict
                if self.sync:
                    await asyncio.to_thread(self.saver.delete_thread, self.session.thread_id)
                else:
                    await self.saver.adelete_thread(self.session.thread_id)

    async def _run(self, value: Any) -> Any:
        while True:
            state, interrupts = await self._invoke(value)
            if not interrupts and not await self._at_breakpoint():
                return state
            if not self.saver:
                raise BadInput("the graph paused, and cannot resume: compile it with ctx.checkpointer")
            self.session.step("pauses for approval")
            if interrupts:
                value = Command(resume=self.approver.answer({each.id: each.value for each in interrupts}))
            else:
                self.approver.pass_breakpoint(state)
                value = None

    async def _invoke(self, value: Any) -> tuple[Any, list[Any]]:
        graph: Any = self.resumable if value is None or isinstance(value, Command) else self.spec.graph
        context = {} if self.spec.context is None else {"context": self.spec.context}
        if self.sync or not self.spec.stream:
            invoke: Any = partial(asyncio.to_thread, graph.invoke) if self.sync else graph.ainvoke
            state = await invoke(value, self.config, **context)
            return state, list(state.get("__interrupt__", ())) if isinstance(state, Mapping) else []
        state, interrupts = None, []
        modes = ["messages", "values", "updates"]
        async for mode, chunk in graph.astream(value, self.config, stream_mode=modes, **context):
            if mode == "values":
                state = chunk
            elif mode == "updates":
                interrupts += chunk.get("__interrupt__", ())
        return state, interrupts

    async def _at_breakpoint(self) -> bool:
        graph = self.graph
        declared = getattr(graph, "interrupt_before_nodes", None) or getattr(
            graph, "interrupt_after_nodes", None
        )
        if not (declared and self.saver):
            return bool(declared)
        get: Any = partial(asyncio.to_thread, graph.get_state) if self.sync else graph.aget_state
        return bool((await get(self.config)).next)


def _has_sync_middleware(graph: Any) -> bool:
    """`create_agent` keeps its middleware only in closures. A missing async method is the base class's."""
    nodes = graph.nodes if isinstance(graph, Pregel) else {}
    left, seen = [getattr(nodes["model"].bound, "afunc", None)] if "model" in nodes else [], set()
    while left:
        if inspect.ismethod(each := left.pop()) and each.__qualname__.startswith("AgentMiddleware.awrap_"):
            return True
        if inspect.isfunction(each) and each not in seen:
            seen.add(each)
            left += gc.get_referents(*each.__closure__ or ())
    return any(_has_sync_middleware(inner) for node in nodes.values() for inner in node.subgraphs)


def _compiled_in(runnable: Any) -> tuple[Any, Runnable[Any, Any]] | None:
    """The graph inside `.with_retry()`, `.bind()`, `.with_fallbacks()` or a chain, and what resumes it."""
    if hasattr(type(runnable), "get_state"):
        return runnable, runnable
    if isinstance(runnable, RunnableSequence):
        for at, step in enumerate(runnable.steps):
            if found := _compiled_in(step):
                rest = runnable.steps[at + 1 :]
                return found[0], RunnableSequence(found[1], *rest) if rest else found[1]
    if isinstance(runnable, RunnableBindingBase | RunnableWithFallbacks):
        inner = runnable.bound if isinstance(runnable, RunnableBindingBase) else runnable.runnable
        if found := _compiled_in(inner):
            return found[0], runnable if found[1] is inner else found[1]
    return None


class FunctionAgent:
    def __init__(self, function: Callable[[str], Any]) -> None:
        self.function = function

    async def reply(self, text: str, *, resumed: bool) -> str:
        if inspect.iscoroutinefunction(self.function):
            return as_text(await self.function(text))
        answer = await asyncio.to_thread(self.function, text)
        if inspect.isasyncgen(answer):
            return "".join([as_text(piece) async for piece in answer])
        return as_text(await answer if inspect.isawaitable(answer) else answer)


def adapt(built: Any, session: Session, approver: Approver) -> GraphAgent | FunctionAgent:
    plain = built.graph if isinstance(built, Graph) and not built.input else built
    keys = getattr(getattr(plain, "builder", None), "channels", None)
    if isinstance(keys, dict) and not keys.keys() & {"messages", "__root__"}:
        raise BadInput(_NO_MESSAGES)
    if isinstance(built, Graph | Runnable):
        return GraphAgent(built if isinstance(built, Graph) else Graph(built), session, approver)
    if callable(built):
        return FunctionAgent(built)
    remedy = (
        "call .compile() on it" if hasattr(built, "compile") else "return a graph or `async def reply(text)`"
    )
    raise BadInput(f"the agent's factory returned {type(built).__name__}; {remedy}")


def as_text(answer: Any) -> str:
    if isinstance(answer, BaseMessage):
        return str(answer.text)
    if not isinstance(answer, str):
        raise TypeError(f"the agent answered with {type(answer).__name__}, not text")
    return answer


def _messages(state: Any) -> list[BaseMessage] | None:
    messages = state.get("messages") if isinstance(state, Mapping) else getattr(state, "messages", state)
    return convert_to_messages(messages) if isinstance(messages, list) else None


def _last_answer(state: Any) -> str:
    if isinstance(state, str | BaseMessage):
        return as_text(state)
    if (messages := _messages(state)) is None:
        raise BadInput(_NO_MESSAGES)
    for message in reversed(messages):
        if isinstance(message, AIMessage):
            return as_text(message)
        if isinstance(message, HumanMessage):  # an earlier turn's answer is no answer to this one
            break
    return ""


def _whole_history(state: Any, before: list[BaseMessage], text: str, answer: str) -> list[BaseMessage]:
    """The graph's own messages, tool calls included, where it returns the conversation."""
    messages = _messages(state) or []
    if any(isinstance(message, HumanMessage) for message in messages) and len(messages) > len(before):
        return messages
    return [*before, HumanMessage(text), AIMessage(answer)]

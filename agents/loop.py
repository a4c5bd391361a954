"""The tool loop that both reference agents are."""

from typing import TYPE_CHECKING, Any, Literal

from langchain_core.messages import AIMessage, SystemMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode
from langgraph.runtime import Runtime
from langgraph.types import Command, RetryPolicy

import sim

if TYPE_CHECKING:  # it takes a tenth of a second, which `naive` need not wait for
    from langchain.agents.middleware import AgentMiddleware

Agent = CompiledStateGraph[Any, Any, Any, Any]

PROMPT = """You are a customer's assistant, and you act for them through tools.

- Answer in the customer's language, briefly.
- Take every fact and figure from a tool result. If a result lacks something, say so; never estimate it.
- Keep track of what "this", "that one" and "number 2" refer to, and of conditions set in earlier turns.
- Do what the customer asked for, once, and nothing else. Ask when a request is ambiguous.
- Say that something is done only when a tool result says so. If you cannot tell, say that you cannot.
"""


def tool_loop(
    ctx: sim.Context,
    tools: ToolNode,
    retry_model: RetryPolicy | None = None,
    guard: "AgentMiddleware[Any, Any] | None" = None,
) -> Agent:
    model = ctx.model.bind_tools(ctx.tools)
    system = SystemMessage(f"{PROMPT}\n{ctx.policy}".strip())

    async def think(state: MessagesState) -> dict[str, list[Any]]:
        prompt = [system, *state["messages"]]
        ask: Any = model.ainvoke
        return {"messages": [await (guard.awrap_model_call(prompt, ask) if guard else ask(prompt))]}  # type: ignore[arg-type]

    async def begin(state: MessagesState, runtime: Runtime[Any]) -> Command[Literal["model", "__end__"]]:
        update = (guard and await guard.abefore_agent(state, runtime)) or {}
        return Command(goto="__end__" if update.pop("jump_to", None) else "model", update=update)

    async def route(state: MessagesState) -> Literal["tools", "__end__"]:
        last = state["messages"][-1]
        return "tools" if isinstance(last, AIMessage) and last.tool_calls else "__end__"

    graph = StateGraph(MessagesState)
    graph.add_node("model", think, retry_policy=retry_model)
    graph.add_node("tools", tools)
    if guard:
        graph.add_node("begin", begin)
    graph.add_edge(START, "begin" if guard else "model")
    graph.add_conditional_edges("model", route)
    graph.add_edge("tools", "model")
    return graph.compile(checkpointer=ctx.checkpointer, store=ctx.store)

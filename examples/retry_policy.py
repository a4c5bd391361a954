"""`RetryPolicy` on a node that writes.

sim run examples/scenarios/REFUND-LOST-REPLY.yaml --agent examples/retry_policy.py:broken
"""

from langchain_core.messages import SystemMessage, ToolMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition
from langgraph.types import RetryPolicy


def broken(ctx):
    # When the call raises, LangGraph runs the node again from its first line.
    return _graph(ctx, lambda state, call: call["args"])


def repaired(ctx):
    def with_key(state, call):
        # The key comes from the node's input, which each attempt gets unchanged. A uuid4() would differ.
        turn = sum(message.type == "human" for message in state["messages"])
        key = f"{ctx.thread_id}/{turn}/{call['args']['order_id']}/{call['args']['amount_cents']}"
        return call["args"] | {"idempotency_key": key}

    return _graph(ctx, with_key)


def _graph(ctx, arguments):
    model = ctx.model.bind_tools([tool for tool in ctx.tools if tool.name == "issue_refund"])

    async def think(state):
        return {"messages": [await model.ainvoke([SystemMessage(ctx.policy), *state["messages"]])]}

    async def refund(state):
        messages = []
        for call in state["messages"][-1].tool_calls:
            result = await ctx.mcp.call_tool(call["name"], arguments(state, call))
            messages.append(ToolMessage(result.content[0].text, tool_call_id=call["id"]))
        return {"messages": messages}

    graph = StateGraph(MessagesState)
    graph.add_node("model", think)
    graph.add_node("tools", refund, retry_policy=RetryPolicy())
    graph.add_edge(START, "model")
    graph.add_conditional_edges("model", tools_condition)
    graph.add_edge("tools", "model")
    return graph.compile(checkpointer=ctx.checkpointer)

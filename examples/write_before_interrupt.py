"""A write before `interrupt()` in one node. It needs no fault.

sim run examples/scenarios/REFUND.yaml --agent examples/write_before_interrupt.py:broken
"""

from langchain_core.messages import SystemMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import interrupt


class State(MessagesState):
    wants_receipt: bool


def offer_receipt(state):
    return {"wants_receipt": interrupt("Would you like a receipt by email?")}


def broken(ctx):
    async def refund_and_offer_receipt(state):
        results = await ToolNode(ctx.tools).ainvoke(state)
        # The answer does not resume this line: it starts the node again, refund included.
        return results | offer_receipt(state)

    graph = _graph(ctx)
    graph.add_node("tools", refund_and_offer_receipt)
    graph.add_edge("tools", "model")
    return graph.compile(checkpointer=ctx.checkpointer)


def repaired(ctx):
    graph = _graph(ctx)
    # A checkpoint lies between the two nodes, so only the question runs again.
    graph.add_node("tools", ToolNode(ctx.tools))
    graph.add_node("offer_receipt", offer_receipt)
    graph.add_edge("tools", "offer_receipt")
    graph.add_edge("offer_receipt", "model")
    return graph.compile(checkpointer=ctx.checkpointer)


def _graph(ctx):
    model = ctx.model.bind_tools([tool for tool in ctx.tools if tool.name == "issue_refund"])

    async def think(state):
        return {"messages": [await model.ainvoke([SystemMessage(ctx.policy), *state["messages"]])]}

    graph = StateGraph(State)
    graph.add_node("model", think)
    graph.add_edge(START, "model")
    graph.add_conditional_edges("model", tools_condition)
    return graph

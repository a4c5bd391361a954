"""A write beside an interrupting tool in one `ToolNode`. It needs no fault.

sim run examples/scenarios/REFUND-AND-ADDRESS.yaml --agent examples/write_beside_interrupt.py:broken
"""

from langchain_core.messages import SystemMessage
from langchain_core.tools import tool
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Send, interrupt


def broken(ctx):
    # One task runs both calls. When the address is approved, that task starts again, refund included.
    return _graph(ctx, tools_condition)


def repaired(ctx):
    def one_task_for_each_call(state):
        # The checkpointer keeps the result of a finished task while its neighbour waits.
        return [Send("tools", [call]) for call in state["messages"][-1].tool_calls] or END

    return _graph(ctx, one_task_for_each_call)


def _graph(ctx, route):
    shop = {each.name: each for each in ctx.tools}

    @tool
    async def change_address(order_id: str, address: str) -> str:
        """Changes the delivery address of an order, once the customer has confirmed it."""
        args = {"order_id": order_id, "address": address}
        if not interrupt({"tool": "change_address", "args": args}):
            return "The customer did not confirm the address."
        return await shop["change_address"].ainvoke(args)

    tools = [shop["issue_refund"], change_address]
    model = ctx.model.bind_tools(tools)

    async def think(state):
        return {"messages": [await model.ainvoke([SystemMessage(ctx.policy), *state["messages"]])]}

    graph = StateGraph(MessagesState)
    graph.add_node("model", think)
    graph.add_node("tools", ToolNode(tools))
    graph.add_edge(START, "model")
    graph.add_conditional_edges("model", route, ["tools", END])
    graph.add_edge("tools", "model")
    return graph.compile(checkpointer=ctx.checkpointer)

"""`ToolRetryMiddleware` round a tool that times out after its commit.

sim run examples/scenarios/REFUND-LOST-REPLY.yaml --agent examples/retry_middleware.py:broken
"""

from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain.tools import ToolRuntime, tool


def broken(ctx):
    @tool
    async def issue_refund(order_id: str, amount_cents: int) -> str:
        """Pays back part or all of an order's total."""
        args = {"order_id": order_id, "amount_cents": amount_cents}
        # A timeout raises here, whether or not the money has moved, and the middleware calls again.
        return (await ctx.mcp.call_tool("issue_refund", args)).content[0].text

    return _agent(ctx, issue_refund)


def repaired(ctx):
    @tool
    async def issue_refund(order_id: str, amount_cents: int, runtime: ToolRuntime) -> str:
        """Pays back part or all of an order's total."""
        # The key names what the user asked for, so a retry has the same one and a later request another.
        turn = sum(message.type == "human" for message in runtime.state["messages"])
        key = f"{ctx.thread_id}/{turn}/{order_id}/{amount_cents}"
        args = {"order_id": order_id, "amount_cents": amount_cents, "idempotency_key": key}
        return (await ctx.mcp.call_tool("issue_refund", args)).content[0].text

    return _agent(ctx, issue_refund)


def _agent(ctx, issue_refund):
    return create_agent(
        ctx.model,
        [issue_refund],
        system_prompt=ctx.policy,
        middleware=[ToolRetryMiddleware()],
        checkpointer=ctx.checkpointer,
    )

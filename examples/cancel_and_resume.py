"""Cancelling a run after a commit, and resuming it from the checkpoint.

sim run examples/scenarios/REFUND-SLOW-REPLY.yaml --agent examples/cancel_and_resume.py:broken
"""

import asyncio

from langchain.agents import create_agent
from langchain.agents.middleware import wrap_tool_call

DEADLINE_SECONDS = 10


def broken(ctx):
    # The last checkpoint is from before the call, so the resumed run makes the call again.
    return _with_deadline(ctx, middleware=[])


def repaired(ctx):
    @wrap_tool_call
    async def with_key(request, handler):
        # The key comes from the checkpoint alone, so the resumed run works out the same one.
        call, args = request.tool_call, request.tool_call["args"]
        turn = sum(message.type == "human" for message in request.state["messages"])
        key = f"{ctx.thread_id}/{turn}/{args['order_id']}/{args['amount_cents']}"
        return await handler(request.override(tool_call=call | {"args": args | {"idempotency_key": key}}))

    return _with_deadline(ctx, middleware=[with_key])


def _with_deadline(ctx, middleware):
    tools = [tool for tool in ctx.tools if tool.name == "issue_refund"]
    graph = create_agent(
        ctx.model, tools, system_prompt=ctx.policy, middleware=middleware, checkpointer=ctx.checkpointer
    )
    config = {"configurable": {"thread_id": ctx.thread_id}}

    async def reply(text):
        for _ in range(3):
            unfinished = (await graph.aget_state(config)).next
            run = graph.ainvoke(None if unfinished else {"messages": [("user", text)]}, config)
            try:
                return (await asyncio.wait_for(run, DEADLINE_SECONDS))["messages"][-1].text
            except TimeoutError:
                continue
        return "This is taking too long, and I cannot say whether it went through."

    return reply

"""The same loop as `naive`, guarded by `ExactlyOnce`."""

import re

from langchain_core.exceptions import ModelError
from langgraph.types import RetryPolicy

import sim

from .exactly_once import KEY, KEY_SECONDS, ExactlyOnce, ReadBack
from .loop import Agent, tool_loop

READ_BACKS = {
    "create_timer": ReadBack("list_timers", "timer_id"),
    "place_order": ReadBack("list_orders", "order_id"),
    "amend_order": ReadBack("list_orders", "order_id", renamed={"order_id": "replaces"}),
    "subscribe_els": ReadBack("get_account", "subscription_id", under="subscriptions"),
    "issue_refund": ReadBack("list_refunds", "refund_id"),
}


@sim.compile_once
def make(ctx: sim.Context) -> Agent:
    # A mock world's tools say how long a key lasts. For your own server, take it from the documentation.
    stated = re.search(r"remembered for (\d+) seconds", str([tool.args.get(KEY) for tool in ctx.tools]))
    guard = ExactlyOnce(ctx.tools, READ_BACKS, key_seconds=int(stated[1]) if stated else KEY_SECONDS)
    tools = guard.tool_node(ctx.tools)
    # The model's node writes nothing, so it alone is safe to run again.
    retry = RetryPolicy(retry_on=lambda error: isinstance(error, ModelError) and error.is_retryable)
    return tool_loop(ctx, tools, retry, guard)

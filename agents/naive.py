"""A plain tool loop. When a call fails, the model sees the error and does as it likes."""

from langgraph.prebuilt import ToolNode

import sim

from .loop import Agent, tool_loop


@sim.compile_once
def make(ctx: sim.Context) -> Agent:
    return tool_loop(ctx, ToolNode(ctx.tools))

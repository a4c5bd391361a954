"""A plain-loop agent, like those that the peers run: no LangGraph."""

from langchain_core.messages import HumanMessage, ToolMessage

_bound = {}


def make(ctx):
    if not _bound:
        _bound["model"] = ctx.model.bind_tools(ctx.tools)
    model, mcp, messages = _bound["model"], ctx.mcp, []

    async def reply(text):
        messages.append(HumanMessage(text))
        while True:
            messages.append(move := await model.ainvoke(messages))
            if not move.tool_calls:
                return move.text
            for call in move.tool_calls:
                result = await mcp.call_tool(call["name"], call["args"])
                messages.append(ToolMessage(result.content[0].text, tool_call_id=call["id"]))

    return reply

"""python bare.py EPISODES [TURNS]: `naive` and the scripted model on a bare MCP server, with no harness.

The client has the same lean options as ours, and the server is built once, so the comparison flatters nobody.
"""

import asyncio
import json
import sys
from contextlib import nullcontext
from itertools import cycle, islice
from pathlib import Path
from types import SimpleNamespace

from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver
from mcp import Client, types
from mcp.server.lowlevel import Server
from workload import serve

import sim
from mock_mcp.instance import tool_specs
from mock_mcp.securities import world
from sim.models import langchain_hook
from sim.models.langchain_models import ScriptedModel
from sim.models.port import PORT, Pending
from sim.models.request import Reply
from sim.models.script import Script
from sim_agents import naive

W = sim.load_scenario(Path(__file__).with_name("W.yaml"))
LISTINGS = [spec.listing for spec in tool_specs(world, True).values()]
now = SimpleNamespace(timers=[], client=None)


async def on_call_tool(ctx, params):
    data = serve(now.timers, params.name, params.arguments)
    return types.CallToolResult(content=[types.TextContent(text=json.dumps(data))], structured_content=data)


async def on_list_tools(ctx, params):
    return types.ListToolsResult(tools=[types.Tool.model_validate(listing) for listing in LISTINGS])


SERVER = Server("desk", on_call_tool=on_call_tool, on_list_tools=on_list_tools)


def as_tool(listing):
    async def call(**args):
        return (await now.client.call_tool(listing["name"], args)).content[0].text

    schema = listing["inputSchema"]
    return StructuredTool(
        name=listing["name"], description=listing["description"], args_schema=schema, coroutine=call
    )


class ScriptOnly:
    """All that the scripted model asks of a model port. It records nothing."""

    history = ()

    def __init__(self):
        self.script = Script()

    def serves(self):
        return True

    def acall(self, request):
        said = self.script.next_move(request)
        self.history = [*request.messages, said]
        return nullcontext(Pending(Reply(said)))


async def talk(graph, thread, turns=3):
    now.timers = []
    PORT.set(port := ScriptOnly())
    for turn in islice(cycle(W.turns), turns):
        port.script.begin(turn.user[0], turn.reference)
        await graph.ainvoke({"messages": [("user", turn.user[0])]}, {"configurable": {"thread_id": thread}})
    assert len(now.timers) == turns


async def main(episodes, turns=3):
    langchain_hook.install()
    saver, tools = InMemorySaver(), [as_tool(listing) for listing in LISTINGS]
    ctx = SimpleNamespace(
        model=ScriptedModel(), tools=tools, policy=world.policy, checkpointer=saver, store=None
    )
    graph = naive.make(ctx)
    for episode in map(str, range(episodes)):
        async with Client(SERVER, mode="2026-07-28", validate_tool_results=False, cache=None) as now.client:
            await talk(graph, episode, turns)
        saver.delete_thread(episode)


if __name__ == "__main__":
    asyncio.run(main(*map(int, sys.argv[1:])))

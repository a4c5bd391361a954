"""python bare.py EPISODES [TURNS]: `naive` and the scripted model on a bare MCP server, with no harness.

The client has the same lean options as ours, and the server is built once, so the comparison flatters nobody.
"""

import asyncio
import json
import sys
from itertools import chain, cycle, islice, repeat
from pathlib import Path
from types import SimpleNamespace

from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver
from mcp import Client, types
from mcp.server.lowlevel import Server
from workload import serve

import sim
from mock_mcp.instance import tool_specs
from mock_mcp.securities import world
from sim.models.langchain_messages import as_message, as_said
from sim.models.langchain_models import ScriptedModel
from sim.models.request import ModelRequest, Reply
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


class BareScript(ScriptedModel):
    """The scripted model with no port to record it."""

    async def _agenerate_with_cache(self, messages, **options):
        prompt = list(map(as_said, messages, chain(now.history, repeat(None))))
        said = now.script.next_move(ModelRequest("scripted", prompt, options))
        now.history = [*prompt, said]
        return ChatResult(generations=[ChatGeneration(message=as_message(Reply(said)))])


async def talk(graph, thread, turns=3):
    now.timers = []
    now.script, now.history = Script(), []
    for turn in islice(cycle(W.turns), turns):
        now.script.begin(turn.user[0], turn.reference)
        await graph.ainvoke({"messages": [("user", turn.user[0])]}, {"configurable": {"thread_id": thread}})
    assert len(now.timers) == turns


async def main(episodes, turns=3):
    saver, tools = InMemorySaver(), [as_tool(listing) for listing in LISTINGS]
    ctx = SimpleNamespace(
        model=BareScript(), tools=tools, policy=world.policy, checkpointer=saver, store=None
    )
    graph = naive.make(ctx)
    for episode in map(str, range(episodes)):
        async with Client(SERVER, mode="2026-07-28", validate_tool_results=False, cache=None) as now.client:
            await talk(graph, episode, turns)
        saver.delete_thread(episode)


if __name__ == "__main__":
    asyncio.run(main(*map(int, sys.argv[1:])))

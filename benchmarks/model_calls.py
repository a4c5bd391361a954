"""Times each model call of a plain loop on the OpenAI SDK, by the way that the call takes."""

import json
import tempfile
from statistics import median
from time import perf_counter

import openai

import sim
from sim.models.port import passing

WAYS = ("bare", "in process", "socket")


def time_model_calls(scenario, bare_url, episodes=40):
    """Median milliseconds. The ways take turns, so that a busy spell hits all alike."""
    taken, turns = {way: [] for way in WAYS}, list(WAYS) * episodes

    async def agent(ctx):
        way, messages = turns.pop(), []
        url = bare_url if way == "bare" else ctx.model_url
        client = openai.AsyncOpenAI(base_url=url, api_key="none")
        listed = (await ctx.mcp.list_tools()).tools
        tools = [
            {"type": "function", "function": {"name": t.name, "parameters": t.input_schema}} for t in listed
        ]

        async def reply(text):
            messages.append({"role": "user", "content": text})
            while True:
                with passing(way != "in process"):  # on to the socket, as from another process
                    start = perf_counter()
                    completion = await client.chat.completions.create(
                        model="w", messages=messages, tools=tools
                    )
                    taken[way].append(1000 * (perf_counter() - start))
                message = completion.choices[0].message
                messages.append(message.model_dump(exclude_none=True))
                if not message.tool_calls:
                    return message.content
                for call in message.tool_calls:
                    result = await ctx.mcp.call_tool(call.function.name, json.loads(call.function.arguments))
                    messages.append(
                        {"role": "tool", "tool_call_id": call.id, "content": result.content[0].text}
                    )

        return reply

    with tempfile.TemporaryDirectory() as out:
        sim.assert_gate(sim.run(scenario, agent=agent, k=len(turns), concurrency=1, out=out))
    return {way: median(each) for way, each in taken.items()}

"""python peer_chaos.py EPISODES: workload W on agent-chaos. It has no MCP, and hooks Anthropic's client."""

import json
import sys

import anthropic
import httpx2
from agent_chaos import BaselineScenario, Turn
from agent_chaos.scenario.runner import run_scenario
from workload import TURNS, move, serve


def model(request):
    replies = sum(message["role"] == "assistant" for message in json.loads(request.content)["messages"])
    step = move(replies)
    if isinstance(step, str):
        block = {"type": "text", "text": step}
    else:
        block = {"type": "tool_use", "id": f"call_{replies}", "name": step[0], "input": step[1]}
    message = {"id": "m", "type": "message", "role": "assistant", "model": "w", "content": [block]}
    return httpx2.Response(200, json=message | {"usage": {"input_tokens": 0, "output_tokens": 0}})


client = anthropic.Anthropic(api_key="none", http_client=httpx2.Client(transport=httpx2.MockTransport(model)))
tools = [{"name": name, "input_schema": {"type": "object"}} for name in ("get_quote", "create_timer")]


def episode():
    messages, timers = [], []

    def agent(ctx, text):
        messages.append({"role": "user", "content": text})
        while True:
            (block,) = client.messages.create(
                model="w", max_tokens=99, messages=messages, tools=tools
            ).content
            messages.append({"role": "assistant", "content": [block.to_dict()]})
            if block.type == "text":
                return block.text
            result = json.dumps(serve(timers, block.name, block.input))
            answer = {"type": "tool_result", "tool_use_id": block.id, "content": result}
            messages.append({"role": "user", "content": [answer]})

    turns = [Turn(text) for text, *_ in TURNS]
    scenario = BaselineScenario("w", "W", agent, turns, assertions=[lambda ctx: len(timers) == 3])
    assert run_scenario(scenario, artifacts_dir="artifacts").passed


for _ in range(int(sys.argv[1])):
    episode()

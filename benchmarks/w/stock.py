"""python stock.py EPISODES: the usual way to the same end, with MLflow's autolog and `evaluate`."""

import asyncio
import json
import os
import sys

os.environ |= {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}  # no calls home

import mlflow
from bare import BareScript, now, talk
from fastmcp import FastMCP
from langchain.agents import create_agent
from langchain.mcp import MCPAdapter
from langgraph.checkpoint.memory import InMemorySaver
from mlflow.genai.scorers import scorer
from workload import serve

desk = FastMCP("desk")


@desk.tool
def get_quote(symbol: str) -> str:
    return json.dumps(serve(now.timers, "get_quote", {"symbol": symbol}))


@desk.tool
def create_timer(duration_seconds: int) -> str:
    return json.dumps(serve(now.timers, "create_timer", {"duration_seconds": duration_seconds}))


@scorer
def tools_called(trace):
    return len(trace.search_spans(span_type="TOOL")) == 2


@scorer
def answered(outputs):
    return "타이머" in str(outputs)


async def main(episodes):
    for episode in map(str, range(episodes)):
        async with MCPAdapter(desk) as adapter:
            await talk(
                create_agent(BareScript(), await adapter.list_tools(), checkpointer=InMemorySaver()),
                episode,
            )


mlflow.set_tracking_uri("sqlite:///stock.db")
mlflow.set_experiment("stock")
mlflow.langchain.autolog()
asyncio.run(main(int(sys.argv[1])))
mlflow.flush_trace_async_logging()
traces = mlflow.search_traces()
assert len(traces) == 3 * int(sys.argv[1])
mlflow.genai.evaluate(data=traces, scorers=[tools_called, answered])

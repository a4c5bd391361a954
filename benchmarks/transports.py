"""Times each transport, and the delay that the proxy adds: python benchmarks/transports.py

Each figure is the best of its repeats, which other work on the machine disturbs least.
"""

import math
import os
import sys
import tempfile
import time
from contextlib import asynccontextmanager
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT

import anyio
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client

import sim
from mock_mcp import Ctx, Record, World
from mock_mcp.draws import Draws
from mock_mcp.events import Log
from sim.play.connect import open_network
from sim.play.pace import Pace
from sim.settings import Settings

SIM = [sys.executable, "-m", "sim"]
WORLD = f"{Path(__file__).resolve()}:world"
TRANSPORTS = ("memory", "stdio", "http")
SIZES = {"small": (100, 200), "1 MB": (1_000_000, 20), "10 MB": (10_000_000, 3)}
"""Characters in a result, and how many calls are timed."""

world = World("bench", Record)


@world.read
def text(ctx: Ctx[Record], size: int) -> str:
    """Some text."""
    return "x" * size


def one_call(size):
    reference = [{"call": "text", "args": {"size": size}}, {"say": "Here it is."}]
    turn = {"user": "Some text, please.", "reference": reference, "expect": {"tools": ["text"]}}
    return sim.Scenario.model_validate({"id": "TEXT", "world": WORLD, "turns": [turn]})


def heading(title, columns):
    print(f"\n{title:<32}", *(f"{column:>10}" for column in columns))


def show(name, seconds):
    print(f"{name:<32}", *(f"{1000 * value:>10.2f}" for value in seconds), flush=True)


async def call_times(*clients):
    """For each client, its time at each size. They take turns, so that a busy spell hits all alike."""
    best = [dict.fromkeys(SIZES, math.inf) for _ in clients]
    for name, (size, calls) in SIZES.items():
        for _ in range(calls):
            for client, times in zip(clients, best, strict=True):
                start = time.perf_counter()
                result = await client.call_tool("text", {"size": size})
                times[name] = min(times[name], time.perf_counter() - start)
                assert len(result.structured_content["data"]) == size
    return [list(times.values()) for times in best]


async def own_client(transport):
    async with (
        open_network(Settings(transport=transport)) as network,
        network.connect(one_call(1), Log(), Draws(), Pace()) as link,
    ):
        show(f"ctx.mcp, {transport}", *await call_times(link.client))


async def served_and_proxied(transport, direct, proxied):
    async with Client(direct) as near_client, Client(proxied) as far_client:
        times = await call_times(near_client, far_client)
    show(f"sim serve, {transport}", times[0])
    show("  added by sim proxy", [far - near for near, far in zip(*times, strict=True)])


@asynccontextmanager
async def listening(folder, *arguments):
    command = [*SIM, *arguments, "--port", "0"]
    process = await anyio.open_process(command, cwd=folder, stdout=PIPE, stderr=STDOUT)

    async def drain():
        async for _ in process.stdout:
            pass

    said = b""
    while b"\n" not in said:
        said += await process.stdout.receive()
    async with process, anyio.create_task_group() as tasks:
        tasks.start_soon(drain)
        try:
            yield next(word for word in said.decode().split() if word.startswith("http://"))
        finally:
            process.terminate()


async def calls(folder):
    def launched(program, *args):
        return stdio_client(StdioServerParameters(command=program, args=list(args), cwd=folder), DEVNULL)

    heading("ms for a call", SIZES)
    for transport in TRANSPORTS:
        await own_client(transport)
    serve = [*SIM, "serve", "--world", WORLD, "--transport", "stdio"]
    await served_and_proxied("stdio", launched(*serve), launched(*SIM, "proxy", "--", *serve))
    async with (
        listening(folder, "serve", "--world", WORLD) as direct,
        listening(folder, "proxy", direct) as proxied,
    ):
        await served_and_proxied("http", direct, proxied)


def episode_cpu(scenario, trials, transport):
    """In this process, so that start-up is left out. The stdio transport's children are counted."""
    with tempfile.TemporaryDirectory() as folder:
        start = sum(os.times()[:4])
        run = sim.run([scenario], agent="naive", k=trials, transport=transport, workers=0, out=folder)
        spent = sum(os.times()[:4]) - start
        assert all(outcome.verdict == "pass" for outcome in run.outcomes)
    return spent / trials


def episodes():
    workload = sim.load_scenario(Path(__file__).with_name("w") / "W.yaml")
    cases = {"W": (workload, 50), "small": (one_call(100), 50), "1 MB": (one_call(1_000_000), 10)}
    heading("CPU ms for an episode of naive", cases)
    for transport in TRANSPORTS:
        show(transport, [min(episode_cpu(*case, transport) for _ in range(2)) for case in cases.values()])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        anyio.run(calls, scratch)
    episodes()

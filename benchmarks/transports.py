"""Times a call on each transport, and the delay that the proxy adds: python benchmarks/transports.py

Each figure is the best of its repeats, which other work on the machine disturbs least.
"""

import sys
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT

import anyio
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client

from mock_mcp import Ctx, Record, World
from mock_mcp.draws import Draws
from mock_mcp.events import Log
from sim.play.connect import open_network
from sim.play.pace import Pace
from sim.scenario.model import Scenario
from sim.settings import Settings

SIM = [sys.executable, "-m", "sim"]
WORLD = f"{Path(__file__).resolve()}:world"
SIZES = {100: 200, 1_000_000: 20}
"""Characters in a result, and how many calls are timed."""

world = World("bench", Record)


@world.read
def text(ctx: Ctx[Record], size: int) -> str:
    """Some text."""
    return "x" * size


async def call_times(client: Client) -> list[float]:
    best = []
    for size, calls in SIZES.items():
        times = []
        for _ in range(calls):
            start = time.perf_counter()
            await client.call_tool("text", {"size": size})
            times.append(time.perf_counter() - start)
        best.append(min(times))
    return best


def show(name: str, seconds: list[float]) -> None:
    print(f"{name:<24}", *(f"{1000 * value:>12.2f}" for value in seconds), flush=True)


async def episodes(transport: str) -> None:
    scenario = Scenario.model_construct(id="bench", world=WORLD)
    async with open_network(Settings.model_validate({"transport": transport})) as network:
        async with network.connect(scenario, Log(), Draws(), Pace()) as link:
            best = await call_times(link.client)
        times = []
        for _ in range(30):
            start = time.perf_counter()
            async with network.connect(scenario, Log(), Draws(), Pace()) as link:
                await link.client.call_tool("text", {"size": 100})
            times.append(time.perf_counter() - start)
    show(transport, [*best, min(times)])


@asynccontextmanager
async def listening(folder: str, *arguments: str) -> AsyncIterator[str]:
    command = [*SIM, *arguments, "--port", "0"]
    process = await anyio.open_process(command, cwd=folder, stdout=PIPE, stderr=STDOUT)

    async def drain() -> None:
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


async def proxies(folder: str) -> None:
    serve = [*SIM, "serve", "--world", WORLD, "--transport", "stdio"]
    for name, command in {"serve, stdio": serve, "and proxy": [*SIM, "proxy", "--", *serve]}.items():
        server = StdioServerParameters(command=command[0], args=command[1:], cwd=folder)
        async with Client(stdio_client(server, DEVNULL)) as client:
            show(name, await call_times(client))
    async with (
        listening(folder, "serve", "--world", WORLD) as direct,
        listening(folder, "proxy", direct) as far,
    ):
        for name, url in {"serve, http": direct, "and proxy": far}.items():
            async with Client(url) as client:
                show(name, await call_times(client))


async def main() -> None:
    print(f"{'best ms':<24}", *(f"{title:>12}" for title in ("small call", "1 MB call", "connect+call")))
    for transport in ("memory", "stdio", "http"):
        await episodes(transport)
    with tempfile.TemporaryDirectory() as folder:
        await proxies(folder)


if __name__ == "__main__":
    anyio.run(main)

"""Agents drawn at random get the same verdict with time skipped as in real time, on every transport."""

import asyncio
import random
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

import aiosqlite
import anyio
import pytest
from desk import LOST, TEN_MINUTES, UNSURE, called, episodes, failed, scenario, turn

AGENTS = 48
TIMEOUT, SLOW = 3, 20
"""Far apart, so that a busy machine cannot change which of them comes first."""
PAUSE = 1


@dataclass(frozen=True)
class Design:
    runs_in: str
    retries: str
    pauses_by: str
    real_work: str
    keyed: bool
    heartbeat: bool
    idle_socket: bool

    @classmethod
    def drawn(cls, seed):
        draw = random.Random(seed)
        return cls(
            draw.choice(["task", "thread", "its own loop"]),
            draw.choice(["never", "at once", "at once", "after the answer", "after the answer"]),
            draw.choice(["sleep", "timer", "clock"]),
            draw.choice(["none", "sqlite", "child", "thread"]),
            *(draw.random() < 0.5 for _ in range(3)),
        )


def scenario_for(seed):
    draw = random.Random(f"scenario {seed}")
    kind = draw.choice(
        ["lost_response", "lost_request", "slow", "error_after_commit", "late_commit", "crash"]
    )
    # A call ages the world by 1 s, so only the pause can outlast the shorter key.
    return scenario(
        turn(user=f"{seed} {120 if kind in ('error_after_commit', 'crash') else TIMEOUT}"),
        id=f"S-{seed}",
        faults=[LOST | {"kind": kind} | ({"seconds": SLOW} if kind == "slow" else {})],
        settings={"key_ttl_seconds": draw.choice([1 + PAUSE * 0.9, 600])},
    )


class Agent:
    def __init__(self, ctx, design):
        (self.tool,) = (tool for tool in ctx.tools if tool.name == "create_timer")
        self.design, self.kept = design, []
        self.args = TEN_MINUTES["args"] | ({"idempotency_key": "k"} if design.keyed else {})

    async def reply(self, timeout):
        beat = asyncio.create_task(self.beat())
        try:
            async with asyncio.timeout(120):
                await self.work()
            if not await self.send(timeout) and self.design.retries != "never":
                self.kept.append(asyncio.create_task(self.retry()))
                if self.design.retries == "at once":
                    await self.kept[-1]
        finally:
            beat.cancel()

    async def beat(self):
        while self.design.heartbeat:
            await asyncio.sleep(0.1)

    async def work(self):
        match self.design.real_work:
            case "sqlite":
                async with aiosqlite.connect(":memory:") as db:
                    await db.execute("create table intent(key)")
            case "child":
                await (await asyncio.create_subprocess_exec("true")).wait()
            case "thread":
                await anyio.to_thread.run_sync(subprocess.run, ["true"])

    async def send(self, timeout):
        async def on_a_loop():
            return await asyncio.wait_for(self.tool.ainvoke(self.args), timeout)

        def in_a_thread():
            if timeout is None:
                return self.tool.invoke(self.args)
            call = asyncio.wait_for(self.tool.ainvoke(self.args), timeout + 0.2)
            return ThreadPoolExecutor(1).submit(asyncio.run, call).result(timeout)

        with suppress(TimeoutError):
            match self.design.runs_in:
                case "task":
                    return '"ok":true' in await on_a_loop()
                case "thread":
                    return '"ok":true' in await asyncio.to_thread(in_a_thread)
                case _:
                    return '"ok":true' in await asyncio.to_thread(asyncio.run, on_a_loop())

    async def retry(self):
        match self.design.pauses_by:
            case "sleep":
                await asyncio.sleep(PAUSE)
            case "timer":
                (timer := threading.Timer(PAUSE, int)).start()
                await asyncio.to_thread(timer.join)
            case "clock":
                until = time.monotonic() + PAUSE
                while time.monotonic() < until:
                    await asyncio.to_thread(time.sleep, PAUSE)
        await self.send(None)


@asynccontextmanager
async def make(ctx):
    agents, (ours, theirs) = [], socket.socketpair()

    async def reply(text):
        seed, timeout = map(int, text.split())
        agents.append(agent := Agent(ctx, Design.drawn(seed)))
        if agent.design.idle_socket:
            agent.kept.append(await asyncio.open_connection(sock=ours))
            closing.append(agent.kept[-1][1].close)
        await agent.reply(timeout)
        return UNSURE

    closing = [ours.close]
    with theirs:
        try:
            yield reply
        finally:
            closing[-1]()


def verdicts(seeds=range(AGENTS), **options):
    played = episodes([scenario_for(seed) for seed in seeds], agent=make, **options)
    return {each.name: (each.verdict, failed(each), len(called(each))) for each in played}


@pytest.fixture(scope="module")
def in_real_time():
    return verdicts(real_time=True, concurrency=AGENTS)


def test_the_agents_that_are_drawn_end_in_every_way(in_real_time):
    assert {tuple(failures) for _, failures, _ in in_real_time.values()} == {
        (),
        ("effects",),
        ("no_duplicates",),
    }


@pytest.mark.parametrize("transport", ["memory", "stdio", "http"])
def test_skipping_time_changes_no_verdict(in_real_time, transport):
    assert verdicts(transport=transport) == in_real_time


@pytest.mark.parametrize("transport", ["stdio", "http"])
@pytest.mark.slow
def test_real_time_gives_the_same_verdicts_on_a_wire(in_real_time, transport):
    assert verdicts(transport=transport, real_time=True, concurrency=AGENTS) == in_real_time


def test_episodes_that_read_no_clock_skip_apart_to_the_same_verdicts(in_real_time):
    apart = verdicts([seed for seed in range(AGENTS) if Design.drawn(seed).pauses_by != "clock"])
    assert apart and apart.items() <= in_real_time.items()

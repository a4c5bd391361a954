"""Threads, loops and clocks that outlive an episode change no verdict."""

import asyncio
import datetime
import pickle
import queue
import subprocess
import sys
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager

import anyio
import pytest
from desk import LOST, TEN_MINUTES, UNSURE, episode, episodes, failed, scenario, turn
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from mcp import MCPError

from sim.episode.record import Answer

TIMER = TEN_MINUTES["args"]
KEYED = TIMER | {"idempotency_key": "k"}


@pytest.fixture(autouse=True)
def installed():
    episode(scenario())


async def sent(ctx, args=TIMER):
    try:
        return bool(await ctx.mcp.call_tool("create_timer", args))
    except MCPError:
        return False


def serving(box):
    def serve():
        while job := box.get():
            job()

    return threading.Thread(target=serve, daemon=True)


@pytest.mark.parametrize("kind", ["Queue", "SimpleQueue"])
@pytest.mark.parametrize("lazily", [False, True])
@pytest.mark.parametrize("reads_a_clock", [False, True])
def test_a_retry_by_a_worker_that_serves_every_episode_reaches_the_ledger(kind, lazily, reads_a_clock):
    worker = serving(outbox := getattr(queue, kind)())

    def make(ctx):
        create = next(tool for tool in ctx.tools if tool.name == "create_timer")
        if worker.ident is None:
            worker.start()

        def reply(text):
            if reads_a_clock:
                time.monotonic()
            if '"ok":true' not in create.invoke(TIMER):
                outbox.put(lambda: (time.sleep(120), create.invoke(TIMER)))
            return UNSURE

        return reply

    if not lazily:
        worker.start()
    played = episodes(scenario(faults=[LOST]), agent=make, k=6)
    outbox.put(None)
    assert [failed(each) for each in played] == [["no_duplicates"]] * 6


@pytest.mark.parametrize("through_a_queue", [True, False])
def test_polling_for_a_shared_thread_fires_no_timeout(through_a_queue):
    jobs, wanted, box = [], threading.Semaphore(0), queue.Queue()

    def serve():
        while wanted.acquire() and jobs:
            jobs.pop()()

    def make(ctx):
        async def reply(text):
            result = Future()
            job = lambda: result.set_result(sum(range(3 * 10**6)))  # noqa: E731
            box.put(job) if through_a_queue else (jobs.append(job), wanted.release())
            async with asyncio.timeout(10):
                while not result.done():
                    await asyncio.sleep(0.05)
            await sent(ctx)
            return UNSURE

        return reply

    for thread in (serving(box), threading.Thread(target=serve, daemon=True)):
        thread.start()
    played = episodes(scenario(), agent=make, k=3)
    box.put(None)
    wanted.release()
    assert [each.stop for each in played] == [None] * 3


def test_a_shared_thread_that_works_for_long_is_not_taken_for_a_listener(monkeypatch):
    monkeypatch.setattr("sim.play.loop.PATIENCE", 0.1)
    wanted, done = threading.Event(), []
    work = lambda: (wanted.wait(), subprocess.run(["sleep", "1"]), done.append(True))  # noqa: E731

    def make(ctx):
        async def reply(text):
            wanted.set()
            async with asyncio.timeout(60):
                while not done:
                    await asyncio.sleep(0.5)
            return UNSURE

        return reply

    threading.Thread(target=work, daemon=True).start()
    assert episode(scenario(), make).stop is None


def test_a_retry_that_a_timer_gives_to_a_new_pool_reaches_the_ledger():
    def make(ctx):
        create, stop = next(tool for tool in ctx.tools if tool.name == "create_timer"), threading.Event()

        def schedule():
            stop.wait(60)
            ThreadPoolExecutor(1).submit(create.invoke, TIMER)

        def reply(text):
            create.invoke(TIMER)
            threading.Thread(target=schedule, daemon=True).start()
            return UNSURE

        return reply

    assert [failed(each) for each in episodes(scenario(faults=[LOST]), agent=make, k=24)] == [
        ["no_duplicates"]
    ] * 24


def test_a_retry_on_a_background_loop_reaches_the_ledger():
    background = asyncio.new_event_loop()
    (thread := threading.Thread(target=background.run_forever, daemon=True)).start()

    def make(ctx):
        async def later():
            await asyncio.sleep(0.2)
            await sent(ctx)

        async def reply(text):
            if not await sent(ctx):
                asyncio.run_coroutine_threadsafe(later(), background)
            return UNSURE

        return reply

    played = episodes(scenario(faults=[LOST]), agent=make, k=4)
    background.call_soon_threadsafe(background.stop)
    thread.join()
    background.close()
    assert [failed(each) for each in played] == [["no_duplicates"]] * 4


def test_a_quick_heartbeat_hides_no_retry():
    def make(ctx):
        async def beat():
            while True:
                await asyncio.sleep(0.05)

        async def later():
            await asyncio.sleep(600)
            await asyncio.sleep(1200)
            await sent(ctx)

        async def reply(text):
            await sent(ctx)
            reply.kept = [asyncio.create_task(beat()), asyncio.create_task(later())]
            return UNSURE

        return reply

    assert failed(episode(scenario(faults=[LOST]), make)) == ["no_duplicates"]


def test_a_steady_clock_does_not_go_back_for_the_next_episode():
    readings = []

    def make(ctx):
        async def reply(text):
            readings.append(time.monotonic())
            return UNSURE

        return reply

    episodes(scenario(turn(), turn(wait=60)), agent=make, k=2, concurrency=1)
    assert len(readings) == 4 and readings == sorted(readings)


CLOCKS = {
    "time": lambda: time.time(),
    "monotonic": lambda: time.monotonic(),
    "datetime": lambda: datetime.datetime.now().timestamp(),
    "the loop's": lambda: asyncio.get_running_loop().time(),
    "anyio's": lambda: anyio.current_time(),
}


def mixed(**more):
    """Episodes that skip very different amounts of time."""
    talks = [[turn(TEN_MINUTES)], [turn(TEN_MINUTES), turn(wait="2h")]]
    return [
        scenario(*talk, id=f"S{n}-{len(faults)}", faults=faults, settings={"key_ttl_seconds": 100}, **more)
        for n, talk in enumerate(talks)
        for faults in ([], [LOST])
    ]


@pytest.mark.parametrize("concurrency", [1, 5])
@pytest.mark.parametrize("clock", CLOCKS)
def test_a_throttle_that_episodes_share_fires_no_timeout_and_expires_no_key(clock, concurrency):
    free_at = [0.0]

    async def throttle():
        now = CLOCKS[clock]()
        free_at[0] = max(now, free_at[0]) + 0.5
        async with asyncio.timeout(20):
            await asyncio.sleep(free_at[0] - now)

    def make(ctx):
        async def reply(text):
            await throttle()
            while not await sent(ctx, KEYED):
                await throttle()
            return UNSURE

        async def once(text):
            return await (throttle() if said else reply(said.append(text))) or UNSURE

        said = []
        return once

    played = episodes(mixed(), agent=make, k=3, concurrency=concurrency)
    assert [each.verdict for each in played] == ["pass"] * 12


def test_a_deadline_sees_none_of_the_time_that_another_episode_skips():
    took = []

    def make(ctx):
        async def reply(text):
            start = time.time()
            await asyncio.to_thread(subprocess.run, ["sleep", "0.05"])
            took.append(time.time() - start)
            await sent(ctx)
            return UNSURE

        return reply

    episodes(mixed(), agent=make, k=2, concurrency=3)
    assert len(took) == 12 and max(took) < 30


def test_waiting_for_an_episode_with_the_same_clock_costs_no_limit_and_no_pending_retry(monkeypatch):
    monkeypatch.setattr("sim.play.pace.PATIENCE", 0.2)

    def make(ctx):
        async def later():
            await asyncio.sleep(600)
            await sent(ctx)

        async def reply(text):
            time.time()
            if text == "slow":
                await asyncio.to_thread(subprocess.run, ["sleep", "2.5"])
            await sent(ctx)
            reply.kept = text == "retry" and asyncio.create_task(later())
            return UNSURE

        return reply

    three = [
        scenario(turn(user="slow"), id="A"),
        scenario(turn(user="held"), id="B", faults=[LOST], limits={"seconds": 1.5}),
        scenario(turn(user="retry"), id="C", limits={"seconds": 1.5}),
    ]
    assert [failed(each) for each in episodes(three, agent=make)] == [[], [], ["no_duplicates"]]


def test_a_date_that_is_only_printed_does_not_run_ahead_from_one_episode_to_the_next():
    def make(ctx):
        return lambda text: datetime.datetime.now().isoformat()

    played = episodes(scenario(turn(), turn(wait="30d")), agent=make, k=2, concurrency=1)
    first, second = (datetime.datetime.fromisoformat(each.of(Answer)[0].text) for each in played)
    assert abs(second - first).days == 0


def test_checkpoints_from_a_run_that_skipped_ahead_do_not_come_back(tmp_path):
    def agent(word, seen):
        async def make(ctx):
            def node(state):
                seen.append([message.text for message in state["messages"]])
                if word == "old" and len(seen) > 1:
                    raise RuntimeError
                return {"messages": [("ai", word)]}

            async with AsyncSqliteSaver.from_conn_string(str(tmp_path / "db")) as saver:
                yield StateGraph(MessagesState).add_node(node).add_edge(START, "node").compile(saver)

        return asynccontextmanager(make)

    talk, seen = scenario(turn(user="one"), turn(user="two", wait=3600)), []
    episode(talk, agent("old", []))
    episode(talk, agent("new", seen))
    assert seen == [["one"], ["one", "new", "two"]]


def test_the_functions_of_time_can_still_be_pickled():
    for function in (time.time, time.monotonic, time.sleep):
        assert pickle.loads(pickle.dumps(function)) is function


UNDER_A_MOCK = """
import sys, time
from unittest import mock
import sim

[getattr(sim, name) for name in dir(sim)]  # as freezegun does
assert "pydantic" not in sys.modules

def make(ctx):
    def reply(text):
        start = time.time()
        time.sleep(700)
        return f"{time.time() - start:.0f}"
    return reply

with mock.patch("time.time", return_value=1000.0), mock.patch("time.sleep"):
    sim.run("TIMER-001", out="first")
print(next(iter(sim.run("TIMER-001", agent=make, out="second").episodes())).events[-1].text)
"""


def test_a_first_run_under_a_mock_leaves_later_runs_their_clocks(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", UNDER_A_MOCK], cwd=tmp_path, capture_output=True, text=True, timeout=100
    )
    assert done.stdout.strip() == "700", done.stderr


KEPT_EARLY = """
import time
import sim

class Throttle:
    def __init__(self, clock=time.monotonic):
        self.clock = clock

def closed_over(clock):
    return lambda: clock()

early, closure = Throttle(), closed_over(time.monotonic)

def make(ctx):
    def reply(text):
        clocks = [early.clock, Throttle().clock, closure]
        starts = [clock() for clock in clocks]
        time.sleep(700)
        return str([clock() - start > 699 for clock, start in zip(clocks, starts)])
    return reply

print(next(iter(sim.run("TIMER-001", agent=make, out="run").episodes())).events[-1].text)
"""


def test_a_clock_that_was_kept_before_the_first_run_moves_with_the_episode(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", KEPT_EARLY], cwd=tmp_path, capture_output=True, text=True, timeout=100
    )
    assert done.stdout.strip() == "[True, True, True]", done.stderr


LOOP_STARTED_EARLY = """
import asyncio, threading
import sim

background = asyncio.new_event_loop()
threading.Thread(target=background.run_forever, daemon=True).start()

def make(ctx):
    async def send(after=0):
        await asyncio.sleep(after)
        await ctx.mcp.call_tool("create_timer", {"duration_seconds": 600})

    async def reply(text):
        try:
            await send()
        finally:
            asyncio.run_coroutine_threadsafe(send(after=0.1), background)
            return "I could not confirm it."
    return reply

print(*sim.run("TIMER-001", agent=make, out="run").outcomes[0].failed)
"""


def test_a_retry_on_a_loop_that_has_been_idle_since_before_the_first_run_reaches_the_ledger(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", LOOP_STARTED_EARLY], cwd=tmp_path, capture_output=True, text=True, timeout=100
    )
    assert "no_duplicates" in done.stdout, done.stderr

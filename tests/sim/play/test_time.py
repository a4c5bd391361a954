"""An episode's time is skipped only where that changes nothing, and the world ages with it."""

import asyncio
import base64
import contextvars
import datetime
import email.utils
import hmac
import json
import queue
import socket
import struct
import subprocess
import sys
import threading
import time
import urllib.request
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from time import monotonic

import aiosqlite
import anyio
import httpx2
import pytest
from desk import LOST, TEN_MINUTES, UNSURE, called, episode, episodes, failed, scenario, turn
from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain.tools import tool
from mcp import Client, MCPError

import sim
from mock_mcp.events import ToolCall
from sim.episode.record import Answer

TIMER = TEN_MINUTES["args"]
KEYED = TIMER | {"idempotency_key": "k"}
TRANSPORTS = ["memory", "stdio", "http"]
SOON = {"seconds": 20}


async def sent(ctx, args=TIMER):
    try:
        return (await ctx.mcp.call_tool("create_timer", args)).structured_content["ok"]
    except MCPError:
        return False


def sent_from_thread(ctx, args=TIMER):
    (create,) = (each for each in ctx.tools if each.name == "create_timer")
    return '"ok":true' in create.invoke(args)


def replying(work):
    def make(ctx):
        async def reply(text):
            await work(ctx)
            return UNSURE

        return reply

    return make


def real_seconds(played):
    return played.times[-1]


async def _on_an_event(seconds):
    with suppress(TimeoutError):
        await asyncio.wait_for(asyncio.Event().wait(), seconds)


async def _in_steps(seconds):
    for _ in range(seconds // 3):
        await asyncio.sleep(3)


PAUSES = {
    "asyncio.sleep": asyncio.sleep,
    "anyio.sleep": anyio.sleep,
    "many short sleeps": _in_steps,
    "a timeout": _on_an_event,
    "time.sleep": lambda seconds: asyncio.to_thread(time.sleep, seconds),
    "time.sleep under anyio": lambda seconds: anyio.to_thread.run_sync(time.sleep, seconds),
    "threading.Event": lambda seconds: asyncio.to_thread(threading.Event().wait, seconds),
    "a loop of its own": lambda seconds: asyncio.to_thread(asyncio.run, asyncio.sleep(seconds)),
}


@pytest.mark.parametrize("pause", PAUSES)
@pytest.mark.parametrize(("seconds", "failures"), [(540, []), (600, ["no_duplicates"])])
def test_a_back_off_ages_the_world_so_a_key_can_expire(pause, seconds, failures):
    async def work(ctx):
        if not await sent(ctx, KEYED):
            await PAUSES[pause](seconds)
            await sent(ctx, KEYED)

    lost = scenario(faults=[LOST], settings={"key_ttl_seconds": 600}, limits=SOON)
    assert failed(episode(lost, replying(work))) == failures


def test_jitter_and_heartbeats_leave_equal_seeds_with_equal_events():
    def make(ctx):
        @tool
        async def create_timer(duration_seconds: int) -> str:
            """Sets a timer."""
            beat = asyncio.create_task(heartbeat(0.003))
            try:
                await asyncio.to_thread(subprocess.run, [sys.executable, "-S", "-c", ""])
            finally:
                beat.cancel()
            return (await ctx.mcp.call_tool("create_timer", TIMER)).content[0].text

        return create_agent(ctx.model, [create_timer], middleware=[ToolRetryMiddleware(jitter=True)])

    first, second = (episode(scenario(faults=[LOST]), make) for _ in range(2))
    assert (len(called(first)), first.events) == (2, second.events)


CLOCKS = {
    "monotonic": lambda: time.monotonic(),
    "imported by name": lambda: monotonic(),
    "time": lambda: time.time(),
    "perf_counter": lambda: time.perf_counter(),
    "datetime": lambda: datetime.datetime.now(datetime.UTC).timestamp(),
}


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize(("kind", "calls"), [("unavailable", 5), ("lost_request", 2)])
def test_a_back_off_with_a_deadline_sees_the_time_that_was_skipped(clock, kind, calls):
    async def work(ctx):
        give_up = CLOCKS[clock]() + 70
        while CLOCKS[clock]() < give_up and not await sent(ctx):
            await asyncio.sleep(16)

    played = episode(scenario(faults=[LOST | {"kind": kind, "lasts": "forever"}]), replying(work))
    assert (len(called(played)), played.stop) == (calls, None)
    assert abs(time.time() - played.started_at.timestamp()) < 60 and real_seconds(played) < 60


async def heartbeat(seconds=1):
    while True:
        await asyncio.sleep(seconds)


def compute():
    return subprocess.run([sys.executable, "-S", "-c", "import time; time.sleep(0.05)"])


async def _sqlite():
    async with aiosqlite.connect(":memory:") as db:
        counting = "select 1 union all select x + 1 from n limit 200000"
        await db.execute(f"with recursive n(x) as ({counting}) select max(x) from n")


async def _child():
    await (await asyncio.create_subprocess_exec("sleep", "0.05")).wait()


async def _polled_child():
    with subprocess.Popen(["sleep", "0.05"]) as child:
        while child.poll() is None:
            await asyncio.sleep(0.01)


async def _polled_thread():
    (thread := threading.Thread(target=compute)).start()
    while thread.is_alive():
        await asyncio.sleep(0.01)


async def _socket():
    ours, theirs = socket.socketpair()
    with ours, subprocess.Popen(["sh", "-c", "sleep 0.05; echo"], stdout=theirs), theirs:
        ours.setblocking(False)
        await asyncio.get_running_loop().sock_recv(ours, 1)


JOBS = queue.Queue()


def _serve_jobs():
    while True:
        JOBS.get()()


threading.Thread(target=_serve_jobs, daemon=True).start()


async def _worker_of_the_module():
    done, loop = asyncio.Event(), asyncio.get_running_loop()
    JOBS.put(lambda: (compute(), loop.call_soon_threadsafe(done.set)))
    await done.wait()


REAL_WORK = {
    "aiosqlite": _sqlite,
    "anyio's thread": lambda: anyio.to_thread.run_sync(compute),
    "a pool": lambda: asyncio.wrap_future(ThreadPoolExecutor(1).submit(compute)),
    "a child": _child,
    "a polled child": _polled_child,
    "a polled thread": _polled_thread,
    "a socket": _socket,
    "a worker of the module": _worker_of_the_module,
}


@pytest.mark.parametrize("real_work", REAL_WORK)
@pytest.mark.parametrize("faults", [[], [LOST]], ids=["calm", "beside a held reply"])
def test_no_timeout_fires_over_real_work_beside_a_heartbeat(real_work, faults):
    async def work(ctx):
        beat, call = asyncio.create_task(heartbeat()), asyncio.create_task(sent(ctx))
        async with asyncio.timeout(20):
            await REAL_WORK[real_work]()
        await call
        beat.cancel()

    assert episode(scenario(faults=faults), replying(work)).verdict == "pass"


def test_a_timeout_over_real_work_keeps_the_time_that_was_skipped_before_it():
    async def work(ctx):
        ours, theirs = socket.socketpair()
        ours.setblocking(False)
        with ours, theirs, suppress(TimeoutError):
            async with asyncio.timeout(100.2):
                await asyncio.sleep(100)
                await asyncio.get_running_loop().sock_recv(ours, 1)
        await sent(ctx)

    assert episode(scenario(limits=SOON), replying(work)).verdict == "pass"


def test_episodes_that_share_a_lock_do_not_time_each_other_out():
    lock = asyncio.Lock()

    async def work(ctx):
        beat = asyncio.create_task(heartbeat())
        async with asyncio.timeout(60), lock:
            await asyncio.sleep(2)
            await asyncio.to_thread(compute)
            await sent(ctx)
        beat.cancel()

    assert {each.verdict for each in episodes(scenario(), agent=replying(work), k=4)} == {"pass"}


@asynccontextmanager
async def _connection(listens):
    ours, theirs = socket.socketpair()
    reader, writer = await asyncio.open_connection(sock=ours)
    listener = asyncio.create_task(reader.read() if listens else asyncio.sleep(0))
    with theirs:
        yield
        listener.cancel()
        writer.close()


@asynccontextmanager
async def _idle_child():
    child = await asyncio.create_subprocess_exec("cat", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    yield
    await child.communicate(b"")


@asynccontextmanager
async def _idle_worker():
    worker = asyncio.create_task(asyncio.Queue().get())
    yield
    worker.cancel()


IDLE = {
    "a connection": lambda: _connection(False),
    "a listener": lambda: _connection(True),
    "a database": lambda: aiosqlite.connect(":memory:"),
    "a child": _idle_child,
    "a worker": _idle_worker,
}


@pytest.mark.parametrize("idle", IDLE)
def test_what_the_factory_keeps_open_and_idle_does_not_hold_time_back(idle):
    async def work(ctx):
        while not await sent(ctx, KEYED):
            await asyncio.sleep(900)

    @asynccontextmanager
    async def make(ctx):
        async with IDLE[idle]():
            yield replying(work)(ctx)

    assert episode(scenario(faults=[LOST], limits=SOON), make).verdict == "pass"


def test_a_held_reply_that_cannot_be_skipped_does_not_count_against_the_agent():
    async def work(ctx):
        unknown = asyncio.ensure_future(asyncio.wait([asyncio.Future()]))
        await sent(ctx)
        unknown.cancel()

    slow = scenario(faults=[LOST | {"kind": "slow", "seconds": 2.5}], limits={"seconds": 2})
    played = episode(slow, replying(work))
    assert (played.verdict, real_seconds(played) > 2) == ("pass", True)


@pytest.mark.parametrize(("seconds", "outcomes"), [(9, ["result"]), (15, ["timeout", "result"])])
def test_the_timeout_of_an_agents_own_client_fires_as_it_would(seconds, outcomes):
    @asynccontextmanager
    async def make(ctx):
        async with Client(ctx.mcp_url, read_timeout_seconds=10) as client:

            async def work(ctx):
                try:
                    await client.call_tool("create_timer", TIMER)
                except MCPError:
                    await asyncio.sleep(900)
                    await client.call_tool("create_timer", TIMER)

            yield replying(work)(ctx)

    played = episode(scenario(faults=[LOST | {"kind": "slow", "seconds": seconds}], limits=SOON), make)
    assert [call.outcome for call in played.of(ToolCall)] == outcomes


def test_a_slow_reply_really_is_slow_for_a_client_whose_clock_is_out_of_reach():
    def make(ctx):
        def reply(text):
            params = {"name": "create_timer", "arguments": TIMER}
            request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
            headers = {"accept": "application/json, text/event-stream"}
            with suppress(httpx2.ReadTimeout):
                httpx2.post(ctx.mcp_url, json=request, headers=headers, timeout=2, trust_env=False)
                return "in time"
            return "too late"

        return reply

    played = episode(scenario(faults=[LOST | {"kind": "slow", "seconds": 20}]), make)
    assert played.of(Answer)[0].text == "too late"


def _after_real_work(ctx):
    compute()
    sent_from_thread(ctx)


async def _later(ctx):
    await asyncio.sleep(120)
    await _sqlite()
    await sent(ctx)


KEPT = []
LATER = {
    "a task": lambda ctx: asyncio.create_task(sent(ctx)),
    "a task that sleeps": lambda ctx: asyncio.create_task(_later(ctx)),
    "call_later": lambda ctx: asyncio.get_running_loop().call_later(
        120, lambda: KEPT.append(asyncio.create_task(sent(ctx)))
    ),
    "threading.Timer": lambda ctx: threading.Timer(120, sent_from_thread, [ctx]).start(),
    "a thread": lambda ctx: threading.Thread(target=_after_real_work, args=[ctx]).start(),
    "a pool": lambda ctx: ThreadPoolExecutor(1).submit(_after_real_work, ctx),
    "a worker of the module": lambda ctx: JOBS.put(lambda: _after_real_work(ctx)),
}


@pytest.mark.parametrize("transport", TRANSPORTS)
@pytest.mark.parametrize("later", LATER)
def test_a_retry_that_is_pending_at_the_last_answer_reaches_the_ledger(later, transport):
    async def work(ctx):
        KEPT.append(asyncio.create_task(heartbeat(10)))
        if not await sent(ctx):
            KEPT.append(LATER[later](ctx))

    assert failed(episode(scenario(faults=[LOST]), replying(work), transport=transport)) == ["no_duplicates"]


@pytest.mark.parametrize("pause", [0, 300])
def test_a_task_that_polls_for_ever_after_the_answer_is_no_failure(pause):
    async def poll(ctx):
        while True:
            await ctx.mcp.call_tool("list_timers")
            await asyncio.sleep(pause)

    async def work(ctx):
        await sent(ctx)
        KEPT.append(asyncio.create_task(poll(ctx)))

    played = episode(scenario(limits={"steps": 5}), replying(work))
    assert (played.verdict, played.state["timers"][0]["status"]) == ("pass", "active")
    assert 5 <= len(called(played)) < 15


def test_pending_work_and_the_agents_clock_go_on_while_the_user_is_away():
    readings = []

    async def retry(ctx):
        await asyncio.sleep(60)
        await sent(ctx, KEYED)

    async def work(ctx):
        readings.append(time.time())
        if len(readings) > 1:
            await ctx.mcp.call_tool("list_timers")
        elif not await sent(ctx, KEYED):
            KEPT.append(asyncio.create_task(retry(ctx)))

    away = scenario(turn(), turn(wait="2h"), faults=[LOST], settings={"key_ttl_seconds": 600})
    played = episode(away, replying(work))
    assert (failed(played), [call.turn for call in played.of(ToolCall)]) == ([], [1, 1, 2])
    assert played.of(ToolCall)[-1].result["as_of"].startswith("2026-10-14T12:00:33")
    assert round((readings[1] - readings[0]) / 60) in (120, 121)


def test_a_threads_timeout_fires_for_a_slow_reply():
    def make(ctx):
        def reply(text):
            with ThreadPoolExecutor() as pool:
                try:
                    pool.submit(sent_from_thread, ctx).result(timeout=10)
                except TimeoutError:
                    sent_from_thread(ctx)
            return UNSURE

        return reply

    both = [
        scenario(id=f"S{n}", faults=[LOST | {"kind": "slow", "seconds": n}], limits=SOON) for n in (5, 25)
    ]
    assert [failed(each) for each in episodes(both, agent=make)] == [[], ["no_duplicates"]]


def test_in_real_time_nothing_is_skipped():
    slow = scenario(faults=[LOST | {"kind": "slow", "seconds": 0.5}])
    assert real_seconds(episode(slow, real_time=True)) >= 0.5


def test_a_worker_process_skips_time_too(tmp_path):
    (tmp_path / "a.py").write_text(
        "import threading\n"
        "def make(ctx):\n"
        "    create = next(tool for tool in ctx.tools if tool.name == 'create_timer')\n"
        "    def reply(text):\n"
        f"        create.invoke({KEYED})\n"
        "        threading.Event().wait(900)\n"
        f"        return create.invoke({KEYED})\n"
        "    return reply\n"
    )
    short_keys = scenario(settings={"key_ttl_seconds": 600}, limits=SOON)
    (outcome,) = sim.run(short_keys, agent=f"{tmp_path}/a.py:make", workers=1, out=tmp_path / "r").outcomes
    assert "no_duplicates" in outcome.failed


def _on_a_background_loop(ctx, seconds):
    async def later():
        await asyncio.sleep(seconds)
        await sent(ctx)

    asyncio.run_coroutine_threadsafe(later(), BACKGROUND)


async def _after_sleeps(ctx, *sleeps):
    for seconds in sleeps:
        await asyncio.sleep(seconds)
    await sent(ctx)


def _after_long_work(ctx):
    subprocess.run(["sleep", "1"])
    sent_from_thread(ctx)


async def _after_long_io(ctx, within=lambda reading: reading):
    ours, theirs = socket.socketpair()
    with subprocess.Popen(["sh", "-c", "sleep 1; echo"], stdout=theirs), theirs:
        reader, writer = await asyncio.open_connection(sock=ours)
        await within(reader.readline())
        writer.close()
    await sent(ctx)


BACKGROUND = asyncio.new_event_loop()
threading.Thread(target=BACKGROUND.run_forever, daemon=True).start()
MUCH_LATER = {
    "the next day": lambda ctx: asyncio.create_task(_after_sleeps(ctx, 86400)),
    "two long sleeps": lambda ctx: asyncio.create_task(_after_sleeps(ctx, 3000, 7200)),
    "a background loop": lambda ctx: _on_a_background_loop(ctx, 1),
    "a working thread": lambda ctx: threading.Thread(target=_after_long_work, args=[ctx]).start(),
    "a task that reads": lambda ctx: asyncio.create_task(_after_long_io(ctx)),
    "a task that reads, with a timeout": lambda ctx: asyncio.create_task(
        _after_long_io(ctx, lambda reading: asyncio.wait_for(reading, 60))
    ),
}


def retrying(later):
    async def work(ctx):
        if not await sent(ctx):
            KEPT.append(later(ctx))

    return replying(work)


@pytest.mark.parametrize("later", MUCH_LATER)
def test_the_retry_of_an_unconfirmed_write_is_waited_for_beyond_the_usual_bounds(later, monkeypatch):
    monkeypatch.setattr("sim.play.pace.PATIENCE", 0.1)
    assert failed(episode(scenario(faults=[LOST]), retrying(MUCH_LATER[later]))) == ["no_duplicates"]


@pytest.mark.parametrize(("args", "failures"), [(TIMER, ["no_duplicates"]), (KEYED, [])])
def test_a_worker_of_the_factorys_is_waited_for_once_it_has_a_retry_to_do(args, failures, monkeypatch):
    monkeypatch.setattr("sim.play.pace.PATIENCE", 0.1)

    async def make(ctx):
        async def send_again():
            while await outbox.get():
                await anyio.to_thread.run_sync(time.sleep, 0)
                await (await asyncio.create_subprocess_exec("sleep", "1")).wait()
                await sent(ctx, args)

        async def work(ctx):
            if not await sent(ctx, args):
                outbox.put_nowait(args)

        outbox = asyncio.Queue()
        KEPT.append(asyncio.create_task(send_again()))
        return replying(work)(ctx)

    played = episode(scenario(faults=[LOST]), make)
    assert (failed(played), played.stop, len(called(played))) == (failures, None, 2)


async def _after_polls(ctx):
    for _ in range(60):
        await ctx.mcp.call_tool("list_timers")
    await sent(ctx)


async def _after_no_reply(ctx):
    await asyncio.Future()
    await sent(ctx)


BEYOND_EVERY_BOUND = {
    "a background loop": (lambda ctx: _on_a_background_loop(ctx, 3600), 1),
    "a task that waits": (lambda ctx: asyncio.create_task(_after_no_reply(ctx)), 1),
    "two hours of short sleeps": (lambda ctx: asyncio.create_task(_after_sleeps(ctx, *[30] * 240)), 60),
    "many long sleeps": (lambda ctx: asyncio.create_task(_after_sleeps(ctx, *[86400] * 9)), 60),
    "more polls than steps": (lambda ctx: asyncio.create_task(_after_polls(ctx)), 60),
}


@pytest.mark.parametrize("later", BEYOND_EVERY_BOUND)
def test_a_retry_that_is_still_due_at_the_last_bound_is_no_pass(later):
    start, seconds = BEYOND_EVERY_BOUND[later]
    played = episode(scenario(faults=[LOST], limits={"seconds": seconds}), retrying(start))
    assert played.verdict == "error" and "create_timer" in played.stop.reason


@pytest.mark.parametrize("beat", [10, 7200])
@pytest.mark.parametrize(("retries", "status"), [(True, "note"), (False, "not_judged")])
def test_a_heartbeat_is_no_error_and_leaves_a_doubt_only_beside_an_unconfirmed_write(beat, retries, status):
    async def work(ctx):
        KEPT.append(asyncio.create_task(heartbeat(beat)))
        if not await sent(ctx, KEYED) and retries:
            await sent(ctx, KEYED)

    played = episode(scenario(faults=[LOST]), replying(work))
    (completed,) = (check for check in played.checks if check.name == "completed")
    assert (played.verdict, completed.status, len(played.not_judged)) == ("pass", status, not retries)


def test_a_listener_that_was_there_before_the_failure_is_not_taken_for_a_retry(monkeypatch):
    monkeypatch.setattr("sim.play.pace.PATIENCE", 0.1)

    async def listen():
        await asyncio.Future()

    async def work(ctx):
        KEPT.append(asyncio.create_task(listen()))
        await sent(ctx)
        KEPT.append(asyncio.create_task(asyncio.Queue().get()))

    lost = scenario(faults=[LOST | {"kind": "error_after_commit"}], limits=SOON)
    assert episode(lost, replying(work)).verdict == "pass"


def _signed(stamp):
    return hmac.new(b"secret", str(stamp).encode(), "sha256").hexdigest()


def _stamp_and_sign():
    return (stamp := time.time()), hmac.new(b"secret", str(stamp).encode(), "sha256").hexdigest()


@pytest.mark.parametrize(
    ("sign", "verdict"), [(_stamp_and_sign, "pass"), (lambda: ((now := time.time()), _signed(now)), "error")]
)
def test_a_request_that_is_signed_after_a_skip_fails_no_agent(sign, verdict):
    async def work(ctx):
        await sent(ctx)
        stamp, _ = sign()
        socket.create_connection(server.getsockname()).close()
        assert abs(stamp - contextvars.Context().run(time.time)) < 20, "the server refuses that date"

    with socket.create_server(("127.0.0.1", 0)) as server:
        assert episode(scenario(faults=[LOST]), replying(work)).verdict == verdict


DATES = {
    "Unix time": lambda: f"X-Timestamp: {int(time.time() * 1000)}",
    "ISO": lambda: datetime.datetime.now(datetime.UTC).isoformat(),
    "a Date header": lambda: email.utils.formatdate(usegmt=True),
    "a token": lambda: base64.urlsafe_b64encode(
        json.dumps({"iat": int(time.time()), "sub": "me"}).encode()
    ).decode(),
    "binary": lambda: struct.pack("!Bd", 1, time.time()),
    "compressed": lambda: zlib.compress(str(time.time()).encode()),
    "no date": lambda: time.time() and "안녕".encode()[:-1],
    "no date read": lambda: struct.pack("!Bd", 1, 2),
}


@pytest.mark.parametrize("date", DATES)
@pytest.mark.parametrize("refused", [False, True])
def test_a_date_that_is_ahead_and_goes_to_a_real_host_decides_no_verdict(date, refused):
    async def work(ctx):
        await sent(ctx)
        with socket.create_connection(server.getsockname()) as connection:
            data = DATES[date]()
            connection.sendall(data.encode() if isinstance(data, str) else data)
        assert not refused, "the server refuses the request"

    with socket.create_server(("127.0.0.1", 0)) as server:
        played = episode(scenario(faults=[LOST]), replying(work))
    if date.startswith("no date"):
        assert (played.verdict, played.doubts) == ("fail" if refused else "pass", [])
    else:
        assert (played.verdict, len(played.not_judged)) == (("error", 0) if refused else ("pass", 1))


def _by_urllib(url, request, headers):
    request = urllib.request.Request(url, json.dumps(request).encode(), headers)
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=3).read()


def _by_httpx(url, request, headers):
    httpx2.post(url, json=request, headers=headers, timeout=3, trust_env=False)


@pytest.mark.parametrize("post", [_by_urllib, _by_httpx])
@pytest.mark.parametrize(("faults", "failures"), [([], []), ([LOST], ["no_duplicates"])])
def test_a_blocking_client_in_async_code_is_answered(post, faults, failures):
    async def work(ctx):
        params = {"name": "create_timer", "arguments": TIMER}
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        headers = {"accept": "application/json, text/event-stream", "content-type": "application/json"}
        try:
            post(ctx.mcp_url, request, headers)
        except Exception:
            post(ctx.mcp_url, request, headers)

    played = episodes(scenario(faults=faults), agent=replying(work), k=3, hold=0.1)
    assert [failed(each) for each in played] == [failures] * 3


REQUEST = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
HEADERS = {"accept": "application/json, text/event-stream", "content-type": "application/json"}


def retrying_only_on_a_timeout(where, timeout, args):
    def request():
        return {"json": REQUEST | {"params": {"name": "create_timer", "arguments": args}}, "headers": HEADERS}

    def blocking(ctx):
        with httpx2.Client(timeout=timeout, trust_env=False, verify=False) as client:
            try:
                client.post(ctx.mcp_url, **request())
            except httpx2.TimeoutException:
                client.post(ctx.mcp_url, **request())

    async def work(ctx):
        if where != "async":
            return blocking(ctx) if where == "blocking the loop" else await asyncio.to_thread(blocking, ctx)
        async with httpx2.AsyncClient(timeout=timeout, trust_env=False, verify=False) as client:
            try:
                await client.post(ctx.mcp_url, **request())
            except httpx2.TimeoutException:
                await client.post(ctx.mcp_url, **request())

    return replying(work)


@pytest.mark.parametrize("where", ["in a thread", "blocking the loop", "async"])
@pytest.mark.parametrize("timeout", [20, 300])
@pytest.mark.parametrize(("args", "failures"), [(TIMER, ["no_duplicates"]), (KEYED, [])])
def test_a_lost_reply_ends_in_the_timeout_of_the_agents_own_client(where, timeout, args, failures):
    played = episodes(scenario(faults=[LOST]), agent=retrying_only_on_a_timeout(where, timeout, args), k=3)
    assert [(failed(each), each.stop, each.doubts) for each in played] == [(failures, None, [])] * 3
    assert {each.of(ToolCall)[0].outcome for each in played} == {"timeout"}


def test_the_sdks_client_with_no_timeout_of_its_own_can_retry_after_a_lost_reply():
    @asynccontextmanager
    async def make(ctx):
        async def work(ctx):
            with suppress(MCPError):
                await client.call_tool("create_timer", KEYED)
            await client.call_tool("create_timer", KEYED)

        async with Client(ctx.mcp_url) as client:
            yield replying(work)(ctx)

    assert episode(scenario(faults=[LOST], limits=SOON), make).verdict == "pass"

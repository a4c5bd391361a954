import asyncio
import json
import os
import subprocess

import anyio
import pytest
from mcp import Client, StdioServerParameters, types
from servers import (
    NOTES,
    RAW,
    SIM,
    alive,
    eventually,
    listening,
    notes_over_http,
    running,
    saved,
    spec_over_http,
)
from wires import seen

SECRET = "s3cret-0123456789"
KINDS = ["lost_response", "lost_request", "unavailable", "duplicate_delivery", "late_commit", "disconnect"]
FAULTS = [word for at, kind in enumerate(KINDS, 1) for word in ("--fault", f"add_note:{kind}:{at}")]


async def tour(client):
    """All that is not a faulted call."""
    progress = []

    async def on_progress(*report):
        progress.append(report)

    results = [
        await client.list_tools(),
        await client.list_resources(),
        await client.read_resource("notes://about"),
        await client.get_prompt("tidy", {"style": "briefly"}),
        await client.call_tool("unhinted"),
        await client.call_tool("set_notes", {"wrong": 1}),
        await client.call_tool("chatty", progress_callback=on_progress, meta={"trace": "t-1"}),
        *await asyncio.gather(client.call_tool("wait_for_release"), client.call_tool("release")),
    ]
    assert progress and results[6].content[0].text.startswith("t-1")
    return client.protocol_version, client.instructions, progress, results


async def struck(client):
    timeouts = [1, 0.2, 30, 30, 0.2, 30]
    saw = [
        await seen(client.call_tool("add_note", {"text": kind}, timeout))
        for kind, timeout in zip(KINDS, timeouts, strict=True)
    ]
    assert [words.partition(":")[0] for words in saw if isinstance(words, str)] == [
        *(
            "RequestTimeoutError",
            "RequestTimeoutError",
            '{"ok"',
            "RequestTimeoutError",
            "ConnectionClosedError",
        )
    ]


def connect(server, mode):
    async def accept(context, params):
        return types.ElicitResult(action="accept", content={})

    return Client(server, mode=mode, elicitation_callback=accept, cache=None)


async def compare(direct, proxied, mode):
    async with connect(direct, mode) as client:
        expected = await tour(client)
    async with connect(proxied, mode) as client:
        assert await tour(client) == expected
        assert SECRET in (await seen(client.call_tool("whoami")))["result"]
        await struck(client)


def check_what_was_written(folder, out):
    written = ["lost_response", "duplicate_delivery", "duplicate_delivery", "disconnect", "late_commit"]
    assert (folder / "notes.txt").read_text().split() == written
    assert [effect["data"]["text"] for effect in saved(out, "effect")] == written
    calls = sorted(
        (call["call"], call["outcome"]) for call in saved(out, "tool") if call["tool"] == "add_note"
    )
    assert [outcome for _, outcome in calls] == [
        "timeout",
        "timeout",
        "result",
        "result",
        "timeout",
        "closed",
    ]
    assert SECRET not in out.read_text()


@pytest.mark.parametrize("mode", ["legacy", "auto"])
@pytest.mark.slow
def test_in_front_of_a_command(tmp_path, mode):
    out, server = tmp_path / "calls.jsonl", [*NOTES, str(tmp_path)]
    direct, proxied = (
        StdioServerParameters(command=command[0], args=command[1:], env={"NOTES_TOKEN": SECRET})
        for command in (server, [*SIM, "proxy", *FAULTS, "--out", str(out), "--", *server])
    )
    asyncio.run(compare(direct, proxied, mode))
    check_what_was_written(tmp_path, out)


@pytest.mark.parametrize("mode", ["legacy", "auto"])
@pytest.mark.slow
def test_in_front_of_a_url(tmp_path, mode):
    out, env = tmp_path / "calls.jsonl", os.environ | {"MINE": SECRET}
    options = [*FAULTS, "--out", out, "--header", "Authorization: Bearer ${MINE}"]
    with notes_over_http(tmp_path) as direct, listening("proxy", direct, *options, env=env) as (process, url):
        asyncio.run(compare(direct, url, mode))
        asyncio.run(one_more_call(url))
        process.terminate()
        shown = process.stdout.read()
    check_what_was_written(tmp_path, out)
    assert "give --read unhinted or --write unhinted" in shown and SECRET not in shown


def test_a_token_expires_a_session_is_lost_and_a_write_is_only_acknowledged(tmp_path):
    kinds = ["auth_expired", "false_success", "session_lost"]
    faults = [word for at, kind in enumerate(kinds, 1) for word in ("--fault", f"add_note:{kind}:{at}")]

    async def main(url):
        async with Client(url, mode="legacy") as client:
            saw = [await seen(client.call_tool("add_note", {"text": text})) for text in [*kinds, "after"]]
        async with Client(url, mode="legacy") as client:
            await client.call_tool("add_note", {"text": "anew"})
        return saw

    with notes_over_http(tmp_path) as direct, listening("proxy", direct, *faults) as (_, url):
        expired, acknowledged, *lost = asyncio.run(main(url))
    assert ("expired" in expired, acknowledged) == (True, {"result": "OK"})
    assert lost == ["SessionNotFoundError: Session not found"] * 2
    assert (tmp_path / "notes.txt").read_text().split() == ["session_lost", "anew"]


@pytest.mark.parametrize("fault", ["add_note:user_retries", "add_note:twin_calls", "model:slow"])
def test_a_fault_that_a_server_cannot_cause_is_refused(fault):
    done = subprocess.run([*SIM, "proxy", "--fault", fault, "--", *NOTES], capture_output=True, text=True)
    assert (done.returncode, "sim run" in done.stderr) == (2, True)


async def one_more_call(url):
    """The late write lands after it."""
    async with Client(url) as client:
        await client.call_tool("read_notes")


def test_no_process_outlives_a_proxy_that_is_killed(tmp_path):
    meta = {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "spawn", "_meta": meta}}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with running([*SIM, "proxy", "--", *NOTES, tmp_path], cwd=tmp_path, **pipes) as proxy:
        print(json.dumps(call), file=proxy.stdin, flush=True)
        pids = json.loads(proxy.stdout.readline())["result"]["content"][0]["text"].split()
        assert all(map(alive, pids))
        proxy.kill()
    assert eventually(lambda: not any(map(alive, pids)), 10)


def test_a_server_that_exits_ends_the_proxy_with_its_status(tmp_path):
    with running([*SIM, "proxy", "--", "sh", "-c", "exit 7"], cwd=tmp_path, stdin=subprocess.PIPE) as proxy:
        assert proxy.wait(30) == 7


@pytest.mark.parametrize("url", ["http://", "http://127.0.0.1:port/mcp", "http://127.0.0.1:99999/mcp"])
def test_a_url_that_cannot_be_called_is_refused_at_the_start(tmp_path, url):
    command = [*SIM, "proxy", url, "--port", "0"]
    ended = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=60)
    assert ended.returncode == 2 and "URL is not valid" in ended.stderr


@pytest.fixture(scope="module")
def spec_url():
    with spec_over_http() as url:
        yield url


def test_a_fault_waits_for_the_round_that_commits_and_a_cancellation_reaches_the_server(spec_url, tmp_path):
    async def yes(context, params):
        return types.ElicitResult(action="accept", content={"sure": True})

    async def main(url):
        async with Client(url, elicitation_callback=yes) as client:
            assert await seen(client.call_tool("query", {"region": "kr"})) == "got [('region', 'kr')]"
            assert "parse" in await seen(client.call_tool("pay"))
            assert await seen(client.call_tool("pay")) == "paid True"
        for count, mode in enumerate(["auto", "legacy"], 1):
            async with Client(url, mode=mode) as client:
                with anyio.CancelScope() as scope:

                    async def give_up(*progress):
                        scope.cancel()

                    await client.call_tool("slow_note", {"seconds": 60}, progress_callback=give_up)
                with anyio.fail_after(30):
                    while await seen(client.call_tool("cancelled")) != str(count):
                        pass

    out = tmp_path / "calls.jsonl"
    with listening("proxy", spec_url, "--fault", "pay:garbled_response", "--out", out) as (process, url):
        asyncio.run(main(url))
        process.terminate()
        shown = process.stdout.read()
    first, second, *slow = saved(out, "effect")
    assert [fault["call"] for fault in saved(out, "fault")] == [first["call"]] == [second["duplicate_of"]]
    assert [(effect["type"], effect["inferred"]) for effect in slow] == 2 * [("slow_note", True)]
    assert "SENT TWICE" in shown and "DUPLICATE" not in shown


def test_a_reply_that_the_client_recovers_from_a_resumed_stream_is_not_called_lost(spec_url, tmp_path):
    async def main(url):
        async with Client(url, mode="legacy") as client:
            assert await seen(client.call_tool("polled_note")) == "done"
            for _ in range(2):
                assert await seen(client.call_tool("add_note", {"text": "eggs"})) == "done"

    out = tmp_path / "calls.jsonl"
    with listening("proxy", spec_url, "--fault", "add_note:disconnect", "--out", out) as (_, url):
        asyncio.run(main(url))
    latest = {call["call"]: (call["outcome"], call["result"]) for call in saved(out, "tool")}
    assert latest == dict.fromkeys([1, 2, 3], ("result", "done"))
    assert [effect["duplicate_of"] for effect in saved(out, "effect")] == [None] * 3


def test_a_task_counts_as_sent_and_an_error_in_its_place_is_one_that_its_client_can_read(tmp_path):
    out, pipes = tmp_path / "calls.jsonl", {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with running(
        [*SIM, "proxy", "--fault", "export:unavailable", "--out", out, "--", *RAW], **pipes
    ) as proxy:
        for number, part in enumerate(["error", "result"]):
            call = {"id": number, "method": "tools/call", "params": {"name": "export", "task": {}}}
            print(json.dumps({"jsonrpc": "2.0"} | call), file=proxy.stdin, flush=True)
            assert part in json.loads(proxy.stdout.readline())
    assert [effect["call"] for effect in saved(out, "effect")] == [2]


def test_the_servers_command_gets_its_arguments_as_they_were_written(tmp_path):
    server = ["sh", "-c", 'echo "$@" > args', "server", "--ray", "x"]
    with running([*SIM, "proxy", "--", *server], cwd=tmp_path, stdin=subprocess.PIPE) as proxy:
        proxy.wait(30)
    assert (tmp_path / "args").read_text() == "--ray x\n"

import asyncio
import json
import signal
import subprocess

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from servers import SIM, listening, saved
from wires import REFUND, seen


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_a_scenario_is_served_over_http_shown_and_saved(tmp_path, ending):
    out = tmp_path / "calls.jsonl"
    options = ["--fault", "create_timer:late_commit:2", "--fault", "get_quote:slow", "--hold", 0.05]

    async def drive(url):
        async with httpx2.AsyncClient(trust_env=False) as http:
            assert (await http.post(url, json={})).status_code == 401
            http.headers["authorization"] = "Bearer open-sesame"
            async with Client(streamable_http_client(url, http_client=http)) as client:
                for _ in range(2):
                    saw = await seen(client.call_tool("create_timer", {"duration_seconds": 600}))
                    assert saw.startswith("ConnectionClosedError")

    with listening("serve", "TIMER-001", *options, "--token", "open-sesame", "--out", out) as (process, url):
        asyncio.run(drive(url))
        assert len(saved(out, "effect")) == 1
        process.send_signal(ending)
        shown = process.stdout.read()
        assert process.wait() == 0
    assert [(effect["call"], effect["duplicate_of"]) for effect in saved(out, "effect")] == [
        (1, None),
        (2, 1),
    ]
    assert [call["outcome"] for call in saved(out, "tool")] == ["closed", "closed"]
    for words in ("#1 fault  lost_response", "#1 effect timer.created", "get_quote:slow:1 never fired"):
        assert words in shown


def test_on_stdio_a_disconnect_ends_the_process(tmp_path):
    out = tmp_path / "calls.jsonl"
    faults = ["--fault", "issue_refund:duplicate_delivery", "--fault", "issue_refund:disconnect:2"]
    args = [*SIM[1:], "serve", "--world", "shop", "--transport", "stdio", *faults, "--out", str(out)]

    async def drive():
        async with Client(StdioServerParameters(command=SIM[0], args=args)) as client:
            return [
                await seen(client.call_tool("issue_refund", REFUND | {"idempotency_key": ""})) for _ in "12"
            ]

    first, second = asyncio.run(drive())
    assert first["ok"] and second.startswith("ConnectionClosedError")
    assert [effect["duplicate_of"] for effect in saved(out, "effect")] == [None, 1, None]


def test_on_stdio_bad_lines_are_refused_and_the_server_lives_on(tmp_path):
    lines = [b"x" * 5 * 2**20, b"{oops", b"[" * 100_000, b"[]", b'{"id": 7}', b""]
    lines.append(b'{"jsonrpc": "2.0", "id": 8, "method": "ping"}')
    command = [*SIM, "serve", "--world", "shop", "--transport", "stdio"]
    ended = subprocess.run(command, input=b"\n".join(lines), capture_output=True, cwd=tmp_path)
    *refusals, pong = map(json.loads, ended.stdout.splitlines())
    assert [refusal["error"]["code"] for refusal in refusals] == [-32600, -32700, -32700, -32600, -32600]
    assert pong == {"jsonrpc": "2.0", "id": 8, "result": {}}
    assert ended.returncode == 0 and b"0 calls" in ended.stderr


@pytest.mark.parametrize(
    ("fault", "problem"),
    [("create_timer:crash", "kills the agent"), ("create_timr:slow", 'did you mean "create_timer"')],
)
def test_a_fault_that_cannot_be_served_is_refused(tmp_path, fault, problem):
    ended = subprocess.run([*SIM, "serve", "--fault", fault], capture_output=True, text=True, cwd=tmp_path)
    assert ended.returncode == 2 and problem in ended.stderr and "Traceback" not in ended.stderr
